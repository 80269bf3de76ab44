package capture

import (
	"maps"
	"math"
	"slices"

	"github.com/mqbench/mqbench/topology/traffic"
)

// maxUnknowns bounds the rates that are solved for together, which takes cubic time.
const maxUnknowns = 500

// solve returns the flows through exchanges that share queues, if just one set of rates fits all that was counted.
func (f *flowFinder) solve(exchanges []string) []Flow {
	var lines []traffic.Line
	for _, exchange := range exchanges {
		if !f.fanouts[exchange].Complete {
			return nil
		}
		lines = append(lines, f.possible(exchange)...)
	}
	if !slices.ContainsFunc(lines, func(line traffic.Line) bool { return len(line.Queues) > 1 }) {
		return nil // there is no fan-out to keep
	}
	queues := map[string]bool{}
	for _, line := range lines {
		for _, queue := range line.Queues {
			queues[queue] = true
		}
	}
	// The exchanges' counts of copies tell whether the queues got messages by any other way.
	if flows := f.fit(f.withoutMisses(lines, exchanges), exchanges, queues); flows != nil {
		return flows
	}
	for _, queue := range slices.Sorted(maps.Keys(queues)) {
		lines = append(lines, direct(queue))
	}
	return f.fit(lines, exchanges, queues)
}

// withoutMisses leaves out the lines that miss a queue which got every message of a lone exchange.
func (f *flowFinder) withoutMisses(lines []traffic.Line, exchanges []string) []traffic.Line {
	if len(exchanges) > 1 {
		return lines
	}
	x, full := f.exchanges[exchanges[0]], map[string]bool{}
	countFull := func(line traffic.Line) (count int) {
		for _, queue := range line.Queues {
			if f.published(queue) > 0.998*x.rate(x.in) {
				full[queue], count = true, count+1
			}
		}
		return count
	}
	for _, line := range lines {
		countFull(line)
	}
	return slices.DeleteFunc(slices.Clone(lines), func(line traffic.Line) bool { return countFull(line) < len(full) })
}

// An equation says that rates, each times its factor, add up to a measured one.
type equation struct {
	factors map[int]float64 // by the rate's index
	sum     float64
	slack   float64 // how far a solution may miss sum
}

// fit returns the lines as flows, if their rates follow from the counts of the queues and the exchanges.
func (f *flowFinder) fit(lines []traffic.Line, exchanges []string, queues map[string]bool) (flows []Flow) {
	if len(lines) > maxUnknowns {
		return nil
	}
	var equations []equation
	add := func(sum, slack float64) map[int]float64 {
		equations = append(equations, equation{map[int]float64{}, sum, slack})
		return equations[len(equations)-1].factors
	}
	into, in, out := map[string]map[int]float64{}, map[string]map[int]float64{}, map[string]map[int]float64{}
	for _, queue := range slices.Sorted(maps.Keys(queues)) {
		t := f.queues[queue]
		into[queue] = add(t.rate(t.published), t.rate(0.02*t.published+1))
	}
	for _, exchange := range exchanges {
		// An exchange is read a moment after the queues, so its counters may be a sample ahead of theirs.
		x := f.exchanges[exchange]
		lag := 0.02 + x.rate(interval.Seconds())
		in[exchange], out[exchange] = add(x.rate(x.in), x.rate(lag*x.in+1)), add(x.rate(x.out), x.rate(lag*x.out+1))
	}
	for i, line := range lines {
		for _, queue := range line.Queues {
			into[queue][i] = 1
		}
		if exchange := line.Message.Exchange; exchange != "" {
			in[exchange][i], out[exchange][i] = 1, float64(len(line.Queues))
		}
	}
	rates := leastSquares(equations, len(lines))
	for i, rate := range rates {
		least := math.Inf(1)
		for _, queue := range lines[i].Queues {
			least = min(least, f.published(queue))
		}
		if rate < 0.005*least {
			rates[i] = 0
			continue
		}
		flows = append(flows, newFlow(lines[i], Figure{Value: rate, Mark: solvedRate}, madeUpKey))
	}
	if rates == nil || slices.ContainsFunc(equations, func(e equation) bool { return !e.holds(rates) }) {
		return nil
	}
	return flows
}

func (e equation) holds(rates []float64) bool {
	rest := e.sum
	for i, factor := range e.factors {
		rest -= factor * rates[i]
	}
	return math.Abs(rest) <= e.slack
}

// leastSquares returns the n values that fit the equations best, or nil if several fit equally well.
func leastSquares(equations []equation, n int) []float64 {
	rows, scale := make([][]float64, n), make([]float64, n) // the normal equations, with their sums in the last column
	for i := range rows {
		rows[i] = make([]float64, n+1)
	}
	for _, e := range equations {
		for i, a := range e.factors {
			weighted := a / (e.slack * e.slack)
			for j, b := range e.factors {
				rows[i][j] += weighted * b
			}
			rows[i][n] += weighted * e.sum
			scale[i] += weighted * a
		}
	}
	for i, pivot := range rows {
		if pivot[i] <= 1e-11*scale[i] {
			return nil
		}
		for k, row := range rows {
			if factor := row[i] / pivot[i]; k != i && factor != 0 {
				for j := i; j <= n; j++ {
					row[j] -= factor * pivot[j]
				}
			}
		}
	}
	values := make([]float64, n)
	for i, row := range rows {
		values[i] = row[n] / row[i]
	}
	return values
}
