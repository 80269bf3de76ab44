package traffic

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/topology/internal/paths"
)

// Derive returns distinct messages, each of which reaches a queue by a modelled
// route. First comes one for each binding that a publisher can hit, and one
// through the default exchange for each queue that nothing else feeds. Wildcards
// are then filled in other ways until there are keys messages, or fewer if
// each reaches thousands of queues. The messages of one binding share a weight of 1.
// Those through a consistent-hash exchange are spread over its bindings by their weights.
//
// Exchanges that only take dead letters or unroutable messages are not
// published to, unless nothing else can be.
func Derive(m *definitions.Model, keys int, seed uint64) ([]Line, error) {
	broker, err := m.NewBroker(core.Options{})
	if err != nil {
		return nil, err
	}
	defer broker.Close()
	d := deriver{
		keys: min(keys, MaxLines), model: m, broker: broker, random: rand.New(rand.NewPCG(seed, 0)),
		seen: make(map[Identity]bool, len(m.Topology.Bindings)), fed: map[string]bool{},
	}
	d.cover(paths.FallbackExchanges(m))
	if len(d.lines) == 0 {
		clear(d.seen)
		d.cover(nil)
	}
	if len(d.lines) == 0 {
		return nil, errors.New(strings.Join(append([]string{"no message can reach a queue in this topology"}, m.Caveats...), "; "))
	}
	d.vary(d.keys)
	return d.lines, nil
}

type deriver struct {
	keys   int
	model  *definitions.Model
	broker *core.Broker
	random *rand.Rand

	lines    []Line
	seen     map[Identity]bool
	fed      map[string]bool // queues that some line reaches
	variable []variable
	reached  []string // scratch
}

// A variable is a path with wildcards to fill in other ways, and the lines made from it.
type variable struct {
	path  paths.Path
	lines []int
}

// cover adds a message for each binding and each unfed queue, publishing to no fallback exchange.
func (d *deriver) cover(fallbacks map[string]bool) {
	finder := paths.NewFinder(d.model)
	type shape struct {
		Identity
		hashedAt string
	}
	covered := map[shape]bool{} // bindings that share a pattern share a message
	var hashed []paths.Path
	isEntry := func(x core.Exchange) bool { return !x.Internal && !fallbacks[x.Name] }
	for _, b := range d.model.Topology.Bindings {
		if fallbacks[b.Source] && !b.ToExchange {
			d.fed[b.Destination] = true
		}
		path, found := finder.Through(b, isEntry)
		if !found {
			continue
		}
		if path.HashedAt != "" || (path.Keyed || path.ByAlternate) && path.Keys.HasWildcard() {
			sample := core.Message{Exchange: path.Exchange, RoutingKey: path.Keys.String(), Headers: path.Headers}
			shape := shape{Identify(&sample), path.HashedAt}
			if covered[shape] {
				continue
			}
			covered[shape] = true
		}
		if path.HashedAt != "" {
			hashed = append(hashed, path)
			continue
		}
		// Filling each # with a word can make a key too long, and with none can leave it empty.
		first := len(d.lines)
		added := d.add(path, 1) || d.add(path, 0)
		if added && path.Keyed && !path.ByAlternate && path.Keys.HasWildcard() {
			d.variable = append(d.variable, variable{path, d.linesFrom(first, nil)})
		}
	}
	d.spreadAll(hashed)
	for _, q := range d.model.Topology.Queues {
		if !d.fed[q.Name] {
			d.addMessage(core.Message{RoutingKey: q.Name})
		}
	}
}

// maxVariedCopies bounds the cost of variations where each reaches thousands of queues.
const maxVariedCopies = 20_000_000

// vary takes the variable paths in turn until there are count lines, they give
// nothing new, or the lines have maxVariedCopies.
func (d *deriver) vary(count int) {
	const spareFailures = 100 // beyond one for each line made
	d.random.Shuffle(len(d.variable), func(i, j int) { d.variable[i], d.variable[j] = d.variable[j], d.variable[i] })
	failures, copies := 0, 0
	worthTrying := func() bool { return failures < spareFailures+len(d.lines) && copies < maxVariedCopies }
	for turn := 0; len(d.variable) > 0 && len(d.lines) < count && worthTrying(); turn++ {
		v, first := &d.variable[turn%len(d.variable)], len(d.lines)
		if !d.add(v.path, 1+d.random.IntN(2)) {
			failures++
		}
		v.lines = d.linesFrom(first, v.lines)
		copies += len(d.reached)
	}
	for _, v := range d.variable {
		for _, line := range v.lines {
			d.lines[line].Weight /= float64(len(v.lines))
		}
	}
}

// linesFrom appends the indexes of the lines from first on.
func (d *deriver) linesFrom(first int, indexes []int) []int {
	for i := first; i < len(d.lines); i++ {
		indexes = append(indexes, i)
	}
	return indexes
}

// add adds a message for path, with that many words for each #, and reports whether it is usable.
func (d *deriver) add(path paths.Path, words int) bool {
	m := core.Message{Exchange: path.Exchange, Headers: path.Headers}
	if path.Keyed || path.ByAlternate {
		m.RoutingKey = path.Keys.Fill(d.word, func() int { return words })
	}
	return d.addMessage(m)
}

func (d *deriver) word() string { return "k" + strconv.Itoa(d.random.IntN(10_000_000)) }

func (d *deriver) addMessage(m core.Message) (usable bool) {
	id := Identify(&m)
	usable, tried := d.seen[id]
	if tried {
		return usable
	}
	if usable = len(m.RoutingKey) <= core.MaxNameBytes && d.reachesQueue(&m); usable {
		d.lines = append(d.lines, Line{Message: m, Weight: 1})
		for _, name := range d.reached {
			d.fed[name] = true
		}
	}
	d.seen[id] = usable
	return usable
}

// reachesQueue routes m, and leaves its queues in d.reached.
func (d *deriver) reachesQueue(m *core.Message) bool {
	var err error
	if d.model.HasUnmodelled() {
		var trace core.Trace
		if trace, err = d.broker.Trace(m); err == nil {
			d.reached, err = trace.Queues, d.model.Unmodelled(trace)
		}
	} else {
		d.reached, err = d.broker.Route(m, d.reached[:0])
	}
	return err == nil && len(d.reached) > 0
}
