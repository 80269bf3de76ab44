package plan

import (
	"testing"

	"github.com/mqbench/mqbench/matchers"
)

func TestLateBindingMissesNoPattern(t *testing.T) {
	words := []string{"", "a", "a*", "*", "#"}
	topics := words
	for _, first := range words {
		for _, second := range words {
			topics = append(topics, first+"."+second, first+"."+second+".a", "a."+first+"."+second)
		}
	}
	for _, key := range topics {
		trie, _ := matchers.New("trie")
		check := newCrossCheck(nil, 1)
		m := check.wrap(trie)
		for dest, pattern := range topics {
			m.Bind(pattern, uint32(dest))
		}
		if got := m.Match(key, nil); check.err != nil || len(got) == 0 {
			t.Errorf("%q gives %v: %v", key, got, check.err)
		}
	}
}
