package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/internal/secret"
	"github.com/mqbench/mqbench/reports"
	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/rabbitmq"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

const metricsFlag = "metrics-addr"

// A measurement is what the commands that run load share: their flags, and the way from those to a report.
type measurement struct {
	*settingFlags
	outputs     *outputs
	metricsAddr string
}

func measurementFlags(flags *pflag.FlagSet, matrix bool, wanted func(*scenario.Setting) bool) *measurement {
	m := &measurement{settingFlags: declareSettings(flags, matrix, wanted), outputs: outputFlags(flags)}
	flags.StringVar(&m.metricsAddr, metricsFlag, "", "serve live Prometheus metrics at `[HOST:]PORT`; loopback unless a host is given")
	return m
}

// measure checks all that can be checked first, runs a job, and writes what it
// measured, even if it failed. cells stands for the scenarios that the job will run.
func (m *measurement) measure(ctx context.Context, std streams, cells scenario.Matrix, status statusLine,
	job func(*workloads.Runner) (*result.File, error)) error {
	runner := &workloads.Runner{Stdin: std.in, Password: os.Getenv(secret.Variable)}
	runner.Warn = func(warning string) { fmt.Fprintln(std.err, "Warning:", warning) }
	if err := m.outputs.check(m.values.Files()...); err != nil {
		return err
	}
	if err := untilInterrupted(ctx, func() error { return runner.Check(cells) }); err != nil {
		return err
	}
	var metrics *reports.Metrics
	if m.metricsAddr != "" {
		metrics = reports.NewMetrics()
		stop, err := serveMetrics(m.metricsAddr, metrics, std.err)
		if err != nil {
			return err
		}
		defer stop() //nolint:errcheck // the result does not depend on it
	}
	runner.Progress = func(p workloads.Progress) {
		status.showRun(p)
		if metrics != nil {
			metrics.Simulated.Store(p.Simulated)
			metrics.Observe(p.Params, p.Point, p.Published, p.Delivered, p.Queues...)
		}
	}
	if !cells.Cells[0].Embedded() {
		defer rabbitmq.Tune()()
	}

	file, err := job(runner)
	status.clear()
	if len(file.Runs) == 0 {
		return unfinished(err)
	}
	file.Command, file.Incomplete = m.commandLine(), result.Reason(err)
	if err := errors.Join(unfinished(err), m.outputs.write(std, file)); err != nil {
		return err
	}
	return statusOf(file)
}
