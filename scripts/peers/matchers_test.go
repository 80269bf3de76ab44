package peers

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats-server/v2/server/gsl"

	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/matchers/topicgen"
)

// newMatcher returns one of ours, or a peer behind the same interface. The
// peers may name a destination twice, and are not charged for removing repeats.
func newMatcher(impl string) matchers.Matcher {
	switch impl {
	case "gsl":
		return gslMatcher{gsl.NewSublist[uint32]()}
	case "sublist":
		list := server.NewSublistWithCache()
		return newSublistMatcher(list, list.Insert, list.Remove)
	case "linear":
		return &linearMatcher{}
	}
	m, err := matchers.New(impl)
	must(err)
	return m
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// spell gives patterns in the syntax of impl, so that translation is neither
// timed nor counted as memory. NATS's ">" needs a word where "#" needs none,
// but TestPeersGiveTheSameMatches shows that no key here tells them apart.
func spell(impl string, patterns ...string) []string {
	if impl != "gsl" && impl != "sublist" {
		return patterns
	}
	subjects := make([]string, len(patterns))
	for i, pattern := range patterns {
		subjects[i] = strings.Replace(pattern, "#", ">", 1)
	}
	return subjects
}

// bindAll gives each pattern a destination of its own.
func bindAll(impl string, spelled []string) matchers.Matcher {
	m := newMatcher(impl)
	for dest, pattern := range spelled {
		m.Bind(pattern, uint32(dest))
	}
	return m
}

// gslMatcher is the NATS server's generic subject trie, which has no cache.
type gslMatcher struct{ list *gsl.GenericSublist[uint32] }

func (m gslMatcher) Bind(subject string, dest uint32)   { must(m.list.Insert(subject, dest)) }
func (m gslMatcher) Unbind(subject string, dest uint32) { must(m.list.Remove(subject, dest)) }

func (m gslMatcher) Match(key string, dst []uint32) []uint32 {
	m.list.Match(key, func(dest uint32) { dst = append(dst, dest) })
	return dst
}

// sublistMatcher is what the NATS server routes with: a trie behind a cache.
// S is the server's unexported subscription type.
type sublistMatcher[S any] struct {
	list           *server.Sublist
	insert, remove func(*S) error
	byDest         map[uint32]*subscriber[S] // the benchmarks bind a destination once
}

// A subscriber starts with its subscription, so a pointer to one is a pointer to both.
type subscriber[S any] struct {
	subscription S
	dest         uint32
}

func newSublistMatcher[S any](list *server.Sublist, insert, remove func(*S) error) matchers.Matcher {
	if first := reflect.TypeFor[server.SublistResult]().Field(0); first.Type != reflect.TypeFor[[]*S]() {
		panic("server.SublistResult does not start with its subscriptions")
	}
	return &sublistMatcher[S]{list, insert, remove, map[uint32]*subscriber[S]{}}
}

func (m *sublistMatcher[S]) Bind(subject string, dest uint32) {
	s := &subscriber[S]{dest: dest}
	*(*[]byte)(reflect.ValueOf(&s.subscription).Elem().FieldByName("subject").Addr().UnsafePointer()) = []byte(subject)
	m.byDest[dest] = s
	must(m.insert(&s.subscription))
}

func (m *sublistMatcher[S]) Unbind(_ string, dest uint32) {
	must(m.remove(&m.byDest[dest].subscription))
	delete(m.byDest, dest)
}

func (m *sublistMatcher[S]) Match(key string, dst []uint32) []uint32 {
	for _, s := range *(*[]*subscriber[S])(unsafe.Pointer(m.list.Match(key))) {
		dst = append(dst, s.dest)
	}
	return dst
}

// linearMatcher tries one compiled regexp after another.
type linearMatcher struct{ rules []linearRule }

type linearRule struct {
	*regexp.Regexp
	dest uint32
}

var toRegexp = strings.NewReplacer(".#", `(?:\.|$)`, ".", `\.`, "*", `[^.]*`)

func linearSource(pattern string) string {
	if strings.HasSuffix(pattern, "#") {
		return "^" + toRegexp.Replace(pattern)
	}
	return "^" + toRegexp.Replace(pattern) + "$"
}

func (m *linearMatcher) Bind(pattern string, dest uint32) {
	m.rules = append(m.rules, linearRule{regexp.MustCompile(linearSource(pattern)), dest})
}

func (m *linearMatcher) Unbind(pattern string, dest uint32) {
	source := linearSource(pattern)
	m.rules = slices.DeleteFunc(m.rules, func(r linearRule) bool { return r.dest == dest && r.String() == source })
}

func (m *linearMatcher) Match(key string, dst []uint32) []uint32 {
	for _, rule := range m.rules {
		if rule.MatchString(key) {
			dst = append(dst, rule.dest)
		}
	}
	return dst
}

func sortedMatches(m matchers.Matcher, key string) []uint32 {
	return slices.Sorted(slices.Values(m.Match(key, nil)))
}

// The inputs are the benchmarks' own. A million bindings take a while, so -short leaves them out.
func TestPeersGiveTheSameMatches(t *testing.T) {
	for _, scheme := range topicgen.Schemes() {
		for _, size := range bindingCounts {
			t.Run(fmt.Sprintf("%s/%d", scheme.Name, size), func(t *testing.T) {
				if size > middling && testing.Short() {
					t.Skip("slow")
				}
				in := newInput(scheme, size)
				trie := bindAll("trie", in.bindings)
				sampleSizes := map[string]int{"gsl": 20_000, "sublist": 20_000, "cached": 20_000, "regex": 20_000, "linear": 100}
				for impl, samples := range sampleSizes {
					if size > middling && (impl == "regex" || impl == "linear") {
						continue
					}
					m := bindAll(impl, spell(impl, in.bindings...))
					for _, mix := range topicgen.Mixes() {
						matched := 0
						for _, key := range in.stream(mix)[:samples] {
							got, want := sortedMatches(m, key), sortedMatches(trie, key)
							if !slices.Equal(got, want) {
								t.Fatalf("%q: %s gives %v and trie gives %v", key, impl, got, want)
							}
							matched += min(len(want), 1)
						}
						if matched < samples/2 {
							t.Errorf("only %d of %d %s keys match anything", matched, samples, mix.Name)
						}
					}
				}
			})
		}
	}
}

func TestPeersGiveTheSameFanOut(t *testing.T) {
	for _, shape := range fanOutShapes {
		got := slices.Compact(sortedMatches(shape.bind("gsl"), fanOutKey))
		if want := sortedMatches(shape.bind("trie"), fanOutKey); len(want) != fanOut || !slices.Equal(got, want) {
			t.Errorf("%s: gsl gives %d destinations and trie gives %d", shape.name, len(got), len(want))
		}
	}
}
