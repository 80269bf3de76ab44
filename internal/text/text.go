// Package text prepares users' words for display and finds near misses among them.
package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/mqbench/mqbench/internal/units"
)

// Printable returns s with control characters, invisible formatting and invalid
// UTF-8 written as Go escapes, so that it cannot steer a terminal.
func Printable(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if invalid := r == utf8.RuneError && size == 1; invalid || !unicode.IsGraphic(r) {
			quoted := strconv.Quote(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// PrintableJSON returns the same JSON with escapes for the characters that JSON
// allows raw but a terminal would act on.
func PrintableJSON(encoded []byte) []byte {
	var escaped []byte
	plain := 0
	for i, b := range encoded {
		if b < unicode.MaxASCII || !utf8.RuneStart(b) {
			continue
		}
		if r, size := utf8.DecodeRune(encoded[i:]); !unicode.IsGraphic(r) {
			escaped = append(escaped, encoded[plain:i]...)
			for _, unit := range utf16.AppendRune(nil, r) {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
			plain = i + size
		}
	}
	if plain == 0 {
		return encoded
	}
	return append(escaped, encoded[plain:]...)
}

// Some lists the first few names, each as show writes it, and counts the rest.
func Some(names []string, show func(string) string) string {
	const most = 10
	shown := make([]string, min(len(names), most))
	for i := range shown {
		shown[i] = show(names[i])
	}
	list := strings.Join(shown, ", ")
	if len(names) > most {
		list += " and " + units.Count(len(names)-most) + " more"
	}
	return list
}

// Nearest returns the choice that word is most likely a misspelling of.
func Nearest(word string, choices []string) (nearest string, found bool) {
	word = strings.ToLower(word)
	limit := max(2, utf8.RuneCountInString(word)/3) + 1
	for _, choice := range choices {
		if gap := len(choice) - len(word); max(gap, -gap) > limit*utf8.UTFMax {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(choice)); distance < limit {
			nearest, found, limit = choice, true, distance
		}
	}
	return nearest, found
}

// Suggestion returns `; did you mean "x"?` for the nearest choice, or nothing.
func Suggestion(word string, choices []string) string {
	if nearest, found := Nearest(word, choices); found {
		return "; did you mean " + strconv.Quote(nearest) + "?"
	}
	return ""
}

// Enumerate writes "a, b and c", cut short after a few items.
func Enumerate(items []string) string {
	const most = 6
	if len(items) > most {
		items = append(slices.Clone(items[:most-1]), units.Count(len(items)-most+1)+" more")
	}
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}
