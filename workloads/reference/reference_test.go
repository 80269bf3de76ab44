package reference

import "testing"

// Files of different releases are compared by this load, so what it computes is pinned.
func TestTheLoadNeverChanges(t *testing.T) {
	clear(shared().counts[:])
	if took := Measure(); took.Wall <= 0 {
		t.Errorf("took %+v", took)
	}
	var messages, digest uint64
	for _, queue := range shared().counts {
		for _, count := range queue {
			messages, digest = messages+count, 31*digest+count
		}
	}
	if messages != 2_048_000 || digest != 0x50338e4034b761a8 {
		t.Errorf("%d messages, with the digest %#x", messages, digest)
	}
}
