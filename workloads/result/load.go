package result

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/mqbench/mqbench/internal/input"
	"github.com/mqbench/mqbench/internal/units"
)

// Limits on a file that is read.
const (
	MaxFileSize = 512 << 20
	MaxRuns     = 10_000
	MaxEntries  = 5_000_000 // consumers, points and all other array elements together
	MaxParts    = 1_000_000 // those of them that are queues, services, flows or the like, which are far larger
	MaxParams   = 120_000   // distinct names in all runs together
	MaxSwept    = 16
	MaxFigure   = 1e15 // any rate or time in seconds
)

// A Saved file has exactly one of its fields set.
type Saved struct {
	Runs  *File
	Match *MatchFile
}

// Open reads a file that any command saved. The path "-" is stdin.
func Open(path string, stdin io.Reader) (Saved, error) {
	data, err := input.Read(path, stdin, MaxFileSize)
	if err != nil {
		return Saved{}, err
	}
	saved, err := Parse(data)
	if err != nil {
		return Saved{}, fmt.Errorf("%s: %w", input.Name(path), err)
	}
	return saved, nil
}

// Read is Open for a file that must hold runs on a broker.
func Read(path string, stdin io.Reader) (*File, error) {
	saved, err := Open(path, stdin)
	if saved.Match != nil {
		return nil, fmt.Errorf("%s: holds matcher timings, not runs on a broker; benchstat compares those", input.Name(path))
	}
	return saved.Runs, err
}

// Parse reads a saved file from UTF-8 JSON. Fields that it does not know are ignored.
func Parse(data []byte) (Saved, error) {
	if err := checkSize(data); err != nil {
		return Saved{}, err
	}
	var f File
	err := json.Unmarshal(data, &f)
	switch {
	case f.Format > Format: // before err, as a newer layout need not fit this one
		return Saved{}, fmt.Errorf("has result format %d, and this mqbench reads format %d; use a newer mqbench", f.Format, Format)
	case err != nil:
		return Saved{}, explain(data, err)
	case f.Format < 1:
		return Saved{}, errors.New(`is not a result file: it has no "format"; save one with -o FILE.json`)
	case len(f.Runs) == 0:
		return Saved{}, errors.New("holds no runs")
	}
	f.upgrade()
	if err := f.validate(); err != nil {
		return Saved{}, err
	}
	if f.Runs[0].Measured == 0 { // matcher timings have no window
		var m MatchFile
		if json.Unmarshal(data, &m) == nil && len(m.Runs) > 0 && m.Runs[0].NsPerMatch > 0 {
			return Saved{Match: &m}, nil
		}
	}
	return Saved{Runs: &f}, nil
}

// upgrade fills in what a file of the first release tells only by its command line.
func (f *File) upgrade() {
	if f.Search == "" && len(f.Command) > 1 && (f.Command[1] == "tune" || f.Command[1] == "capacity") {
		f.Search = f.Command[1]
	}
}

// checkSize counts array elements before any is decoded, as three bytes of
// JSON can ask for a whole Run.
func checkSize(data []byte) error {
	const deepest, inRun = 32, 4 // inRun is the depth of a run's lists
	var inArray [deepest + 1]bool
	var lastString []byte
	depth, runs, entries, parts, areParts := 0, 0, 0, 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; c {
		case '"':
			start := i + 1
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
			lastString = data[start:min(i, len(data))]
		case '[', '{':
			depth++
			if depth > deepest {
				return fmt.Errorf("is not a result file: it nests deeper than %d levels", deepest)
			}
			inArray[depth] = c == '['
			if depth == inRun {
				areParts = string(lastString) != "consumers" && string(lastString) != "series"
			}
		case ']', '}':
			depth = max(depth-1, 0)
			if depth < 2 {
				runs = 0
			}
		case ',':
			if !inArray[depth] {
				continue
			}
			entries++
			if entries >= MaxEntries {
				return fmt.Errorf("holds more than %s consumers, points and other entries", units.Count(MaxEntries))
			}
			if depth == inRun && areParts {
				parts++
				if parts >= MaxParts {
					return fmt.Errorf("holds more than %s queues, services, flows and steps", units.Count(MaxParts))
				}
			}
			if depth == 2 {
				runs++
				if runs >= MaxRuns {
					return fmt.Errorf("holds more than %s runs", units.Count(MaxRuns))
				}
			}
		}
	}
	return nil
}

func explain(data []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
			return errors.New("is not a JSON result file; save one with -o FILE.json")
		}
		return fmt.Errorf("line %d: %w", line(syntax.Offset), err)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mistyped.Field == "" {
			return fmt.Errorf("is not a result file: it holds a JSON %s", mistyped.Value)
		}
		return fmt.Errorf("line %d: %s cannot be a JSON %s", line(mistyped.Offset), mistyped.Field, mistyped.Value)
	}
	if moment, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf(`"started" is %q, not an RFC 3339 time such as 2026-03-04T05:06:07Z`, moment.Value)
	}
	return err
}
