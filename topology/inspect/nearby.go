package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/topology/internal/pattern"
)

// The search for near misses is bounded. It ranks all of an exchange's bindings
// until it has spent scanEffort, and from then on only the few that share the
// message's rarest words. The best of the ranking get a full diagnosis.
const (
	scanEffort = 5_000_000 // pairs of words compared
	sampled    = 12        // bindings ranked without a scan
	spare      = 2         // bindings diagnosed beyond those wanted
)

// nearby finds the bindings that come closest to taking a message.
type nearby struct {
	model    *definitions.Model
	bySource map[string]*candidates    // built on first use
	byEnds   map[[2]string]*candidates // by source and queue; built on first use
	spent    int
}

// candidates are the bindings of one exchange, dangling ones included.
type candidates struct {
	bindings []*core.Binding
	words    [][]string // for each binding, filled on first use
	index    pattern.Index
}

func (c *candidates) with(b *core.Binding) *candidates {
	if c == nil {
		c = &candidates{}
	}
	c.bindings = append(c.bindings, b)
	return c
}

func (n *nearby) eachBinding(visit func(*core.Binding)) {
	for _, bindings := range [][]core.Binding{n.model.Dangling, n.model.Topology.Bindings} {
		for i := range bindings {
			visit(&bindings[i])
		}
	}
}

func (n *nearby) candidatesOf(exchange string) *candidates {
	if n.bySource == nil {
		n.bySource = map[string]*candidates{}
		n.eachBinding(func(b *core.Binding) {
			n.bySource[b.Source] = n.bySource[b.Source].with(b)
		})
		implicit := &candidates{}
		for _, q := range n.model.Topology.Queues {
			implicit.bindings = append(implicit.bindings, &core.Binding{Destination: q.Name, RoutingKey: q.Name})
		}
		n.bySource[""] = implicit
	}
	return n.bySource[exchange]
}

// misses returns at most count of x's bindings, none of which takes m, nearest first.
func (n *nearby) misses(x core.Exchange, m *core.Message, count int) []Miss {
	return n.nearest(n.candidatesOf(x.Name), x, m, count)
}

func (n *nearby) nearest(c *candidates, x core.Exchange, m *core.Message, count int) []Miss {
	if c == nil || x.Routing() == core.ConsistentHash {
		return nil
	}
	if len(c.bindings) <= count+spare {
		return diagnose(c.bindings, x, m, count)
	}
	if c.words == nil {
		c.words = make([][]string, len(c.bindings))
	}
	byHeaders := x.Routing() == core.Headers
	wordsOf := func(i int) []string {
		if c.words[i] == nil {
			c.words[i] = looseWords(byHeaders, c.bindings[i].RoutingKey, c.bindings[i].Arguments)
		}
		return c.words[i]
	}
	words := looseWords(byHeaders, m.RoutingKey, m.Headers)

	type ranked struct{ distance, index int }
	best := make([]ranked, 0, count+spare+1)
	rank := func(i int) {
		theirs := wordsOf(i)
		n.spent += 1 + len(theirs)*len(words)
		next := ranked{looseDistance(byHeaders, theirs, words), i}
		at, repeated := slices.BinarySearchFunc(best, next, func(a, b ranked) int {
			return cmp.Or(a.distance-b.distance, a.index-b.index)
		})
		if !repeated && at < count+spare {
			best = slices.Insert(best, at, next)
			best = best[:min(len(best), count+spare)]
		}
	}
	scanned := 0
	for ; scanned < len(c.bindings) && (n.spent < scanEffort || len(c.bindings) <= sampled); scanned++ {
		rank(scanned)
	}
	if scanned < len(c.bindings) {
		if c.index == nil {
			c.index = pattern.NewIndex(len(c.bindings), func(i int) string { return strings.Join(wordsOf(i), ".") })
		}
		left := sampled
		for i := range c.index.Sharing(pattern.Key(strings.Join(words, ".")), sampled) {
			rank(i)
			if left--; left == 0 {
				break
			}
		}
	}
	finalists := make([]*core.Binding, len(best))
	for i, r := range best {
		finalists[i] = c.bindings[r.index]
	}
	return diagnose(finalists, x, m, count)
}

