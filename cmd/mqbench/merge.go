package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/mqbench/mqbench/internal/input"
	"github.com/mqbench/mqbench/workloads/result"
)

var mergeCommand = command{
	name:     "merge",
	operands: "RESULT.json...",
	summary:  "Add up the results of the instances of one job, or of publish and consume",
	details: "Give the file of every --instance I/N, in any order. Histograms and counts are added exactly.\n" +
		"The files of publish and consume give one audit and one latency.\n" +
		"The exit status is 1 if the sum holds an audit fault or misses its thresholds, and 3 if an\n" +
		"instance ended early.",
	examples: []string{"mqbench merge part-*.json -o total.json -o total.html", "mqbench merge sent.json taken.json"},
	declare: func(flags *pflag.FlagSet) action {
		out := outputFlags(flags)
		return func(_ context.Context, std streams, operands []string) error {
			if len(operands) == 0 {
				return errors.New("give the result file of each instance")
			}
			files, err := readResults(std, operands)
			if err != nil {
				return err
			}
			for i, f := range files {
				if f.Instance == nil && !f.IsLive() {
					return fmt.Errorf("%s: is not from a run with --instance, or from publish or consume", input.Name(operands[i]))
				}
			}
			merged, err := result.Merge(files)
			if err != nil {
				return err
			}
			return out.present(std, merged)
		}
	},
}

// readResults reads files side by side, and reports the error of the first that has one.
func readResults(std streams, paths []string) ([]*result.File, error) {
	if first := slices.Index(paths, input.Stdin); first >= 0 && slices.Contains(paths[first+1:], input.Stdin) {
		return nil, errors.New("only one file can come from stdin")
	}
	files, errs := make([]*result.File, len(paths)), make([]error, len(paths))
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i, path := range paths {
		readers.Go(func() error {
			files[i], errs[i] = result.Read(path, std.in)
			return errs[i]
		})
	}
	if readers.Wait() != nil {
		return nil, cmp.Or(errs...)
	}
	return files, nil
}
