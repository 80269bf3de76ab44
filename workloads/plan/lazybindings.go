package plan

import (
	"hash/maphash"
	"strings"

	"github.com/mqbench/mqbench/matchers"
)

// lazyBindings gives a matcher a pattern only once a key starts with the pattern's
// leading literal words. A plan's keys reach few of a large topology's bindings.
type lazyBindings struct {
	matchers []matchers.Matcher // by TopicBinding.Exchange
	bindings []TopicBinding     // complete before the first bindFor
	// The bindings not yet given, chained by the hash of their leading words.
	// A link is a position in bindings plus 1, or 0.
	heads, next []int32
}

var prefixSeed = maphash.MakeSeed()

func (l *lazyBindings) head(exchange uint32, prefix string) *int32 {
	return &l.heads[(maphash.String(prefixSeed, prefix)+uint64(exchange))%uint64(len(l.heads))]
}

func (l *lazyBindings) chain() {
	l.heads, l.next = make([]int32, len(l.bindings)+1), make([]int32, len(l.bindings))
	for i, b := range l.bindings {
		prefix := b.Pattern
		if wildcard := strings.IndexAny(prefix, "*#"); wildcard >= 0 {
			prefix = prefix[:max(0, strings.LastIndexByte(prefix[:wildcard], '.'))]
		}
		head := l.head(b.Exchange, prefix)
		l.next[i], *head = *head, int32(i+1)
	}
}

// bindFor binds every pattern that the lookup may match.
func (l *lazyBindings) bindFor(lookup Lookup) {
	if l.heads == nil {
		l.chain()
	}
	key := lookup.Key
	for end := range len(key) + 1 {
		if end > 0 && end < len(key) && key[end] != '.' {
			continue
		}
		for head := l.head(lookup.Exchange, key[:end]); *head != 0; *head = l.next[*head-1] {
			b := l.bindings[*head-1]
			l.matchers[b.Exchange].Bind(b.Pattern, b.Dest)
		}
	}
}
