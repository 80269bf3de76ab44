package main

import (
	"slices"
	"sync"

	"github.com/mqbench/mqbench/matchers"
)

func init() { matchers.Register("scan", newScan) }

// A scan tries every binding in turn.
type scan struct{ bindings sync.Map }

type binding struct {
	pattern string
	dest    uint32
}

func newScan() matchers.Matcher { return new(scan) }

func (s *scan) Bind(pattern string, dest uint32)   { s.bindings.Store(binding{pattern, dest}, nil) }
func (s *scan) Unbind(pattern string, dest uint32) { s.bindings.Delete(binding{pattern, dest}) }

func (s *scan) Match(key string, dst []uint32) []uint32 {
	start := len(dst)
	for stored := range s.bindings.Range {
		if b := stored.(binding); matchers.Matches(b.pattern, key) && !slices.Contains(dst[start:], b.dest) {
			dst = append(dst, b.dest)
		}
	}
	return dst
}
