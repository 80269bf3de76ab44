package main

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/workloads/result"
)

var reportCommand = command{
	name:     "report",
	operands: "RESULT.json",
	summary:  "Show a saved result again, in any format",
	details: "The file comes from -o FILE.json or --format json; - reads it from stdin.\n" +
		"The exit status is 1 if the result holds an audit fault or misses its thresholds or is a search\n" +
		"that found nothing, and otherwise 3 if it was cut short.",
	examples: []string{
		"mqbench report result.json",
		"mqbench report result.json -o report.html -o result.csv",
	},
	declare: func(flags *pflag.FlagSet) action {
		out := outputFlags(flags)
		return func(_ context.Context, std streams, operands []string) error {
			if len(operands) != 1 {
				return errors.New("give one result file, or - for stdin")
			}
			saved, err := result.Open(operands[0], std.in)
			if err != nil {
				return err
			}
			if saved.Match == nil {
				return out.present(std, saved.Runs)
			}
			if err := out.checkMatch(); err != nil {
				return err
			}
			return out.writeMatch(std, saved.Match)
		}
	},
}

// present checks the outputs, writes a result that is already at hand, and returns its status.
func (o *outputs) present(std streams, f *result.File) error {
	if err := o.check(); err != nil {
		return err
	}
	if err := o.write(std, f); err != nil {
		return err
	}
	return statusOf(f)
}

// statusOf returns the error that gives a result's exit status, or nil if it passes.
func statusOf(f *result.File) error {
	if len(f.Findings()) > 0 || f.Answer != nil && !f.Answer.Found() {
		return errFinding
	}
	if reason := f.EndedEarly(); reason != "" {
		return unfinished(errors.New("the measurement ended early: " + reason))
	}
	for i := range f.Runs {
		if reason := f.Runs[i].Audit.Unverified; reason != "" && reason != result.OneSided {
			return unfinished(errors.New("the audit is incomplete: " + reason))
		}
	}
	return nil
}
