package chart

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
)

// An Axis is linear and starts at zero, unless Log or Categories is set.
type Axis struct {
	Title string
	Log   bool
	// Categories name the positions 0, 1, 2 and so on.
	Categories []string
	// Write labels a tick. By default it writes a number such as 1.5M.
	Write func(float64) string
	// Step is the least distance between ticks, in decades on a Log axis.
	Step float64
	// Tight ends the axis at the last point instead of the next tick.
	Tight bool
	// Include are values that the axis covers besides the points'.
	Include []float64
}

// The magnitudes that an axis can show.
const (
	smallest = 1e-9
	largest  = 1e19
)

func (a Axis) shows(value float64) bool {
	return value < largest && (value > smallest || value >= 0 && !a.Log)
}

// place returns a value's position on the linear axis that is drawn.
func (a Axis) place(value float64) float64 {
	if a.Log {
		return math.Log10(value)
	}
	return value
}

// fit gives axis a range that covers values, and about as many ticks as there is room for.
func (a Axis) fit(axis *plot.Axis, values []float64, room float64) {
	values = append(values, slices.DeleteFunc(slices.Clone(a.Include), func(v float64) bool { return !a.shows(v) })...)
	least, most := slices.Min(values), slices.Max(values)
	write := a.Write
	if write == nil {
		write = Compact
	}
	var ticks plot.ConstantTicks
	axis.Label.Text = a.Title
	if a.Categories != nil {
		every := int(math.Ceil(float64(len(a.Categories)) / (2 * room)))
		for i := 0; i < len(a.Categories); i += every {
			ticks = append(ticks, plot.Tick{Value: float64(i), Label: a.Categories[i]})
		}
		axis.Min, axis.Max, axis.Tick.Marker = -0.5, float64(len(a.Categories))-0.5, ticks
		return
	}
	marks := linearMarks(most, room, a.Step)
	if a.Log {
		marks = logMarks(least, most, room, a.Step)
	}
	axis.Min, axis.Max = a.place(marks[0]), a.place(marks[len(marks)-1])
	if a.Tight && a.place(most) > axis.Min {
		axis.Max = a.place(most)
	}
	for _, mark := range marks {
		// Rounding may leave the last mark a hair past a tight end.
		if at := a.place(mark); at <= axis.Max+(axis.Max-axis.Min)/200 {
			ticks = append(ticks, plot.Tick{Value: min(at, axis.Max), Label: write(mark)})
		}
	}
	axis.Tick.Marker = ticks
}

// linearMarks returns two or more multiples of 1, 2 or 5 times a power of ten, from 0 to most or past it.
func linearMarks(most, room, leastStep float64) []float64 {
	if most < smallest {
		most = 1
	}
	step := math.Pow(10, math.Floor(math.Log10(most/room)))
	for _, factor := range []float64{2, 2.5, 2} {
		if step*room < most {
			step *= factor
		}
	}
	step = max(step, leastStep)
	marks := []float64{0}
	for marks[len(marks)-1] < most*(1-1e-9) {
		marks = append(marks, step*float64(len(marks)))
	}
	return marks
}

// logMarks returns two or more round values that span least to most.
func logMarks(least, most, room, leastStep float64) []float64 {
	decades := math.Log10(most / least)
	factors, step := []float64{1}, max(1, leastStep, math.Ceil(decades/room))
	if leastStep < 1 && 3*decades < room+1 {
		factors = []float64{1, 2, 5}
	}
	var marks []float64
	for exponent := math.Floor(math.Log10(least)); ; exponent += step {
		for _, factor := range factors {
			mark := factor * math.Pow(10, exponent)
			if mark <= least {
				marks = marks[:0]
			}
			if marks = append(marks, mark); mark >= most && len(marks) > 1 {
				return marks
			}
		}
	}
}

// Compact writes a round number briefly, such as 0.2, 500, 20k or 1.5M.
func Compact(value float64) string { return Scaled(value, "", "k", "M", "G") }

// Scaled writes a round number in the largest of units that it reaches, each being 1,000 of the one before.
func Scaled(value float64, units ...string) string {
	for len(units) > 1 && value >= 999.5 {
		value, units = value/1000, units[1:]
	}
	return strconv.FormatFloat(value, 'g', 6, 64) + units[0]
}
