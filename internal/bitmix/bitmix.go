// Package bitmix turns numbers into random-looking ones, the same on every machine.
package bitmix

// Of returns the output of the SplitMix64 generator for a state. No two states give the same.
func Of(state uint64) uint64 {
	x := state + 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
