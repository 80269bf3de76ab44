package result

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
)

// maxStartSkew is the part of a window by which instances may start apart without a warning.
const maxStartSkew = 0.05

// Merge adds up the files of every instance of one job, given in any order.
// Histograms and counts are added exactly, and percentiles are read from the sum.
func Merge(files []*File) (*File, error) {
	if slices.ContainsFunc(files, (*File).IsLive) {
		return mergeLive(files)
	}
	files, err := inOrder(files)
	if err != nil {
		return nil, err
	}
	first := files[0]
	for _, f := range files[1:] {
		if err := mismatch(first, f); err != nil {
			return nil, fmt.Errorf("instances 1 and %d ran different jobs: %w", f.Instance.Index, err)
		}
	}
	merged := *first
	merged.Instance, merged.Merged, merged.Runs = nil, len(files), make([]Run, len(first.Runs))
	if i := slices.IndexFunc(files, func(f *File) bool { return f.Incomplete != "" }); i >= 0 {
		merged.Incomplete = fmt.Sprintf("instance %d: %s", i+1, files[i].Incomplete)
	}
	other := slices.IndexFunc(files, func(f *File) bool { return f.Environment != first.Environment })
	for i := range merged.Runs {
		parts := make([]*Run, len(files))
		for j, f := range files {
			parts[j] = &f.Runs[i]
		}
		run := &merged.Runs[i]
		if *run, err = mergeRuns(parts); err != nil {
			return nil, fmt.Errorf("run %d: %w", i+1, err)
		}
		if other > 0 {
			run.Notes = append(run.Notes, fmt.Sprintf("The environment shown is that of instance 1. Instance %d's differs.", other+1))
		}
	}
	return &merged, nil
}

// inOrder sorts a complete set of instances by index.
func inOrder(files []*File) ([]*File, error) {
	if len(files) == 0 {
		return nil, errors.New("there are no files to merge")
	}
	for i, f := range files {
		switch {
		case f.Instance == nil:
			return nil, fmt.Errorf("file %d of %d is not from a run with --instance", i+1, len(files))
		case f.Instance.Count != files[0].Instance.Count:
			return nil, fmt.Errorf("instances %s and %s are from different jobs", files[0].Instance, f.Instance)
		}
	}
	files = slices.SortedFunc(slices.Values(files), func(a, b *File) int { return cmp.Compare(a.Instance.Index, b.Instance.Index) })
	count, missing := files[0].Instance.Count, len(files)+1
	for i, f := range files {
		if i > 0 && f.Instance.Index == files[i-1].Instance.Index {
			return nil, fmt.Errorf("instance %s is given twice", f.Instance)
		}
		if f.Instance.Index != i+1 {
			missing = min(missing, i+1)
		}
	}
	switch absent := count - len(files); {
	case absent > 1:
		return nil, fmt.Errorf("instance %s is missing, and %d more", Instance{missing, count}, absent-1)
	case absent == 1:
		return nil, fmt.Errorf("instance %s is missing", Instance{missing, count})
	}
	return files, nil
}

// String writes the instance as the command line does.
func (i Instance) String() string { return fmt.Sprintf("%d/%d", i.Index, i.Count) }

func mismatch(a, b *File) error {
	switch {
	case a.IsSearch() || b.IsSearch():
		return errors.New("one is a search, and searches cannot be added up")
	case a.Simulated() != b.Simulated():
		return errors.New("one was simulated and the other measured")
	case len(a.Runs) != len(b.Runs):
		return fmt.Errorf("they hold %d and %d runs", len(a.Runs), len(b.Runs))
	case a.Thresholds != b.Thresholds:
		return errors.New("their thresholds differ")
	case a.Environment.Embedded() != b.Environment.Embedded():
		return fmt.Errorf("their brokers are %q and %q", a.Environment.Broker, b.Environment.Broker)
	}
	for i := range a.Runs {
		x, y := a.Runs[i].Params, b.Runs[i].Params
		if names := x.Differing(y); len(names) > 0 {
			return fmt.Errorf("%s is %s and %s", names[0], cmp.Or(x[names[0]].Text, "unset"), cmp.Or(y[names[0]].Text, "unset"))
		}
	}
	return nil
}

