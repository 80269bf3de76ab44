package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports"
	"github.com/mqbench/mqbench/reports/regression"
)

var compareCommand = command{
	name:     "compare",
	operands: "OLD.json NEW.json",
	summary:  "Test a result for a regression in delivery rate or p99",
	details: "Run both sides with --repeat 6 or more. The exit status is 0 if no regression is found, 1 for a\n" +
		"significant one beyond the tolerance or an audit fault in NEW, and 2 if the files cannot tell.",
	examples: []string{
		"mqbench compare old.json new.json",
		"mqbench compare old.json new.json --tolerance 5% --format markdown",
	},
	declare: func(flags *pflag.FlagSet) action {
		format := declareFormat(flags, reports.ComparisonFormats())
		percent := flags.String("tolerance", units.Percent(regression.DefaultTolerance), "`PERCENT` by which a figure may worsen")
		return func(_ context.Context, std streams, operands []string) error {
			if len(operands) != 2 {
				return errors.New("give two result files: the old one, then the new one")
			}
			if err := format.check(); err != nil {
				return err
			}
			tolerance, err := parseTolerance(*percent)
			if err != nil {
				return err
			}
			files, err := readResults(std, operands)
			if err != nil {
				return err
			}
			c := regression.Compare(files[0], files[1], tolerance)
			switch err := reports.WriteComparison(std.out, format.name, c); {
			case err != nil:
				return unfinished(fmt.Errorf("cannot write the report: %w", err))
			case len(c.Failures) > 0:
				return errFinding
			case len(c.Obstacles) > 0:
				return errors.New("cannot tell: " + c.Obstacles[0])
			}
			return nil
		}
	},
}

// parseTolerance reads "5%" or "5" as 0.05.
func parseTolerance(s string) (float64, error) {
	digits, marked := strings.CutSuffix(s, "%")
	percent, err := strconv.ParseFloat(digits, 64)
	if valid := err == nil && percent >= 0 && percent < 100; !valid {
		return 0, fmt.Errorf("--tolerance %q is not a percentage from 0 to under 100, such as 5%%", s)
	}
	if !marked && percent > 0 && percent < 1 {
		return 0, fmt.Errorf("--tolerance %s could be a fraction or a percentage; write %.4g%% or %s%%", s, 100*percent, s)
	}
	return percent / 100, nil
}
