package definitions

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
)

func (b *builder) writeNotes() {
	byType := map[core.ExchangeType]nameSet{}
	for name, kind := range b.unmodelled {
		if byType[kind] == nil {
			byType[kind] = nameSet{}
		}
		byType[kind][name] = true
	}
	for _, kind := range slices.Sorted(maps.Keys(byType)) {
		note := fmt.Sprintf("exchange type %q is not modelled, so nothing is routed through %v", kind, byType[kind])
		if kind == Omitted {
			note = fmt.Sprintf("rabbitmqctl leaves internal exchanges out of its export, so nothing is routed through %v; %s",
				byType[kind], exportAdvice)
		}
		b.Caveats = append(b.Caveats, note)
	}
	if len(b.foreign) > 0 {
		b.Caveats = append(b.Caveats,
			fmt.Sprintf("only a plugin would read these queue arguments and policy keys, and none is modelled: %v", b.foreign))
	}
	b.Notes = b.RoutingNotes()
}

// HashNotes say what cannot be known of the topology's consistent-hash exchanges, if it has any.
// A run binds in file order, and so does not need them.
func (m *Model) HashNotes() (notes []string) {
	byOrder, byProperty := nameSet{}, nameSet{}
	for _, x := range m.Topology.Exchanges {
		if x.Routing() == core.ConsistentHash {
			if _, property := x.HashedBy(); property != "" {
				byProperty[x.Name] = true
			}
			byOrder[x.Name] = true
		}
	}
	if len(byOrder) > 0 {
		notes = append(notes, fmt.Sprintf("where consistent hashing (%v) puts a key depends on the order of binding: the file's order is "+
			"taken here, which an export or import need not keep; the shares hold in any order", byOrder))
	}
	if len(byProperty) > 0 {
		notes = append(notes, fmt.Sprintf("messages are routed here as if they lacked the property that is hashed by %v", byProperty))
	}
	return notes
}

// RoutingNotes returns the Notes that bear on which queues get a message: the
// Caveats, and one each for Dangling and Faults.
func (m *Model) RoutingNotes() []string {
	notes := slices.Clone(m.Caveats)
	if count := len(m.Dangling); count > 0 {
		notes = append(notes, fmt.Sprintf("left out %s, as one end is not declared%s", Describe(m.Dangling[0]), andMore(count-1)))
	}
	if note := faultNote(m.Faults); note != "" {
		notes = append(notes, note)
	}
	return notes
}

func andMore(count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("; mqbench check lists %d more", count)
}

// A nameSet collects the names for one note.
type nameSet map[string]bool

func (s nameSet) String() string { return quoteSome(slices.Sorted(maps.Keys(s))) }

func quoteSome(names []string) string { return text.Some(names, strconv.Quote) }
