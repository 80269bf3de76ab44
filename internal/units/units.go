// Package units writes figures for people to read.
package units

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Count writes n with commas between the thousands.
func Count[T int | int64](n T) string { return humanize.Comma(int64(n)) }

// Plural writes n and the noun that fits it, such as "1 copy" or "2 copies".
func Plural[T int | int64](n T, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return Count(n) + " " + many
}

// Number writes x with three significant digits, or whole from 100 up.
func Number(x float64) string {
	switch size := math.Abs(x); {
	case size >= 99.95 || size == 0:
		return whole(x)
	case size >= 9.995:
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return strconv.FormatFloat(x, 'f', 2, 64)
}

// whole writes x without decimals.
func whole(x float64) string { return humanize.Commaf(math.RoundToEven(x)) }

// Rate writes messages per second.
func Rate(perSecond float64) string { return Number(perSecond) + " msg/s" }

// Nanoseconds writes a time in the unit that suits it, with three significant digits.
func Nanoseconds(ns float64) string {
	for _, unit := range []string{" ns", " µs", " ms"} {
		if math.Abs(ns) < 999.5 {
			return Number(ns) + unit
		}
		ns /= 1000
	}
	return Number(ns) + " s"
}

// Duration writes d as Nanoseconds does.
func Duration(d time.Duration) string { return Nanoseconds(float64(d)) }

// Seconds writes a time given in seconds as Nanoseconds does.
func Seconds(s float64) string { return Nanoseconds(s * 1e9) }

// Percent writes a fraction: whole from 10% up, and with up to one decimal below.
func Percent(fraction float64) string {
	switch size := math.Abs(fraction); {
	case size >= 0.0995 || size == 0:
		return whole(100*fraction) + "%"
	case size < 0.0005:
		return "<0.1%"
	}
	return strings.TrimSuffix(strconv.FormatFloat(100*fraction, 'f', 1, 64), ".0") + "%"
}

// Index writes a fairness index.
func Index(x float64) string { return strconv.FormatFloat(x, 'f', 3, 64) }

// Factor writes a ratio as "2.4×", whole from 10 up.
func Factor(x float64) string {
	if x >= 9.95 {
		return whole(x) + "×"
	}
	return strconv.FormatFloat(x, 'f', 1, 64) + "×"
}

// Span writes a stretch of a run, given in seconds: as Seconds does, and in minutes or hours where it is long.
func Span(s float64) string {
	rounded := func(x float64) string { return Decimal(math.Round(10*x) / 10) }
	switch {
	case s >= 7200 || math.Round(s) == 3600:
		return rounded(s/3600) + " h"
	case s >= 120:
		return rounded(s/60) + " min"
	}
	return Seconds(s)
}

// Decimal writes x in full, without an exponent, for a program to read.
func Decimal(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
