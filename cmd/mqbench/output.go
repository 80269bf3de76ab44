package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/internal/output"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/reports"
	"github.com/mqbench/mqbench/workloads/result"
)

// A formatFlag is a command's --format, and the names that it takes.
type formatFlag struct {
	name    string
	choices []string
}

// declareFormat adds --format. The first choice is the default.
func declareFormat(flags *pflag.FlagSet, choices []string) *formatFlag {
	f := &formatFlag{choices: choices}
	flags.StringVar(&f.name, "format", choices[0], "`NAME` of the format for stdout: "+strings.Join(choices, ", "))
	return f
}

func (f *formatFlag) check() error {
	if slices.Contains(f.choices, f.name) {
		return nil
	}
	return fmt.Errorf("--format %q is not one of %s%s", f.name, strings.Join(f.choices, ", "), text.Suggestion(f.name, f.choices))
}

// outputs are where a command's result goes: stdout, and any number of files.
type outputs struct {
	format *formatFlag
	paths  []string
	flags  *pflag.FlagSet // whose operands are input files
}

func outputFlags(flags *pflag.FlagSet) *outputs {
	o, formats := &outputs{flags: flags}, reports.Formats()
	o.format = declareFormat(flags, formatNames(formats))
	flags.StringArrayVarP(&o.paths, "output", "o", nil, "also write `FILE`; repeatable; by extension: "+extensions(formats))
	return o
}

func formatNames(formats []reports.Format) (names []string) {
	for _, f := range formats {
		names = append(names, f.Name)
	}
	return names
}

func extensions(formats []reports.Format) string {
	var usual []string
	for _, f := range formats {
		usual = append(usual, f.Extensions[0])
	}
	return strings.Join(usual, " ")
}

// formatOf returns the name of the format that path's extension chooses, or "".
func formatOf(path string, formats []reports.Format) string {
	for _, f := range formats {
		if slices.Contains(f.Extensions, strings.ToLower(filepath.Ext(path))) {
			return f.Name
		}
	}
	return ""
}

// check refuses, before any time is spent, what write could not do, and an output
// that would replace an operand or one of the further inputs. It changes nothing.
func (o *outputs) check(inputs ...string) error { return o.checkAmong(reports.Formats(), inputs) }

// checkMatch is check for writeMatch.
func (o *outputs) checkMatch(inputs ...string) error {
	return o.checkAmong(slices.DeleteFunc(reports.Formats(), func(f reports.Format) bool { return !f.HoldsMatch() }), inputs)
}

func (o *outputs) checkAmong(formats []reports.Format, inputs []string) error {
	o.format.choices = formatNames(formats)
	if err := o.format.check(); err != nil {
		return err
	}
	named := map[string]string{}
	for _, path := range o.paths {
		if formatOf(path, formats) == "" {
			return fmt.Errorf("-o %s: the extension must be one of %s", path, extensions(formats))
		}
		file, err := output.Check(path)
		if err != nil {
			return err
		}
		if earlier, ok := named[file]; ok {
			return fmt.Errorf("-o %s and -o %s name the same file", earlier, path)
		}
		named[file] = path
		for _, input := range slices.Concat(o.flags.Args(), inputs) {
			if sameFile(path, input) {
				return fmt.Errorf("-o %s would replace the input file %s", path, input)
			}
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// write writes f to every file and to stdout, even if one of them fails. Warnings
// and findings go to stderr unless stdout shows them as text.
func (o *outputs) write(std streams, f *result.File) error {
	err := o.each(std, func(w io.Writer, format string) error { return reports.Write(w, format, f) })
	if o.format.name != "text" {
		for _, alert := range reports.Alerts(f) {
			fmt.Fprintln(std.err, text.Printable(alert))
		}
	}
	return err
}

func (o *outputs) writeMatch(std streams, f *result.MatchFile) error {
	return o.each(std, func(w io.Writer, format string) error { return reports.WriteMatch(w, format, f) })
}

func (o *outputs) each(std streams, write func(w io.Writer, format string) error) error {
	var failures []string
	// The files come first, as a reader of stdout can keep the process waiting.
	for _, path := range o.paths {
		var content bytes.Buffer
		if err := write(&content, formatOf(path, reports.Formats())); err != nil {
			failures = append(failures, fmt.Sprintf("cannot write %s: %v", path, err))
		} else if err := output.Write(path, content.Bytes()); err != nil {
			failures = append(failures, err.Error())
		}
	}
	if err := write(std.out, o.format.name); err != nil {
		failures = append(failures, fmt.Sprintf("cannot write the report: %v", err))
	}
	if failures == nil {
		return nil
	}
	return unfinished(errors.New(strings.Join(failures, "; ")))
}
