package matchers

import "strings"

// Matches reports whether one pattern matches one key. It is the plain
// definition that the matchers are checked against and shares no code with
// them. At worst its time grows with the product of the two word counts.
func Matches(pattern, key string) bool {
	p, k := wordsLeft{pattern, pattern != ""}, wordsLeft{key, key != ""}
	// After a mismatch the latest "#" takes one more word, and matching resumes from there.
	var resumeP, resumeK wordsLeft
	for p.any || k.any {
		word, restP := p.cut()
		keyWord, restK := k.cut()
		switch {
		case p.any && word == "#":
			p, resumeP, resumeK = restP, restP, k
		case p.any && k.any && (word == "*" || word == keyWord):
			p, k = restP, restK
		case resumeK.any:
			_, resumeK = resumeK.cut()
			p, k = resumeP, resumeK
		default:
			return false
		}
	}
	return true
}

// wordsLeft is the unread end of a pattern or key. any tells one empty word from none.
type wordsLeft struct {
	text string
	any  bool
}

func (w wordsLeft) cut() (word string, rest wordsLeft) {
	word, rest.text, rest.any = strings.Cut(w.text, ".")
	return word, rest
}
