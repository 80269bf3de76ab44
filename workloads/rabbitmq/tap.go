package rabbitmq

import (
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/workloads/target"
	"github.com/mqbench/mqbench/workloads/wire"
)

// An AMQP frame is its type, its channel and the size of its payload, then that payload and an end mark.
const (
	frameStart, frameEnd                = 7, 1
	methodFrame, headerFrame, bodyFrame = 1, 2, 3
	// A method's payload starts with its class and number.
	basicDeliver = "\x00\x3c\x00\x3c"
	// longestDeliver is that, three short strings, a tag and a flag.
	longestDeliver = 4 + 3*256 + 8 + 1
	// A content header's payload has the size of its body here, and then flags for the properties that follow.
	bodySizeFrom, bodySizeTo                       = 4, 12
	hasContentType, hasContentEncoding, hasHeaders = 0x80, 0x40, 0x20
	// longestFrame is far beyond what a broker sends.
	longestFrame = 1 << 27
)

// The headers that a broker adds.
const (
	deathHeader   = "x-death"
	returnsHeader = "x-delivery-count"
)

// A stampPlace is where in a message its stamp travels.
type stampPlace uint8

const (
	inBody stampPlace = iota + 1
	inHeader
)

// An arrival is all that a consumer needs of a delivery. Of one with its stamp in the body, no header is read.
type arrival struct {
	stamp                        target.Stamp // from the body
	tag                          uint64
	mark                         string
	returns                      int64 // to a quorum queue, so far
	redelivered, dead, ofAStream bool
}

func arrivalOf(d *amqp.Delivery) arrival {
	returns, _ := d.Headers[returnsHeader].(int64)
	return arrival{
		tag: d.DeliveryTag, mark: markOf(d.Headers), returns: returns,
		redelivered: d.Redelivered, dead: d.Headers[deathHeader] != nil, ofAStream: d.Headers[streamOffset] != nil,
	}
}

// A tap stands between a socket and the library, and takes out the deliveries to its listeners. The library would spend most
// of a consumer's CPU on copying bodies, building tables and passing them between goroutines.
// Where stamps travel in a header, it also shows the library every other message as if its body were empty.
type tap struct {
	*socket
	stamps  stampPlace
	left    int              // of the frame that is being passed on
	begun   map[uint16]begun // by channel: the delivery whose content comes next
	payload []byte

	mu        sync.Mutex // held while a listener is called
	listeners map[string]*listener
	tags      int
}

// A listener is one consumer. Its function is nil once it has left.
type listener struct{ hear func(arrival) }

type begun struct {
	arrival
	*listener
	bodySize, bodyRead uint64
}

func newTap(s *socket, stamps stampPlace) *tap {
	return &tap{socket: s, stamps: stamps, begun: map[uint16]begun{}, listeners: map[string]*listener{}}
}

// listen returns a consumer tag whose deliveries go to hear, in order, until leave has returned.
func (t *tap) listen(hear func(arrival)) (tag string, leave func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tags++
	tag, l := strconv.Itoa(t.tags), &listener{hear}
	t.listeners[tag] = l
	return tag, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		l.hear = nil
		delete(t.listeners, tag)
	}
}

func (t *tap) Read(p []byte) (n int, err error) {
	for t.left == 0 && err == nil {
		t.left, err = t.next()
	}
	if err == nil {
		n, err = t.in.Read(p[:min(len(p), t.left)])
		t.left -= n
	}
	return n, err
}

