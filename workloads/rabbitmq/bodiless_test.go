package rabbitmq

import (
	"bufio"
	"encoding/binary"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestBodilessDropsBodiesAndNothingElse(t *testing.T) {
	frame := func(kind byte, payload string) string {
		return string(binary.BigEndian.AppendUint32([]byte{kind, 0, 1}, uint32(len(payload)))) + payload + "\xce"
	}
	header := func(size uint64) string {
		return frame(headerFrame, string(binary.BigEndian.AppendUint64([]byte{0, 60, 0, 0}, size))+strings.Repeat("\x03", 100))
	}
	method, heartbeat := frame(1, "\x00\x3c\x00\x3c\x03"), frame(8, "")
	given := method + header(101) + frame(bodyFrame, strings.Repeat("\x02", 100)) + heartbeat + frame(bodyFrame, "x") + method + header(0)
	want := method + header(0) + heartbeat + method + header(0)
	for _, network := range []io.Reader{strings.NewReader(given), iotest.OneByteReader(strings.NewReader(given))} {
		if got, err := io.ReadAll(&bodiless{socket: &socket{in: bufio.NewReaderSize(network, 32)}}); err != nil || string(got) != want {
			t.Errorf("got %q, %v", got, err)
		}
	}
}