// mergeRuns adds up one run of each instance, in order of index.
func mergeRuns(parts []*Run) (Run, error) {
	first := parts[0]
	sum := Run{
		Params: first.Params, Started: first.Started, Clock: first.Clock, Lateness: first.Lateness, MatcherUnused: first.MatcherUnused,
		Forms: first.Forms, Assumed: first.Assumed, Consumers: []Consumer{},
	}
	lastStart := first.Started
	var audits []Audit
	var latencies, dones, confirms []Latency
	for i, r := range parts {
		if r.Started.Before(sum.Started) {
			sum.Started = r.Started
		}
		if r.Started.After(lastStart) {
			lastStart = r.Started
		}
		if r.Incomplete != "" && sum.Incomplete == "" {
			sum.Incomplete = fmt.Sprintf("instance %d: %s", i+1, r.Incomplete)
		}
		sum.Measured, sum.Blocked = max(sum.Measured, r.Measured), max(sum.Blocked, r.Blocked)
		sum.PublishRate += r.PublishRate
		sum.DeliverRate += r.DeliverRate
		sum.PredictedRate += r.PredictedRate
		sum.Churned += r.Churned
		sum.Generator.CPU += r.Generator.CPU
		sum.Generator.Cores += r.Generator.Cores
		sum.Load = addLoads(sum.Load, r.Load)
		sum.RateDoubt = moreSevere(sum.RateDoubt, r.RateDoubt)
		sum.addParts(r, i+1)
		for _, outage := range r.Outages {
			outage.Cause = fmt.Sprintf("instance %d: %s", i+1, outage.Cause)
			sum.Outages = append(sum.Outages, outage)
		}
		audits, latencies, dones = append(audits, r.Audit), append(latencies, r.Latency), append(dones, r.Done)
		if r.Confirm != nil {
			confirms = append(confirms, *r.Confirm)
		}
	}
	sum.Audit, sum.Fairness = SumAudits(audits), NewFairness(sum.Consumers)
	sum.Series, sum.Stalls = addSeries(parts), joinStalls(parts, sum.Started)
	sum.Throughput = spread(sum.Series)
	sum.Notes = attribute(parts, func(r *Run) []string { return r.Notes })
	sum.Warnings = attribute(parts, func(r *Run) []string { return r.Warnings })
	if skew := lastStart.Sub(sum.Started); skew.Seconds() > maxStartSkew*sum.Measured && !sum.Simulated() {
		sum.Warnings = append(sum.Warnings, fmt.Sprintf(
			"The instances started up to %s apart in a window of %s, so the summed rates overstate what the broker carried at once. "+
				"Give them one --start-at.",
			units.Duration(skew), units.Seconds(sum.Measured)))
	}
	var err error
	if sum.Latency, err = addLatencies(latencies); err == nil && confirms != nil {
		sum.Confirm = new(Latency)
		*sum.Confirm, err = addLatencies(confirms)
	}
	if sum.Done = highest(dones...); err == nil && first.Done.Histogram != "" {
		sum.Done, err = addLatencies(dones)
	}
	return sum, err
}

func addLoads(a, b *Load) *Load {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return &Load{
		Offered:       a.Offered + b.Offered,
		Overloaded:    a.Overloaded || b.Overloaded,
		Limit:         cmp.Or(a.Limit, b.Limit),
		BacklogGrowth: a.BacklogGrowth + b.BacklogGrowth,
	}
}

func addLatencies(parts []Latency) (Latency, error) {
	h, err := Pool(parts)
	if err != nil {
		return Latency{}, err
	}
	bound := highest(parts...)
	sum := NewLatency(h, bound.Unfinished, bound.UnfinishedFrom)
	sum.P99Low, sum.P99High, sum.Doubt, sum.Needs = bound.P99Low, bound.P99High, bound.Doubt, bound.Needs
	sum.Histogram, err = Encode(h)
	return sum, err
}

// attribute lists each distinct remark once, with its instances unless all made it.
func attribute(parts []*Run, remarks func(*Run) []string) []string {
	list := []string{}
	makers := map[string][]string{}
	for i, r := range parts {
		for _, remark := range remarks(r) {
			if makers[remark] == nil {
				list = append(list, remark)
			}
			makers[remark] = append(makers[remark], strconv.Itoa(i+1))
		}
	}
	for i, remark := range list {
		if by := slices.Compact(makers[remark]); len(by) < len(parts) {
			list[i] = "Instance " + strings.Join(by, ", ") + ": " + remark
		}
	}
	return list
}
