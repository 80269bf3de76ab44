package reports

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/result"
)

// writeIntervalLog writes HdrHistogram's interval log, with an interval for each
// run, tagged by its cell. A lone cell has no tag, as readers skip tagged
// intervals unless they are asked for one.
func writeIntervalLog(out *bytes.Buffer, f *result.File) error {
	type interval struct {
		*result.Run
		tag string
	}
	var intervals []interval
	cells := f.Cells()
	for _, c := range cells {
		for _, run := range c.Runs {
			intervals = append(intervals, interval{Run: run})
			if len(cells) > 1 {
				intervals[len(intervals)-1].tag = token(strings.ReplaceAll(c.Label, " ", ";"))
			}
		}
	}
	slices.SortStableFunc(intervals, func(a, b interval) int { return a.Started.Compare(b.Started) })
	base := intervals[0].Started.Unix() * 1000 // the header holds whole seconds
	log := hdrhistogram.NewHistogramLogWriter(out)
	log.SetBaseTime(base)
	err := errors.Join(log.OutputLogFormatVersion(), log.OutputStartTime(base), log.OutputBaseTime(base),
		log.OutputComment("Values are nanoseconds; Interval_Max is milliseconds."), log.OutputLegend())
	if err != nil {
		return err
	}
	clockComment(out, f)
	for _, run := range intervals {
		h, err := result.Pool([]result.Latency{run.Latency})
		if err != nil {
			return err
		}
		h.SetTag(run.tag)
		h.SetStartTimeMs(run.Started.UnixMilli())
		h.SetEndTimeMs(run.Started.UnixMilli() + int64(run.Measured*1000))
		doubtComment(out, run.Latency.Unfinished, run.P99Doubt())
		if err := log.OutputIntervalHistogram(h); err != nil {
			return err
		}
	}
	return nil
}

// writeDistributions writes HdrHistogram's percentile table in milliseconds, for
// all the repeats of each cell together.
func writeDistributions(out *bytes.Buffer, f *result.File) error {
	const ticksPerHalving = 5 // as the other implementations print
	cells := f.Cells()
	clockComment(out, f)
	for _, c := range cells {
		h, unfinished, err := pooled(c)
		if err != nil {
			return err
		}
		if len(cells) > 1 {
			fmt.Fprintf(out, "#[Cell: %s]\n", text.Printable(c.Label))
		}
		doubtComment(out, unfinished, c.Latency.P99.Doubt)
		if _, err := h.PercentilesPrint(out, ticksPerHalving, hdrhistogram.MsToNsRatio); err != nil {
			return err
		}
	}
	return nil
}

func clockComment(out *bytes.Buffer, f *result.File) {
	if f.Simulated() {
		fmt.Fprintf(out, "#[%s]\n", simulatedRemark)
	}
}

func doubtComment(out *bytes.Buffer, unfinished int64, doubt result.Doubt) {
	if doubtMark(doubt) != "" {
		fmt.Fprintf(out, "#[The next histogram's p99 is doubted: %s]\n", text.Printable(string(doubt)))
	}
	if unfinished > 0 {
		fmt.Fprintf(out, "#[%d of the next histogram's values are lower bounds]\n", unfinished)
	}
}

// pooled returns the latencies of all of a cell's counted repeats, and how many are lower bounds.
func pooled(c *result.Cell) (h *hdrhistogram.Histogram, unfinished int64, err error) {
	parts := make([]result.Latency, len(c.Counted))
	for i, run := range c.Counted {
		parts[i] = run.Latency
		unfinished += run.Latency.Unfinished
	}
	h, err = result.Pool(parts)
	return h, unfinished, err
}
