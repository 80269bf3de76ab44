package rabbitmq

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/target"
)

// maxOutages bounds a report. Later outages lengthen the last one.
const maxOutages = 1000

// faults keeps the account of what went wrong in a run.
type faults struct {
	mu         sync.Mutex
	down       int // how many publishers, subscriptions and the like are without a channel
	outages    []target.Outage
	blocks     int // how many connections are blocked
	since      time.Time
	blocked    time.Duration
	alarms     []string
	warnings   []string
	unverified string
}

// lost records that someone has been without a channel since start. Each call
// is followed by restored, unless the run ends first.
func (f *faults) lost(start time.Time, cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.down++
	outage := target.Outage{Start: start, Cause: cause.Error()}
	for len(f.outages) > 0 {
		last := f.outages[len(f.outages)-1]
		if !last.End.IsZero() && last.End.Before(outage.Start) && len(f.outages) < maxOutages {
			break
		}
		f.outages = f.outages[:len(f.outages)-1]
		if last.Start.Before(outage.Start) {
			outage.Start, outage.Cause = last.Start, last.Cause
		}
	}
	f.outages = append(f.outages, outage)
}

func (f *faults) restored(now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.down--; f.down == 0 {
		f.outages[len(f.outages)-1].End = now
	}
}

// block records that an alarm has blocked a connection, until unblock.
func (f *faults) block(now time.Time, alarm string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.blocks++; f.blocks == 1 {
		f.since = now
	}
	if alarm = text.Printable(alarm); !slices.Contains(f.alarms, alarm) {
		f.alarms = append(f.alarms, alarm)
	}
}

func (f *faults) unblock(now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.blocks--; f.blocks == 0 {
		f.blocked += now.Sub(f.since)
	}
}

func (f *faults) warn(warning string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Contains(f.warnings, warning) {
		f.warnings = append(f.warnings, warning)
	}
}

// doubt records a reason why the audit cannot be whole. The first is kept.
func (f *faults) doubt(reason string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unverified = cmp.Or(f.unverified, reason)
}

// ongoing reports whether an outage or an alarm is holding messages up.
func (f *faults) ongoing() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.down > 0 || f.blocks > 0
}

// report sums up a run whose connections have all been closed.
func (f *faults) report() target.Report {
	f.mu.Lock()
	defer f.mu.Unlock()
	report := target.Report{
		Outages: slices.Clone(f.outages), Blocked: f.blocked,
		Warnings: slices.Clone(f.warnings), Unverified: f.unverified,
	}
	if len(f.alarms) > 0 {
		report.Warnings = append(report.Warnings, fmt.Sprintf("a resource alarm on the broker (%s) blocked publishers for %.1f s",
			strings.Join(f.alarms, ", "), f.blocked.Seconds()))
	}
	return report
}
