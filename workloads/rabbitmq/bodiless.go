package rabbitmq

import "encoding/binary"

// An AMQP frame is its type, its channel and the size of its payload, then that payload and an end mark.
const (
	frameStart, frameEnd   = 7, 1
	headerFrame, bodyFrame = 2, 3
	// A content header's payload has the size of its body here.
	bodySizeFrom, bodySizeTo = 4, 12
)

// A bodiless socket shows the library every message as if its body were empty.
// Where the stamp is in a header nothing reads a body, and the library would copy each twice.
type bodiless struct {
	*socket
	left int // of the frame that is being passed on
}

func (b *bodiless) Read(p []byte) (int, error) {
	for b.left == 0 {
		start, err := b.in.Peek(frameStart)
		if err != nil {
			return 0, err
		}
		length := frameStart + int(min(binary.BigEndian.Uint32(start[3:]), 1<<30)) + frameEnd
		switch start[0] {
		case bodyFrame:
			_, err = b.in.Discard(length)
			length = 0
		case headerFrame:
			if start, err = b.in.Peek(frameStart + bodySizeTo); err == nil {
				clear(start[frameStart+bodySizeFrom:])
			}
		}
		if err != nil {
			return 0, err
		}
		b.left = length
	}
	n, err := b.in.Read(p[:min(len(p), b.left)])
	b.left -= n
	return n, err
}
