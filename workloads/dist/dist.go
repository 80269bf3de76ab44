// Package dist holds the values that vary from message to message: work and size.
// [Unit.Parse] reads the forms that docs/scenarios.md lists.
package dist

import (
	"fmt"
	"math"
	"sort"
	"strings"
)

// A Dist is a distribution of whole numbers. It never changes, so copies may be
// used from any goroutine. The zero value is the constant 0.
type Dist[T ~int | ~int64] struct {
	constant T
	mixture  *mixture // nil for a constant
}

// Constant returns the Dist that always draws v.
func Constant[T ~int | ~int64](v T) Dist[T] { return Dist[T]{constant: v} }

// Draw returns the value that 64 random bits stand for, within the setting's range.
func (d Dist[T]) Draw(bits uint64) T {
	if d.mixture == nil {
		return d.constant
	}
	return T(d.mixture.draw(int(bits >> (64 - drawBits))))
}

// Varies reports whether two draws can differ.
func (d Dist[T]) Varies() bool { return d.mixture != nil }

// Mean returns the mean of all draws.
func (d Dist[T]) Mean() float64 {
	if d.mixture == nil {
		return float64(d.constant)
	}
	return d.mixture.mean
}

// Max returns the greatest possible draw.
func (d Dist[T]) Max() T {
	if d.mixture == nil {
		return d.constant
	}
	return T(d.mixture.most)
}

// Quantile returns the least value that a share p of all draws, from 0 to 1, does not exceed.
func (d Dist[T]) Quantile(p float64) T {
	m := d.mixture
	if m == nil {
		return d.constant
	}
	rank := min(max(int(math.Ceil(p*draws)), 1), draws)
	if len(m.parts) == 1 {
		return T(m.draw(rank - 1))
	}
	return T(sort.Search(int(m.most), func(value int) bool { return m.drawsUpTo(float64(value)) >= rank }))
}

// String returns the text that parses to d.
func (d Dist[T]) String() string {
	if d.mixture == nil {
		return format(d.constant)
	}
	return d.mixture.text
}

func format[T ~int | ~int64](v T) string { return strings.Replace(fmt.Sprint(v), "µ", "u", 1) }

// Draws are numbered from 0, with as many bits as a float64 holds beside a half.
const (
	drawBits = 52
	draws    = 1 << drawBits
)

// A mixture deals the draws out to its parts. A simple form is a mixture of one.
type mixture struct {
	parts             []component
	least, most, mean float64
	text              string
}

// A component takes the draws from first up to end. Its values never fall as they count up.
type component struct {
	shape
	first, end int
}

func (m *mixture) draw(n int) float64 {
	p := &m.parts[0]
	for i := 1; n >= p.end; i++ {
		p = &m.parts[i]
	}
	return math.Round(min(max(p.quantile((float64(n-p.first)+0.5)/float64(p.end-p.first)), m.least), m.most))
}

// drawsUpTo counts the draws that give at most value.
func (m *mixture) drawsUpTo(value float64) (count int) {
	for _, p := range m.parts {
		count += sort.Search(p.end-p.first, func(n int) bool { return m.draw(p.first+n) > value })
	}
	return count
}

// mix returns the Dist of shapes with the given shares, which sum to 1.
func (u Unit[T]) mix(shapes []shape, shares []float64, text string) Dist[T] {
	m := &mixture{least: float64(u.Least), most: float64(u.Most), text: text}
	first, sum := 0, 0.0
	for i, s := range shapes {
		sum += shares[i]
		m.parts = append(m.parts, component{s, first, int(math.Round(sum * draws))})
		m.mean += shares[i] * s.mean(m.least, m.most)
		first = m.parts[i].end
	}
	m.parts[len(shapes)-1].end = draws
	lowest, highest := m.most, m.least
	for _, p := range m.parts {
		lowest, highest = min(lowest, m.draw(p.first)), max(highest, m.draw(p.end-1))
	}
	if lowest == highest {
		return Constant(T(lowest))
	}
	m.most = highest
	return Dist[T]{mixture: m}
}
