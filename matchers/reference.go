package matchers

import "strings"

// Matches reports whether one pattern matches one key. It is the plain
// definition that the matchers are checked against and shares no code with
// them. Its time grows with the product of the two word counts.
func Matches(pattern, key string) bool {
	split := func(s string) []string {
		if s == "" {
			return nil
		}
		return strings.Split(s, ".")
	}
	keyWords := split(key)

	// covers[i] says that the pattern so far matches the first i words of key.
	covers := make([]bool, len(keyWords)+1)
	covers[0] = true
	for _, word := range split(pattern) {
		if word == "#" {
			for i := range keyWords {
				covers[i+1] = covers[i+1] || covers[i]
			}
			continue
		}
		for i := len(keyWords) - 1; i >= 0; i-- {
			covers[i+1] = covers[i] && (word == "*" || word == keyWords[i])
		}
		covers[0] = false
	}
	return covers[len(keyWords)]
}
