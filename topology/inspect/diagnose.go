package inspect

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/topology/internal/pattern"
)

// A diagnosis tells how far a binding is from taking a message. At distance 0 it matches.
type diagnosis struct {
	distance int
	why      func() string // called only for the few that are shown
}

// Distances. Those under far have a likely cause.
const (
	sameWords = 1 // the same words, written or bound in a way that does not match
	typo      = 2 // and the number of edits
	far       = 10
)

func because(distance int, format string, args ...any) diagnosis {
	return diagnosis{distance, func() string { return fmt.Sprintf(format, args...) }}
}

func isOtherSeparator(r rune) bool { return r == '-' || r == '_' || r == '/' || r == ':' || r == ' ' }

func dotted(key string) string {
	return strings.Map(func(r rune) rune {
		if isOtherSeparator(r) {
			return '.'
		}
		return r
	}, key)
}

func withoutSpace(key string) string { return strings.Join(strings.Fields(key), "") }

// diagnoseSpelling looks for differences of case, white space, accents or separators, which apply to any exchange that reads keys.
func diagnoseSpelling(bound, key string, matches func(bound, key string) bool) (d diagnosis, found bool) {
	matchesAfter := func(change func(string) string) bool {
		changedBound, changedKey := change(bound), change(key)
		return (changedBound != bound || changedKey != key) && matches(changedBound, changedKey)
	}
	switch {
	case matches(bound, key):
	case matchesAfter(strings.ToLower):
		d = because(sameWords, "letter case differs")
	case strings.ContainsFunc(bound+key, unicode.IsSpace) && matchesAfter(withoutSpace):
		d = because(sameWords, "only white space differs")
	case matchesAfter(norm.NFC.String):
		d = because(sameWords, "they look alike, but their accents are different Unicode sequences")
	case strings.ContainsAny(key, "*#") && matchers.Matches(key, bound):
		d = because(sameWords, "* and # are plain characters in a message's key; wildcards belong in the binding")
	case !matchesAfter(dotted):
		return d, false
	case !strings.Contains(key, ".") && strings.Contains(bound, "."):
		d = because(sameWords, "the key has no dots, and only dots separate words")
	default:
		d = because(sameWords, "the separators between the words differ")
	}
	return d, true
}

func diagnoseDirect(bound, key string) diagnosis {
	if d, found := diagnoseSpelling(bound, key, func(a, b string) bool { return a == b }); found {
		return d
	}
	if strings.ContainsAny(bound, "*#") && (matchers.Matches(bound, key) || matchesAsGlob(bound, key)) {
		return because(sameWords, "a direct exchange takes * and # literally; wildcards need a topic exchange")
	}
	if edits, isTypo := misspelling(bound, key); isTypo {
		return because(typo+edits, "the key differs by %s; a typo?", units.Plural(edits, "character", "characters"))
	}
	return diagnoseWords(pattern.Key(bound), key)
}

func diagnoseTopic(bound, key string) diagnosis {
	if d, found := diagnoseSpelling(bound, key, matchers.Matches); found {
		return d
	}
	p := pattern.Topic(bound)
	if word, found := gluedWildcard(p); found && matchesAsGlob(bound, key) {
		return because(sameWords, "%q is a literal word; * and # are wildcards only as whole words", word)
	}
	if strings.Contains(bound, "*") && matchers.Matches(strings.ReplaceAll(bound, "*", "#"), key) {
		return because(typo, "* stands for exactly one word: %s", countWords(p, key))
	}
	return diagnoseWords(p, key)
}

// gluedWildcard returns a word of p that holds * or # beside other characters.
func gluedWildcard(p pattern.Pattern) (word string, found bool) {
	for _, w := range p {
		if w.Kind == pattern.Literal && strings.ContainsAny(w.Text, "*#") {
			return w.Text, true
		}
	}
	return "", false
}

// matchesAsGlob reports whether key would match if * and # stood for any characters.
func matchesAsGlob(bound, key string) bool {
	parts := strings.Split(strings.ReplaceAll(bound, "#", "*"), "*")
	rest, found := strings.CutPrefix(key, parts[0])
	for i := 1; found && i < len(parts)-1; i++ {
		_, rest, found = strings.Cut(rest, parts[i])
	}
	return found && strings.HasSuffix(rest, parts[len(parts)-1])
}

// misspelling counts the edits between two texts, and reports whether they are few for their length.
func misspelling(a, b string) (edits int, isTypo bool) {
	allowed := min(2, (min(len(a), len(b))+1)/3)
	if gap := len(a) - len(b); max(gap, -gap) > 3*allowed || max(len(a), len(b)) > core.MaxNameBytes {
		return 0, false
	}
	edits = levenshtein.ComputeDistance(a, b)
	return edits, edits <= allowed || edits == 2 && len(a) > 2 && isSwap(a, b)
}

// isSwap reports whether two texts differ only in the order of two neighbouring bytes.
func isSwap(a, b string) bool {
	i := 0
	for i < min(len(a), len(b)) && a[i] == b[i] {
		i++
	}
	return len(a) == len(b) && i+1 < len(a) && a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
}

