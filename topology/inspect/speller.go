package inspect

import "github.com/mqbench/mqbench/internal/text"

// A speller suggests names for misspelt ones, until it has spent spellingEffort.
type speller struct {
	names []string
	known map[string]string
	spent int
}

// spellingEffort is in pairs of characters compared: a few tenths of a second.
const spellingEffort = 300_000_000

// suggest returns `; did you mean "x"?`, or nothing.
func (s *speller) suggest(name string) string {
	suggestion, known := s.known[name]
	if cost := len(s.names) * (100 + len(name)*len(name)); !known && s.spent+cost <= spellingEffort {
		s.spent += cost
		if s.known == nil {
			s.known = map[string]string{}
		}
		suggestion = text.Suggestion(name, s.names)
		s.known[name] = suggestion
	}
	return suggestion
}
