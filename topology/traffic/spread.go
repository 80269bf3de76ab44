package traffic

import (
	"github.com/mqbench/mqbench/topology/internal/paths"
)

// A ringPlace is one destination of a consistent-hash exchange.
type ringPlace struct {
	name       string
	isExchange bool
}

// spreadAll adds messages for the paths through consistent-hash exchanges.
func (d *deriver) spreadAll(hashed []paths.Path) {
	rings := map[string]map[ringPlace]int{} // weights
	for _, path := range hashed {
		rings[path.HashedAt] = map[ringPlace]int{}
	}
	for _, b := range d.model.Topology.Bindings {
		if ring, place := rings[b.Source], (ringPlace{b.Destination, b.ToExchange}); ring != nil && ring[place] == 0 {
			ring[place], _ = b.Weight() // a model's bindings are valid
			if !b.ToExchange {
				d.fed[b.Destination] = true // even if no key lands there, no publisher goes round the exchange
			}
		}
	}
	for _, path := range hashed {
		d.spread(path, rings[path.HashedAt], d.keys/len(hashed))
	}
}

// triesPerPlace bounds the search for a key that lands on each destination.
const triesPerPlace = 200

// spread adds count messages that follow path and differ in what is hashed, or more, to reach
// every destination. It weighs them so that each destination gets exactly its share.
func (d *deriver) spread(path paths.Path, ring map[ringPlace]int, count int) {
	x, _ := d.model.Exchange(path.HashedAt)
	header, property := x.HashedBy()
	_, fixedHeader := path.Headers[header]
	varies := header != "" && !fixedHeader || header == "" && property == "" && path.Keys.HasWildcard()
	path.Keyed = path.Keyed || header == "" && property == ""
	landed := map[ringPlace][]int{} // lines
	for try := 0; try < count || len(landed) < len(ring) && try < triesPerPlace*len(ring) && len(d.lines) < MaxLines; try++ {
		if varies && header != "" {
			path.Headers = path.Headers.With(header, d.word())
		}
		if line := len(d.lines); (d.add(path, 1) || d.add(path, 0)) && len(d.lines) > line {
			trace, _ := d.broker.Trace(&d.lines[line].Message)
			for _, hop := range trace.Hops {
				if hop.Exchange.Name == x.Name && len(hop.Matched) > 0 {
					place := ringPlace{hop.Matched[0].Destination, hop.Matched[0].ToExchange}
					landed[place] = append(landed[place], line)
				}
			}
		}
		if !varies {
			return
		}
	}
	slots := 0
	for place := range landed {
		slots += ring[place]
	}
	for place, lines := range landed {
		for _, line := range lines {
			d.lines[line].Weight = float64(len(landed)) * float64(ring[place]) / float64(slots) / float64(len(lines))
		}
	}
}
