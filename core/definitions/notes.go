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
		b.Caveats = append(b.Caveats, fmt.Sprintf("only a plugin would read these queue arguments and policy keys, and none is modelled: %v", b.foreign))
	}
	b.Notes = b.RoutingNotes()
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
