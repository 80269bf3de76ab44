package audit

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRankSetAgreesWithAMap(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		first := random.Uint64N(1000)
		set := newRankSet(first)
		model, front := map[uint64]bool{}, first
		for range 20_000 {
			rank := front
			switch random.IntN(500) {
			case 0:
				front += random.Uint64N(64 * maxWords / 8)
			case 1, 2, 3, 4, 5:
				rank = first + random.Uint64N(front-first+1)
			default:
				front += random.Uint64N(2)
			}
			if fresh := set.add(rank); fresh == model[rank] {
				t.Fatalf("seed %d: add(%d) = %v", seed, rank, fresh)
			}
			model[rank] = true
		}
		var want []uint64
		for rank := first; rank < front; rank++ {
			if !model[rank] {
				want = append(want, rank)
			}
		}
		if got := slices.Collect(set.missing(front)); !slices.Equal(got, want) {
			t.Fatalf("seed %d: %d ranks missing, want %d", seed, len(got), len(want))
		}
	}
}

func TestRankSetForgetsWhatIsComplete(t *testing.T) {
	set := newRankSet(0)
	const hole, end = 77, 2_000_000
	for rank := range uint64(end) {
		if rank != hole {
			set.add(rank)
		}
	}
	if len(set.words) > maxWords || len(set.holes) != 1 {
		t.Fatalf("%d words and %d holes for one missing rank", len(set.words), len(set.holes))
	}
	if !set.add(hole) || set.add(hole) || len(set.holes) != 0 {
		t.Error("a late rank did not close its hole")
	}
}

// Dead-letter lanes are like this: most messages that could take one never do.
func TestRankSetStaysSmallWhenFewRanksCome(t *testing.T) {
	set := newRankSet(0)
	const apart = 10_000_000
	for rank := uint64(apart); rank <= 10*apart; rank += apart {
		set.add(rank)
	}
	if len(set.holes) > 10 {
		t.Errorf("ten ranks take %d words", len(set.holes))
	}
	if set.add(apart) || !set.add(apart/2) || set.add(apart/2) || !set.add(apart/2+64) || !set.add(apart/2-64) {
		t.Error("the set forgot what it holds")
	}
}