// between returns the bindings from an exchange to a queue, or nil.
func (n *nearby) between(exchange, queue string) *candidates {
	if n.byEnds == nil {
		n.byEnds = map[[2]string]*candidates{}
		n.eachBinding(func(b *core.Binding) {
			if ends := [2]string{b.Source, b.Destination}; !b.ToExchange {
				n.byEnds[ends] = n.byEnds[ends].with(b)
			}
		})
	}
	return n.byEnds[[2]string{exchange, queue}]
}

// leadingTo returns the nearest of x's bindings to the first few queues, which m does not reach.
func (n *nearby) leadingTo(queues []string, x core.Exchange, m *core.Message) (misses []Miss) {
	for _, queue := range queues[:min(len(queues), missesShown)] {
		misses = append(misses, n.nearest(n.between(x.Name, queue), x, m, 1)...)
	}
	return misses
}

// diagnose returns the nearest count of bindings, leaving out those far behind the first.
func diagnose(bindings []*core.Binding, x core.Exchange, m *core.Message, count int) (misses []Miss) {
	type diagnosed struct {
		*core.Binding
		diagnosis
	}
	all := make([]diagnosed, len(bindings))
	for i, b := range bindings {
		all[i].Binding = b
		switch x.Routing() {
		case core.Direct:
			all[i].diagnosis = diagnoseDirect(b.RoutingKey, m.RoutingKey)
		case core.Topic:
			all[i].diagnosis = diagnoseTopic(b.RoutingKey, m.RoutingKey)
		case core.Headers:
			all[i].diagnosis = diagnoseHeaders(b, m.Headers)
		}
	}
	slices.SortStableFunc(all, func(a, b diagnosed) int { return a.distance - b.distance })
	for _, d := range all {
		if len(misses) == count || all[0].distance < far && d.distance >= far {
			break
		}
		why := fmt.Sprintf("it matches, but %q is not declared", d.Destination)
		if d.distance > 0 {
			why = d.why()
		}
		if !slices.ContainsFunc(misses, func(m Miss) bool { return identify(m.Binding) == identify(*d.Binding) }) {
			misses = append(misses, Miss{*d.Binding, why})
		}
	}
	return misses
}

// looseWords returns a key's words, or a table's name=value pairs, without
// regard to letter case, types or the kind of separator.
func looseWords(byHeaders bool, key string, table core.Table) []string {
	if !byHeaders {
		return strings.FieldsFunc(strings.ToLower(key), func(r rune) bool { return r == '.' || isOtherSeparator(r) })
	}
	const enough = 64
	words := make([]string, 0, len(table))
	for name, value := range table {
		if name != "x-match" {
			words = append(words, strings.ToLower(name+"="+untyped(value)))
		}
	}
	slices.Sort(words)
	return words[:min(len(words), enough)]
}

// looseDistance is a quick estimate of how far a binding's words are from a message's.
func looseDistance(byHeaders bool, binding, message []string) (distance int) {
	if byHeaders {
		for _, condition := range binding {
			nearest := far
			for _, header := range message {
				nearest = min(nearest, wordDistance(condition, header))
			}
			distance += nearest
		}
		return distance
	}
	// row[j] is the distance between the binding's words so far and message[:j].
	var room [16]int
	row := room[:0]
	for j := range len(message) + 1 {
		row = append(row, j*far)
	}
	for _, word := range binding {
		if word == "#" || word == "*" {
			for j := 1; j < len(row); j++ {
				row[j] = min(row[j], row[j-1])
			}
			continue
		}
		diagonal := row[0]
		row[0] += far
		for j := 1; j < len(row); j++ {
			diagonal, row[j] = row[j], min(diagonal+wordDistance(word, message[j-1]), row[j]+far, row[j-1]+far)
		}
	}
	return row[len(message)]
}

// wordDistance grows with the stretch in which two words differ, up to far.
func wordDistance(a, b string) int {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	if a == "*" || a == "#" {
		return 1
	}
	return min(far, 2*max(len(a), len(b)))
}
