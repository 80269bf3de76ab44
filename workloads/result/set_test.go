package result

import "testing"

// The fuzzer works on the bitmap's own bytes, as it would seldom get a change past base64 and deflate.
func FuzzSet(f *testing.F) {
	var s Set
	s.AddMany([]uint64{1, 5, 1 << 20, 3<<sequenceBits + 7})
	s.AddRange(1<<sequenceBits, 1<<sequenceBits+100)
	s.RunOptimize()
	seed, err := s.ToBytes()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var read, again Set
		if read.UnmarshalText(pack(data)) != nil {
			return
		}
		written, err := read.MarshalText()
		if err != nil || again.UnmarshalText(written) != nil || again.GetCardinality() != read.GetCardinality() {
			t.Errorf("%d messages are read again as %d: %v", read.GetCardinality(), again.GetCardinality(), err)
		}
	})
}
