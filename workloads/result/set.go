package result

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

const (
	// sequenceBits is the part of a message's number that counts within its producer.
	sequenceBits = 48
	// MaxUnpacked bounds the bytes that one Set or Packed value may inflate to.
	MaxUnpacked = 256 << 20
)

// A Set holds messages by number: the producer in the top 16 bits, and the sequence below.
// It is stored as a 64-bit Roaring bitmap, deflated, in base64.
type Set struct{ roaring64.Bitmap }

// IsZero lets JSON leave out an empty set.
func (s Set) IsZero() bool { return s.IsEmpty() }

// MarshalText implements encoding.TextMarshaler.
func (s Set) MarshalText() ([]byte, error) {
	ranges := s.Clone()
	ranges.RunOptimize()
	data, err := ranges.ToBytes()
	return pack(data), err
}

var errDamagedSet = errors.New("a set of messages is damaged")

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Set) UnmarshalText(text []byte) error {
	data, err := unpack(text)
	// The library makes room for as many parts as the first 8 bytes claim.
	if err != nil || len(data) < 8 || binary.LittleEndian.Uint64(data) > uint64(len(data))/12 {
		return errDamagedSet
	}
	if s.UnmarshalBinary(data) != nil || s.Validate() != nil {
		return errDamagedSet
	}
	return nil
}

// Packed is a long list that is stored as its JSON, deflated, in base64.
type Packed[T any] struct{ Value T }

// MarshalText implements encoding.TextMarshaler.
func (p Packed[T]) MarshalText() ([]byte, error) {
	data, err := json.Marshal(p.Value)
	return pack(data), err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Packed[T]) UnmarshalText(text []byte) error {
	data, err := unpack(text)
	if err == nil {
		err = json.Unmarshal(data, &p.Value)
	}
	if err != nil {
		return fmt.Errorf("a packed list is damaged: %s", err.Error())
	}
	return nil
}

func pack(data []byte) []byte {
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.DefaultCompression) // the level is valid, and a buffer takes any write
	_, _ = w.Write(data)
	_ = w.Close()
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes())
}

func unpack(text []byte) ([]byte, error) {
	return io.ReadAll(io.LimitReader(flate.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(text))), MaxUnpacked))
}
