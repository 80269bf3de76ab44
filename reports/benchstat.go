package reports

import (
	"bytes"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// writeBenchmarks writes Go's benchmark format, with a line for each run. That
// format has no way to mark a figure, so a lower bound or a doubted one gets a unit of
// its own, and a run that ended early becomes a comment.
func writeBenchmarks(out *bytes.Buffer, f *result.File) error {
	benchmarkHeader(out, f.Environment)
	if f.Simulated() {
		out.WriteString("clock: virtual\n# " + simulatedRemark + "\n")
	}
	out.WriteString("Unit delivered/s better=higher\nUnit published/s better=higher\nUnit fairness better=higher\n")
	for i := range f.Runs {
		r := &f.Runs[i]
		name := benchmarkName("Run", r.Params, f.Swept)
		if r.Incomplete != "" {
			fmt.Fprintf(out, "# %s ended early\n", name)
			continue
		}
		delivered := "delivered/s"
		if r.DeliverRateDoubt() != "" {
			delivered = "delivered-doubted/s"
		}
		fmt.Fprintf(out, "%s %d %s %s %s published/s", name, max(r.Latency.Count, 1), units.Decimal(r.DeliverRate), delivered,
			units.Decimal(r.PublishRate))
		if l := r.Latency; l.Count > 0 {
			for i, value := range []time.Duration{l.P50, l.P99, l.P999} {
				unit := []string{"p50", "p99", "p999"}[i]
				if l.IsLowerBound(value) {
					unit += "-at-least"
				} else if i > 0 && r.P99Doubt() != "" {
					unit += "-doubted"
				}
				fmt.Fprintf(out, " %d %s-ns", value, unit)
			}
		}
		fmt.Fprintf(out, " %s fairness\n", units.Decimal(r.Fairness.Busy))
	}
	return nil
}

func writeMatchBenchmarks(out *bytes.Buffer, f *result.MatchFile) error {
	benchmarkHeader(out, f.Environment)
	for _, r := range f.Runs {
		fmt.Fprintf(out, "%s %d %s ns/op %s allocs/op %s B/binding %s ns/bind %s ns/unbind\n",
			benchmarkName("Match", r.Params, f.Swept), max(r.Keys, 1), units.Decimal(r.NsPerMatch), units.Decimal(r.AllocsPerMatch),
			units.Decimal(r.BytesPerBinding), units.Decimal(r.NsPerBind), units.Decimal(r.NsPerUnbind))
	}
	return nil
}

func benchmarkHeader(out *bytes.Buffer, e result.Environment) {
	fmt.Fprintf(out, "goos: %s\ngoarch: %s\npkg: mqbench\ncpu: %s\n", text.Printable(e.OS), text.Printable(e.Arch), text.Printable(e.CPU))
}

// benchmarkName gives each swept setting a part, which benchstat can filter and pivot on.
func benchmarkName(kind string, params result.Params, swept []string) string {
	name := "Benchmark" + kind
	for _, setting := range swept {
		if value := params[setting].Text; value != "" {
			name += "/" + token(setting) + "=" + token(value)
		}
	}
	return name
}

// token makes s one part of a benchmark's name or a histogram's tag.
func token(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '/' || r == ',' {
			return '_'
		}
		return r
	}, text.Printable(s))
}
