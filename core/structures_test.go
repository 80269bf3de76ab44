package core

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unsafe"
)

func TestRingGivesBackASpikeAndKeepsASwing(t *testing.T) {
	var r ring
	var in, out ordinal
	swing := func(depth int) {
		for range depth {
			in++
			r.push(entry{ordinal: in})
		}
		for r.len > 0 {
			if out++; r.at(0).ordinal != out {
				t.Fatalf("got entry %d, want %d", r.at(0).ordinal, out)
			}
			r.drop(1)
		}
	}
	swing(4 * keptRing)
	if len(r.slots) > keptRing {
		t.Errorf("a drained ring keeps %d slots", len(r.slots))
	}
	r = ring{}
	if allocations := testing.AllocsPerRun(200, func() { swing(1000) }); allocations != 0 {
		t.Errorf("a steady swing allocates %v times", allocations)
	}
	for range 2 * reviewTurns * 1024 {
		swing(1)
	}
	if len(r.slots) > 2*minRing {
		t.Errorf("a ring of one entry keeps %d slots", len(r.slots))
	}
}

func TestForgottenDeliveryPinsNothing(t *testing.T) {
	b := New(Options{})
	defer b.Close()
	name, _ := b.DeclareQueue(Queue{})
	c, _ := b.Consume(name, ConsumeOptions{Prefetch: 3})
	for tag := uint64(1); tag < 10_000; tag++ {
		_ = b.Publish(&Message{RoutingKey: name}, false)
		_, err := c.Receive(t.Context(), make([]Delivery, 1))
		if tag > 1 && tag%2 == 1 && err == nil {
			err = c.AckEach([]uint64{tag, tag - 1}, false)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if size := len(c.held.slots) + cap(c.skipped.entries); size > 32 {
		t.Errorf("one unacked delivery takes %d slots", size)
	}
}

// The set swells and dwindles, so that both structures grow, fill gaps and shrink.
func TestTableAndListUnderChurn(t *testing.T) {
	var table nameTable[*binding]
	var list bindingList
	var members []*binding
	random := rand.New(rand.NewPCG(1, 2))
	for step := range 40_000 {
		if growing := step/5000%2 == 0; len(members) == 0 || growing == (random.IntN(4) > 0) {
			b := &binding{key: strings.Repeat("k", step%17) + strconv.Itoa(step) + strings.Repeat("k", step%13)}
			members = append(members, b)
			*table.ensure(b.key) = b
			list.add(b)
		} else {
			i, last := random.IntN(len(members)), len(members)-1
			b := members[i]
			members[i], members = members[last], members[:last]
			table.remove(b.key)
			list.remove(b)
			if table.get(b.key) != nil {
				t.Fatalf("step %d: a removed name is found", step)
			}
		}
		if step%500 != 0 {
			continue
		}
		listed := list.appendTo(nil)
		inList := map[*binding]bool{}
		for _, b := range listed {
			inList[b] = true
		}
		for _, b := range members {
			if !inList[b] || table.get(b.key) == nil || *table.get(b.key) != b {
				t.Fatalf("step %d: member %s is missing", step, b.key)
			}
		}
		if len(listed) != len(members) || list.empty() != (len(members) == 0) {
			t.Fatalf("step %d: the list has %d of %d members", step, len(listed), len(members))
		}
		if block, most := list.rest.Load(), 64*(len(members)+1); len(table.view()) > most || block != nil && len(block.slots) > most {
			t.Fatalf("step %d: too many slots for %d members", step, len(members))
		}
	}
}

func TestTableTellsApartNamesThatDifferInOneByte(t *testing.T) {
	var table nameTable[int]
	names := 0
	for length := range 40 {
		for at := -1; at < length; at++ {
			name := make([]byte, length)
			if at >= 0 {
				name[at] = 1
			}
			*table.ensure(string(name))++
			names++
		}
	}
	if int(table.live) != names {
		t.Errorf("%d names made %d entries", names, table.live)
	}
}

func TestHotStructuresFitCacheLines(t *testing.T) {
	if size := unsafe.Sizeof(entry{}); size != 32 {
		t.Errorf("an entry has %d bytes, want 32", size)
	}
	q, c := unsafe.Offsetof(queue{}.normal), unsafe.Offsetof(Consumer{}.slots)+unsafe.Sizeof(entry{})
	if q > cacheLine/2 || c > cacheLine {
		t.Errorf("a delivery touches %d bytes of its queue and %d of its consumer", q, c)
	}
	// The allocator rounds sizes up to its classes, and only some of those keep this alignment.
	for range 8 {
		q, c := reflect.New(reflect.TypeFor[queue]()).Pointer(), reflect.New(reflect.TypeFor[Consumer]()).Pointer()
		if q%(cacheLine/2) != 0 || c%cacheLine != 0 {
			t.Fatalf("a queue lies at %#x and a consumer at %#x, across cache lines", q, c)
		}
	}
}
