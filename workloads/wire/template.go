package wire

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"regexp"
	"strconv"
	"time"
)

// A Template is some bytes, split at their placeholders. Every other part is one, starting with the second.
type Template [][]byte

var placeholder = regexp.MustCompile(`\{\{(seq|uuid|now)\}\}`)

// NewTemplate returns the template of text, which it keeps. It is nil for nil.
func NewTemplate(text []byte) (t Template) {
	if text == nil {
		return nil
	}
	from := 0
	for _, at := range placeholder.FindAllIndex(text, -1) {
		t, from = append(t, text[from:at[0]], text[at[0]:at[1]]), at[1]
	}
	return append(t, text[from:])
}

// Longest returns the most bytes that the template can make.
func (t Template) Longest() (length int) {
	const uuidLength = 36 // the longest value
	for i := 0; i < len(t); i += 2 {
		length += len(t[i])
	}
	return length + len(t)/2*uuidLength
}

// A Filling gives placeholders the values of one message, each the same wherever it stands.
type Filling struct {
	wire           *Wire
	seq, uuid, now []byte // empty until needed
}

// Filling returns one for a producer to use again and again.
func (w *Wire) Filling() *Filling { return &Filling{wire: w} }

// Next moves on to another message.
func (f *Filling) Next() { f.seq, f.uuid, f.now = f.seq[:0], f.uuid[:0], f.now[:0] }

// Fill returns what a template makes, in buffer if that needs one.
func (f *Filling) Fill(t Template, buffer *[]byte) []byte {
	if len(t) == 1 {
		return t[0]
	}
	*buffer = (*buffer)[:0]
	for i, part := range t {
		if i%2 == 1 {
			part = f.value(part)
		}
		*buffer = append(*buffer, part...)
	}
	return *buffer
}

func (f *Filling) value(placeholder []byte) []byte {
	switch w := f.wire; string(placeholder) {
	case "{{seq}}":
		if len(f.seq) == 0 {
			f.seq = strconv.AppendInt(f.seq, (w.numbered.Add(1)-1)*int64(w.instance.Count)+int64(w.instance.Index), 10)
		}
		return f.seq
	case "{{uuid}}":
		if len(f.uuid) == 0 {
			f.uuid = appendUUID(f.uuid)
		}
		return f.uuid
	}
	if len(f.now) == 0 {
		f.now = time.Now().UTC().AppendFormat(f.now, "2006-01-02T15:04:05.000Z")
	}
	return f.now
}

// appendUUID appends a random one, of version 4.
func appendUUID(text []byte) []byte {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], rand.Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64()>>2|1<<63)
	for _, group := range [][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
		text = append(hex.AppendEncode(text, group), '-')
	}
	return hex.AppendEncode(text, id[10:])
}