// next takes the next frame out, or returns its length for the library to read it.
func (t *tap) next() (length int, err error) {
	start, err := t.in.Peek(frameStart)
	if err != nil {
		return 0, err
	}
	kind, channel, size := start[0], binary.BigEndian.Uint16(start[1:]), int(min(binary.BigEndian.Uint32(start[3:]), longestFrame))
	length = frameStart + size + frameEnd
	switch b, awaited := t.begun[channel]; {
	case kind == methodFrame:
		if awaited { // its channel was closed
			delete(t.begun, channel)
		}
		if size > longestDeliver {
			return length, nil
		}
		if start, err = t.in.Peek(length); err != nil || !t.begin(channel, start[frameStart:]) {
			return length, err
		}
	case kind == headerFrame && awaited:
		t.payload = slices.Grow(t.payload[:0], length)[:length]
		if _, err = io.ReadFull(t.in, t.payload); err != nil {
			return 0, err
		}
		if payload := fields(t.payload[frameStart : frameStart+size]); t.stamps == inHeader {
			b.readHeaders(payload)
		} else {
			payload.take(bodySizeFrom)
			b.bodySize = payload.number(bodySizeTo - bodySizeFrom)
			b.stamp = target.ReadStamp(nil)
		}
		t.advance(channel, b)
		return 0, nil
	case kind == bodyFrame && awaited:
		if b.bodyRead == 0 {
			if start, err = t.in.Peek(frameStart + min(size, target.StampSize)); err != nil {
				return 0, err
			}
			b.stamp = target.ReadStamp(start[frameStart:])
		}
		if _, err = t.in.Discard(length); err == nil {
			b.bodyRead += uint64(size)
			t.advance(channel, b)
		}
		return 0, err
	case kind == headerFrame && t.stamps == inHeader:
		if start, err = t.in.Peek(frameStart + bodySizeTo); err == nil {
			clear(start[frameStart+bodySizeFrom:])
		}
		return length, err
	case kind != bodyFrame || t.stamps == inBody:
		return length, nil
	}
	_, err = t.in.Discard(length)
	return 0, err
}

// advance hands a delivery to its listener, unless more of its body is awaited.
func (t *tap) advance(channel uint16, b begun) {
	if b.bodyRead < b.bodySize {
		t.begun[channel] = b
		return
	}
	delete(t.begun, channel)
	t.mu.Lock()
	defer t.mu.Unlock()
	if b.hear != nil {
		b.hear(b.arrival)
	}
}

// begin reports whether a method delivers to a listener, and if so awaits its header.
func (t *tap) begin(channel uint16, method fields) bool {
	if string(method.take(len(basicDeliver))) != basicDeliver {
		return false
	}
	t.mu.Lock()
	l := t.listeners[string(method.sized(1))]
	t.mu.Unlock()
	if l != nil {
		t.begun[channel] = begun{arrival: arrival{tag: method.number(8), redelivered: method.number(1)&1 != 0}, listener: l}
	}
	return l != nil
}

// fieldSizes has the size of each type of a table's value, or 0 where that comes first in the value.
var fieldSizes = func() (sizes [256]int) {
	for size, types := range map[int]string{1: "tbB", 2: "su", 4: "Iif", 5: "D", 8: "ldT"} {
		for _, kind := range types {
			sizes[kind] = size
		}
	}
	return sizes
}()

// readHeaders reads the payload of a content header. What it cannot read leaves the message without a mark.
func (a *arrival) readHeaders(payload fields) {
	payload.take(bodySizeTo)
	flags := payload.number(2) >> 8
	for _, property := range []uint64{hasContentType, hasContentEncoding} {
		if flags&property != 0 {
			payload.sized(1)
		}
	}
	for table := payload.sized(4); flags&hasHeaders != 0 && len(table) > 0; {
		var value fields
		name, kind := table.sized(1), table.number(1)
		switch kind {
		case 'S', 'x', 'A', 'F':
			value = table.sized(4)
		case 'V':
			continue
		default:
			if value = table.take(fieldSizes[kind]); len(value) == 0 {
				return
			}
		}
		switch name := string(name); {
		case name == wire.Header && kind == 'S':
			a.mark = string(value)
		case name == returnsHeader && kind == 'l':
			a.returns = int64(value.number(8))
		case name == deathHeader:
			a.dead = true
		case name == streamOffset:
			a.ofAStream = true
		}
	}
}

// fields is what is left of a payload. To take more than that takes nothing, and leaves nothing.
type fields []byte

func (f *fields) take(n int) (taken fields) {
	if n < 0 || n > len(*f) {
		*f = nil
		return nil
	}
	taken, *f = (*f)[:n], (*f)[n:]
	return taken
}

func (f *fields) number(size int) (n uint64) {
	for _, b := range f.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

// sized takes a length of the given size, and then that many bytes.
func (f *fields) sized(size int) fields { return f.take(int(f.number(size))) }
