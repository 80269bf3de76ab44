package result

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// mergeLive joins the files of any number of publish and consume processes, which need not have run at the same time.
func mergeLive(files []*File) (*File, error) {
	sides, ids := map[Side][]*Run{}, map[string]int{}
	merged := &File{Format: Format, Environment: files[0].Environment, Command: []string{"mqbench", "merge"}, Merged: len(files)}
	var parts []*Run
	for i, f := range files {
		if len(f.Runs) != 1 || f.Runs[0].Live == nil || f.Runs[0].Live.Sent == nil && f.Runs[0].Live.Taken == nil {
			return nil, fmt.Errorf("file %d of %d is not straight from publish or consume, as the others must be", i+1, len(files))
		}
		r := &f.Runs[0]
		if first, twice := ids[r.Live.ID]; twice {
			return nil, fmt.Errorf("files %d and %d are from the same process", first+1, i+1)
		}
		if r.Live.Replies != files[0].Runs[0].Live.Replies {
			return nil, errors.New("the file of publish --reply has its own audit and latency, and merges only with others like it")
		}
		side := Consuming
		if r.Live.Sent != nil {
			side = Publishing
		}
		ids[r.Live.ID], sides[side], parts = i, append(sides[side], r), append(parts, r)
		merged.Thresholds = cmp.Or(merged.Thresholds, f.Thresholds)
	}
	publishers, consumers := sides[Publishing], sides[Consuming]
	receivers := consumers
	if consumers == nil {
		receivers = publishers
	}
	sum, err := mergeRuns(receivers)
	if err != nil {
		return nil, err
	}
	sum.Live = &Live{Side: receivers[0].Live.Side, Replies: receivers[0].Live.Replies}
	if publishers != nil && consumers != nil {
		sent, err := mergeRuns(publishers)
		if err != nil {
			return nil, err
		}
		sum.Live.Side, sum.Load, sum.Confirm, sum.Flows, sum.Steps = BothSides, sent.Load, sent.Confirm, sent.Flows, nil
		sum.Blocked, sum.Generator, sum.Forms = sent.Blocked, Generator{}, slices.Concat(sent.Forms, sum.Forms)
	}
	sum.align(parts)
	sum.PublishRate = rateOver(publishers, func(r *Run) float64 { return r.PublishRate })
	sum.DeliverRate = rateOver(receivers, func(r *Run) float64 { return r.DeliverRate })
	if sum.Load != nil {
		sum.Load = addLoads(sum.Load, &Load{}) // a copy
		sum.Load.Offered = rateOver(publishers, func(r *Run) float64 { return cmp.Or(r.Load, &Load{Offered: r.PublishRate}).Offered })
	}
	sum.gather(parts)
	if len(receivers) == 1 {
		sum.Queues, sum.Services, sum.Consumers = slices.Clone(receivers[0].Queues), receivers[0].Services, receivers[0].Consumers
	}
	if sum.Live.Side == BothSides && !slices.ContainsFunc(publishers, func(r *Run) bool { return !r.Live.Sent.Ordered }) {
		for _, r := range consumers {
			if warning := lagWarning(r.Live, sum.Confirm); warning != "" {
				sum.Warnings = append(sum.Warnings, warning)
			}
		}
	}
	if consumers != nil {
		sum.reconcile(publishers, consumers)
	}
	merged.Runs = []Run{sum}
	return merged, nil
}

// spanOf returns when the first of some windows began, and how many seconds later the last ended.
func spanOf(parts []*Run) (start time.Time, length float64) {
	if measured := slices.DeleteFunc(slices.Clone(parts), func(r *Run) bool { return r.Measured == 0 }); len(measured) > 0 {
		parts = measured
	}
	start = slices.MinFunc(parts, func(a, b *Run) int { return a.Started.Compare(b.Started) }).Started
	for _, r := range parts {
		length = max(length, r.Started.Sub(start).Seconds()+r.Measured)
	}
	return start, length
}

// rateOver returns the rate of some processes together, from the first's start to the last's end.
func rateOver(parts []*Run, rate func(*Run) float64) (sum float64) {
	if parts == nil {
		return 0
	}
	_, length := spanOf(parts)
	for i := 0; i < len(parts) && length > 0; i++ {
		sum += rate(parts[i]) * parts[i].Measured / length
	}
	return sum
}

// align puts what the parts saw on one axis of time.
func (sum *Run) align(parts []*Run) {
	sum.Started, sum.Measured = spanOf(parts)
	sum.Series, sum.Outages, sum.Stalls = make([]Point, int(min(10*sum.Measured, MaxPoints))), nil, joinStalls(parts, sum.Started)
	for i := range sum.Series {
		sum.Series[i].Time = sum.Measured * float64(i+1) / float64(len(sum.Series))
	}
	var outages []Outage
	for _, r := range parts {
		lead := r.Started.Sub(sum.Started).Seconds()
		series := append([]Point{{}}, r.Series...)
		for i := range series {
			if series[i].Time += lead; sum.Live.Side == BothSides && r.Live.Sent != nil {
				series[i].Depth = 0 // the consumers have it
			}
		}
		overlay(sum.Series, series)
		for _, o := range r.Outages {
			o.Start += lead
			outages = append(outages, o)
		}
	}
	sum.Throughput = Throughput{}
	slices.SortFunc(outages, func(a, b Outage) int { return cmp.Compare(a.Start, b.Start) })
	for _, o := range outages {
		if last := len(sum.Outages) - 1; last >= 0 && o.Start <= sum.Outages[last].Start+sum.Outages[last].Duration {
			same := &sum.Outages[last]
			same.Duration, same.Recovered = max(same.Duration, o.Start+o.Duration-same.Start), same.Recovered && o.Recovered
		} else {
			sum.Outages = append(sum.Outages, o)
		}
	}
}

// gather adds up the parts' counts and remarks, and keeps the settings on which they agree.
func (sum *Run) gather(parts []*Run) {
	var audits []Audit
	var unverified string
	differing := map[string]bool{}
	sum.Params, sum.Notes, sum.Warnings, sum.Incomplete = Params{}, nil, []string{}, ""
	for i, r := range parts {
		name := fmt.Sprintf("%s (file %d): ", r.Live.Side, i+1)
		for setting, value := range r.Params {
			other, has := sum.Params[setting]
			differing[setting], sum.Params[setting] = differing[setting] || has && other != value, value
		}
		for _, note := range r.Notes {
			sum.Notes = append(sum.Notes, name+note)
		}
		for _, warning := range r.Warnings {
			if warning != r.Live.ClockWarning() {
				sum.Warnings = append(sum.Warnings, name+warning)
			}
		}
		if r.Incomplete != "" {
			sum.Incomplete = cmp.Or(sum.Incomplete, name+r.Incomplete)
		}
		if audits = append(audits, r.Audit); r.Audit.Unverified != "" && r.Audit.Unverified != OneSided {
			unverified = cmp.Or(unverified, name+r.Audit.Unverified)
		}
		sum.Live.Others += r.Live.Others
		sum.Live.Early, sum.Live.EarlyBy = sum.Live.Early+r.Live.Early, max(sum.Live.EarlyBy, r.Live.EarlyBy)
	}
	maps.DeleteFunc(sum.Params, func(setting string, _ Value) bool { return differing[setting] })
	sum.Params["side"], sum.Audit = Value{Text: string(sum.Live.Side)}, SumAudits(audits)
	if unverified != "" || sum.Live.Side == BothSides {
		sum.Audit.Unverified = unverified
	}
	if sum.Live.Early > 0 {
		sum.Warnings = append(sum.Warnings, sum.Live.ClockWarning())
	}
}
