// Package reports shows a result to people and to other programs.
//
// [Write] renders a result file in any of the [Formats], [WriteMatch] renders
// matcher timings, and [WriteComparison] a test for regressions. Output
// depends on the file alone, so a saved result reads as it did when it was run.
// While a run lasts, [Progress] and [Metrics] describe it.
//
// Text, Markdown and HTML are three renderings of the same sections, and the
// verdict in them comes from the subpackage verdict.
package reports

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/result"
)

// A Format is one way to write a result.
type Format struct {
	Name string
	// Extensions are the endings of file names that choose it.
	Extensions []string

	write func(*bytes.Buffer, *result.File) error
	match func(*bytes.Buffer, *result.MatchFile) error // nil if it cannot hold matcher timings
}

// Formats returns every format, the default first.
func Formats() []Format {
	return []Format{
		{"text", []string{".txt", ".text"}, rendered(describe, document.text), rendered(describeMatch, document.text)},
		{"json", []string{".json"}, writeJSON[*result.File], writeJSON[*result.MatchFile]},
		{"csv", []string{".csv"}, writeCSV, writeMatchCSV},
		{"markdown", []string{".md", ".markdown"}, rendered(describe, document.markdown), rendered(describeMatch, document.markdown)},
		{"benchstat", []string{".bench", ".benchstat"}, writeBenchmarks, writeMatchBenchmarks},
		{"html", []string{".html", ".htm"}, writeHTML, nil},
		{"hlog", []string{".hlog"}, writeIntervalLog, nil},
		{"hgrm", []string{".hgrm"}, writeDistributions, nil},
	}
}

// HoldsMatch reports whether WriteMatch takes the format.
func (f Format) HoldsMatch() bool { return f.match != nil }

var errNoRuns = errors.New("nothing was measured")

// Write writes f in the named format, in one call to w.
func Write(w io.Writer, format string, f *result.File) error {
	if len(f.Runs) == 0 && format != "json" {
		return errNoRuns
	}
	return emit(w, format, find(format).write, f)
}

// WriteMatch is Write for matcher timings.
func WriteMatch(w io.Writer, format string, f *result.MatchFile) error {
	if len(f.Runs) == 0 && format != "json" {
		return errNoRuns
	}
	return emit(w, format, find(format).match, f)
}

func find(name string) Format {
	if i := slices.IndexFunc(Formats(), func(f Format) bool { return f.Name == name }); i >= 0 {
		return Formats()[i]
	}
	return Format{}
}

func emit[T any](w io.Writer, format string, write func(*bytes.Buffer, T) error, subject T) error {
	if write == nil {
		return fmt.Errorf("this result cannot be written as %q", format)
	}
	var out bytes.Buffer
	if err := write(&out, subject); err != nil {
		return err
	}
	_, err := w.Write(out.Bytes())
	return err
}

// rendered joins what a report says with how it is laid out.
func rendered[T any](describe func(T) document, render func(document, *bytes.Buffer)) func(*bytes.Buffer, T) error {
	return func(out *bytes.Buffer, subject T) error {
		render(describe(subject), out)
		return nil
	}
}

func writeJSON[T any](out *bytes.Buffer, subject T) error {
	encoded, err := json.MarshalIndent(subject, "", "  ")
	out.Write(text.PrintableJSON(encoded))
	out.WriteByte('\n')
	return err
}
