package rabbitmq

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/workloads/target"
	"github.com/mqbench/mqbench/workloads/wire"
)

func frameOf(kind, channel byte, payload string) string {
	return string(binary.BigEndian.AppendUint32([]byte{kind, 0, channel}, uint32(len(payload)))) + payload + "\xce"
}

func deliverFrame(channel byte, consumer, tagAndFlag string) string {
	return frameOf(methodFrame, channel, basicDeliver+"\x01"+consumer+"\x00\x00\x00\x00\x00\x00\x00"+tagAndFlag+"\x00\x01q")
}

// markedFrame is a content header with a content type and a mark of one letter.
func markedFrame(channel byte, bodySize, mark string) string {
	return frameOf(headerFrame, channel, "\x00\x3c\x00\x00\x00\x00\x00\x00\x00\x00\x00"+bodySize+"\xa0\x00\x01t"+
		"\x00\x00\x00\x10\x09"+wire.Header+"S\x00\x00\x00\x01"+mark)
}

// tapped returns what the library reads of some frames, and what the listener with the tag 1 hears.
func tapped(network io.Reader, stamps stampPlace) (passed string, heard []arrival) {
	t := newTap(&socket{in: bufio.NewReaderSize(network, 1024)}, stamps)
	t.listen(func(a arrival) { heard = append(heard, a) })
	_, leave := t.listen(func(a arrival) { heard = append(heard, a) })
	leave()
	read, _ := io.ReadAll(t)
	return string(read), heard
}

var (
	heartbeatFrame = frameOf(8, 0, "")
	// Channel 1 is the listener's, and channel 2 that of one who has left.
	mixedFrames = deliverFrame(1, "1", "\x07\x01") + deliverFrame(2, "2", "\x01\x00") + markedFrame(2, "\x05", "b") + heartbeatFrame +
		markedFrame(1, "\xff", "a") + frameOf(bodyFrame, 2, "other") + frameOf(bodyFrame, 1, strings.Repeat("\x02", 3000)) +
		deliverFrame(1, "1", "\x08\x00") + markedFrame(1, "\x00", "c")
)

func TestTapTakesOnlyItsOwnAndBodies(t *testing.T) {
	wantPassed := deliverFrame(2, "2", "\x01\x00") + markedFrame(2, "\x00", "b") + heartbeatFrame
	wantHeard := []arrival{{tag: 7, mark: "a", redelivered: true}, {tag: 8, mark: "c"}}
	for _, network := range []io.Reader{strings.NewReader(mixedFrames), iotest.OneByteReader(strings.NewReader(mixedFrames))} {
		if passed, heard := tapped(network, inHeader); passed != wantPassed || !slices.Equal(heard, wantHeard) {
			t.Errorf("passed %q, heard %+v", passed, heard)
		}
	}
}

func TestTapReadsStampsFromWholeBodies(t *testing.T) {
	const stamp = "\x00\x00\x00\x00\x00\x00\x00\x05\x00\x00\x00\x00\x00\x00\x00\x09"
	others := deliverFrame(2, "2", "\x01\x00") + markedFrame(2, "\x05", "b") + frameOf(bodyFrame, 2, "other")
	begun := markedFrame(1, "\x14", "a") + frameOf(bodyFrame, 1, stamp+"ab")
	frames := deliverFrame(1, "1", "\x07\x01") + begun + others + frameOf(bodyFrame, 1, "cd") +
		deliverFrame(1, "1", "\x08\x00") + markedFrame(1, "\x00", "c") + deliverFrame(1, "1", "\x09\x00") + begun
	want := []arrival{{tag: 7, stamp: target.Stamp{ID: 5, Time: 9}, redelivered: true}, {tag: 8, stamp: target.ReadStamp(nil)}}
	for _, network := range []io.Reader{strings.NewReader(frames), iotest.OneByteReader(strings.NewReader(frames))} {
		if passed, heard := tapped(network, inBody); passed != others || !slices.Equal(heard, want) {
			t.Errorf("passed %q, heard %+v", passed, heard)
		}
	}
}

// FuzzTap checks that no bytes make it fail, or find a mark that is not there.
func FuzzTap(f *testing.F) {
	f.Add(markedFrame(1, "\x00", "a")[frameStart:])
	f.Fuzz(func(t *testing.T, header string) {
		_, heard := tapped(strings.NewReader(deliverFrame(1, "1", "\x01\x00")+frameOf(headerFrame, 1, header)), inHeader)
		if len(heard) != 1 || heard[0].mark != "" && !strings.Contains(header, wire.Header+"S") {
			t.Errorf("heard %+v", heard)
		}
	})
}

func TestTapReadsHeadersAsTheLibraryDoes(t *testing.T) {
	url := brokertest.URL(t)
	name, ch := brokertest.Queue(t, url, amqp.Table{"x-queue-type": quorum}), brokertest.Channel(t, url)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	inner := amqp.Table{wire.Header: "inner"}
	every := []any{true, int8(1), byte(1), int16(1), uint16(1), int32(1), uint32(1), int64(1), float32(1), 1.0, amqp.Decimal{Value: 1},
		time.Now(), "text", []byte("bytes"), []any{inner}, inner, nil, strings.Repeat("long", 10_000)}
	var sent []amqp.Publishing
	for _, value := range every {
		// RabbitMQ sorts headers by name.
		marked := amqp.Table{"a": value, wire.Header: "mark", "z": value}
		sent = append(sent, amqp.Publishing{Headers: marked, ContentEncoding: "e"},
			amqp.Publishing{Headers: amqp.Table{wire.Header: value}})
	}
	sent = append(sent, amqp.Publishing{Type: "no headers", Body: make([]byte, 300_000)})
	check(ch.Confirm(false))
	var want []arrival
	for _, m := range sent {
		confirm, err := ch.PublishWithDeferredConfirm("", name, false, false, m)
		check(err)
		confirm.Wait()
		d, _, err := ch.Get(name, false)
		check(err)
		a := arrivalOf(&d)
		a.redelivered, a.returns = true, 1
		want = append(want, a)
	}
	check(ch.Close())

	c, nodes, err := Options{URLs: []string{url}}.connect(t.Context())
	check(err)
	closeAll(t.Context(), nodes)
	defer c.halt(t.Context())
	c.stamps = inHeader
	s, err := c.control.session(t.Context())
	check(err)
	heard := make(chan arrival, len(sent))
	tag, _ := s.tap.listen(func(a arrival) { heard <- a })
	check(s.call(func(ch *amqp.Channel) error {
		_, err := ch.Consume(name, tag, false, false, false, false, nil)
		return err
	}))
	var got []arrival
	for range want {
		got = append(got, <-heard)
	}
	for _, all := range [][]arrival{got, want} { // returns may change the order
		for i := range all {
			all[i].tag = 0
		}
		slices.SortFunc(all, func(a, b arrival) int { return strings.Compare(a.mark, b.mark) })
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %.2000v\nwant %.2000v", got, want)
	}
}