// diagnoseWords lines up the words of a key that does not match p, and names the first difference.
func diagnoseWords(p pattern.Pattern, key string) diagnosis {
	words := pattern.Key(key)
	isMany := func(w pattern.Word) bool { return w.Kind == pattern.Many }
	head, tail := p, pattern.Pattern(nil)
	if first := slices.IndexFunc(p, isMany); first >= 0 {
		last := len(p) - 1
		for !isMany(p[last]) {
			last--
		}
		head, tail = p[:first], p[last+1:]
	}
	fits := len(words) == len(p) || len(head) < len(p) && len(words) >= len(head)+len(tail)
	var first diagnosis
	total := 0
	compare := func(bound pattern.Word, at int) {
		got := words[at].Text
		if bound.Kind != pattern.Literal || bound.Text == got {
			return
		}
		d := because(far, "word %d is %q, not %q", at+1, got, bound.Text)
		if edits, isTypo := misspelling(bound.Text, got); isTypo {
			d = because(typo+edits, "word %d is %q, not %q; a typo?", at+1, got, bound.Text)
		}
		if total += d.distance; first.why == nil {
			first = d
		}
	}
	for i := range min(len(head), len(words)) {
		compare(head[i], i)
	}
	if !fits {
		// A key that only stops short or runs on is a likelier mistake than a different word.
		return diagnosis{total + far - 1, func() string {
			if first.why != nil && (len(words) > 1 || len(p) == 1) {
				return first.why()
			}
			return countWords(p, key)
		}}
	}
	for i, word := range tail {
		compare(word, len(words)-len(tail)+i)
	}
	if first.why == nil {
		return because(far, "the key lacks what the binding has between its # wildcards")
	}
	return diagnosis{total, first.why}
}

func countWords(p pattern.Pattern, key string) string {
	needed, atLeast := 0, ""
	for _, word := range p {
		if word.Kind == pattern.Many {
			atLeast = "at least "
		} else {
			needed++
		}
	}
	has := "the key has " + strconv.Itoa(len(pattern.Key(key)))
	switch {
	case key == "":
		has = "the key is empty"
	case len(p) == 0:
		return "the binding takes only the empty key"
	case !strings.Contains(key, "."):
		has = "the key has no dots, so it is one word"
	}
	return fmt.Sprintf("the binding needs %s%s and %s", atLeast, units.Plural(needed, "word", "words"), has)
}

func diagnoseHeaders(b *core.Binding, headers core.Table) diagnosis {
	names, all, _ := b.HeaderConditions() // an invalid binding has none
	if !all && len(names) == 0 {
		return because(2*far, `"x-match" is "any", and there is no header to compare`)
	}
	const enough = 64
	var failed []diagnosis
	total := 0
	for _, name := range names[:min(len(names), enough)] {
		d := diagnoseHeader(name, b.Arguments[name], headers)
		if total += d.distance; d.distance > 0 {
			failed = append(failed, d)
		} else if !all {
			return d
		}
	}
	if len(failed) == 0 && len(names) > enough {
		return because(far, "one of its many headers differs")
	}
	slices.SortStableFunc(failed, func(a, b diagnosis) int { return a.distance - b.distance })
	if !all {
		total = failed[0].distance
	}
	return diagnosis{total, func() string {
		var reasons []string
		for _, d := range failed[:min(len(failed), missesShown)] {
			reasons = append(reasons, d.why())
		}
		return strings.Join(reasons, "; ")
	}}
}

func diagnoseHeader(name string, wanted any, headers core.Table) diagnosis {
	got, present := headers[name]
	if name == "BCC" {
		return because(far, `header "BCC" is removed before routing`)
	}
	if !present {
		if len(headers) <= 64 {
			for _, other := range slices.Sorted(maps.Keys(headers)) {
				if strings.EqualFold(name, other) {
					return because(sameWords, "header %q is sent as %q; letter case differs", name, other)
				}
				if edits, isTypo := misspelling(name, other); isTypo && len(name) > 3 {
					return because(typo+edits, "header %q is missing, but there is %q", name, other)
				}
			}
		}
		return because(far+1, "header %q is missing", name)
	}
	if wanted == nil || core.EqualValues(got, wanted) {
		return diagnosis{}
	}
	distance, note := far, ""
	if sent, bound := untyped(got), untyped(wanted); sent == bound {
		distance = sameWords
	} else if strings.EqualFold(sent, bound) {
		distance, note = sameWords, " (letter case differs)"
	} else if edits, isTypo := misspelling(sent, bound); isTypo {
		distance = typo + edits
	}
	return diagnosis{distance, func() string {
		return fmt.Sprintf("header %q is %s, not %s%s", name, typed(got), typed(wanted), note)
	}}
}

// untyped writes 1, 1.0 and "1" alike.
func untyped(value any) string {
	if s, isString := value.(string); isString {
		return s
	}
	return strings.TrimSuffix(amqpjson.Format(value), ".0")
}

func typed(value any) string {
	kind := ""
	switch value.(type) {
	case nil:
		return "void"
	case string:
		kind = "the string "
	case bool:
		kind = "the boolean "
	case int64:
		kind = "the integer "
	case float64:
		kind = "the double "
	}
	return kind + text.Printable(amqpjson.Format(value))
}
