package text

import (
	"strings"
	"testing"
)

func TestPrintableEscapesOnlyWhatCannotBeShown(t *testing.T) {
	for input, want := range map[string]string{
		"order.created": "order.created",
		`订单 "a\b"`:      `订单 "a\b"`,
		"a\x1b[2Jb":     `a\x1b[2Jb`,
		"a\r\n\tb":      `a\r\n\tb`,
		"a\u009bb":      `a\u009bb`,
		"a\u202eb":      `a\u202eb`,
		"a\xffb":        `a\xffb`,
	} {
		if got := Printable(input); got != want {
			t.Errorf("Printable(%q) = %q, want %q", input, got, want)
		}
	}
}

func TestSuggestionNamesTheNearestChoiceOrNone(t *testing.T) {
	choices := []string{"prefetch", "producers", "rate"}
	for word, want := range map[string]string{
		"prefech":  `; did you mean "prefetch"?`,
		"RATE":     `; did you mean "rate"?`,
		"duration": "",
	} {
		if got := Suggestion(word, choices); got != want {
			t.Errorf("Suggestion(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestSomeCountsWhatItLeavesOut(t *testing.T) {
	letters := strings.Split("abcdefghijkl", "")
	for count, want := range map[int]string{2: "A, B", 12: "A, B, C, D, E, F, G, H, I, J and 2 more"} {
		if got := Some(letters[:count], strings.ToUpper); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
