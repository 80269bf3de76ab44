package dist

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/internal/input"
)

// MaxFileBytes is the limit on a samples file.
const MaxFileBytes = 64 << 20

// Files reads each samples file once. The zero value takes paths from the current folder.
type Files struct {
	Folder string // what paths are relative to
	read   map[fileKey]samples
}

// A fileKey is a file as one Unit reads it.
type fileKey struct{ path, bounds string }

// Paths returns the files that have been read.
func (f *Files) Paths() (paths []string) {
	for s := range f.read {
		paths = append(paths, s.path)
	}
	return paths
}

func (u Unit[T]) parseFile(path string, files *Files) (shape, string, error) {
	if path == "" || path == input.Stdin {
		return nil, "", errors.New("file:PATH needs the path of a file, and cannot read stdin")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(files.Folder, path)
	}
	key := fileKey{path, u.bounds}
	if files.read[key] == nil {
		data, err := input.Read(path, strings.NewReader(""), MaxFileBytes)
		if err != nil {
			return nil, "", err
		}
		values, err := u.parseSamples(string(data))
		if err != nil {
			return nil, "", fmt.Errorf("%s: %w", input.Name(path), err)
		}
		if files.read == nil {
			files.read = map[fileKey]samples{}
		}
		files.read[key] = values
	}
	return files.read[key], filePrefix + path, nil
}

var timeScales = scales(map[float64]string{
	1: "ns nanos nanosecond nanoseconds", 1e3: "us µs μs usec micros microsecond microseconds",
	1e6: "ms msec msecs millis millisecond milliseconds", 1e9: "s sec secs second seconds",
	60e9: "mins minute minutes", 3600e9: "hour hours",
})

var byteScales = scales(map[float64]string{
	1: "b byte bytes", 1e3: "kb kilobytes", 1 << 10: "kib", 1e6: "mb megabytes", 1 << 20: "mib", 1e9: "gb gigabytes", 1 << 30: "gib",
})

func scales(names map[float64]string) map[string]float64 {
	byName := map[string]float64{}
	for scale, list := range names {
		for name := range strings.FieldsSeq(list) {
			byName[name] = scale
		}
	}
	return byName
}

var (
	header        = regexp.MustCompile(`^[\pL(\[]`)
	headerWord    = regexp.MustCompile(`\p{Lu}?\p{Ll}+(B\b)?|\p{Lu}+`) // splits work_ms and durationMs, but not KiB
	failedFormula = regexp.MustCompile(`^#[A-Z][A-Z/0.]+[!?]?$`)       // such as #N/A, which is no comment
	// commaGroups and commaDecimal match the numbers that a comma can be read in only one way; either matches "1,234".
	commaGroups  = regexp.MustCompile(`^[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,})$`)
	commaDecimal = regexp.MustCompile(`^(\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+)$`)
	pointGroups  = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`) // no number of bytes, unless the point groups thousands
	commaEither  = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)
)

// A cell is the text of a line, without what a spreadsheet puts around it.
type cell struct {
	text string
	line int
}

func cells(data string) []cell {
	all := make([]cell, 0, strings.Count(data, "\n")+1)
	for line, text := range input.Lines(data) {
		text = strings.Trim(strings.TrimRight(text, ",; \t"), "\" \t\u00a0")
		if text != "" && (text[0] != '#' || failedFormula.MatchString(text)) {
			all = append(all, cell{text, line})
		}
	}
	return all
}

// parseSamples reads one value from each line, after a header if there is one.
func (u Unit[T]) parseSamples(data string) (samples, error) {
	rows, scale := cells(data), u.bare
	if len(rows) > 0 && header.MatchString(rows[0].text) {
		named, err := u.headerScale(rows[0].text)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", rows[0].line, err)
		}
		rows, scale = rows[1:], cmp.Or(named, scale)
		resolveCommas(rows)
	}
	if len(rows) == 0 {
		return nil, errors.New("the file has no values")
	}
	values := make(samples, len(rows))
	for i, row := range rows {
		var err error
		if values[i], err = u.sample(row.text, scale); err != nil {
			return nil, fmt.Errorf("line %d: %.40q %w", row.line, row.text, err)
		}
	}
	slices.Sort(values)
	return values, nil
}

// headerScale returns the scale of the unit that a header names, or 0.
func (u Unit[T]) headerScale(text string) (scale float64, err error) {
	if strings.ContainsAny(text, ",;\t") {
		return 0, errors.New("the header names several columns: save just the one with the values")
	}
	for _, word := range headerWord.FindAllString(text, -1) {
		word = strings.ToLower(word)
		switch named := u.scales[word]; {
		case named == 0 && timeScales[word]+byteScales[word] > 0:
			return 0, fmt.Errorf("the header's unit, %s, is not one of this setting's", word)
		case named > 0 && scale > 0 && named != scale:
			return 0, errors.New("the header names more than one unit")
		case named > 0:
			scale = named
		}
	}
	if scale == 0 && strings.ContainsAny(text, "([") {
		return 0, fmt.Errorf("%.40q names no known unit, such as %s", text, u.usual)
	}
	return scale, nil
}

// resolveCommas rewrites a column's numbers without commas, if the column shows what they mean.
func resolveCommas(rows []cell) {
	has := func(form *regexp.Regexp) bool {
		return slices.ContainsFunc(rows, func(c cell) bool { return strings.Contains(c.text, ",") && form.MatchString(c.text) })
	}
	form, comma := commaGroups, ""
	if !slices.ContainsFunc(rows, func(c cell) bool { return strings.Contains(c.text, ".") }) && has(commaDecimal) {
		form, comma = commaDecimal, "."
	}
	if !has(form) {
		return
	}
	for i, c := range rows {
		if form.MatchString(c.text) || commaEither.MatchString(c.text) {
			rows[i].text = strings.ReplaceAll(c.text, ",", comma)
		}
	}
}

// sample reads a value with its own unit, or a number in the column's.
func (u Unit[T]) sample(text string, scale float64) (float64, error) {
	if digits, unit, spaced := strings.Cut(text, " "); spaced && u.scales[strings.ToLower(unit)] > 0 {
		text, scale = digits, u.scales[strings.ToLower(unit)]
	}
	if strings.ContainsAny(text, ",;\t") || scale == 1 && pointGroups.MatchString(text) {
		return 0, errors.New("can be read in more than one way: save one column, with decimal points and no thousands separators")
	}
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil && scale > 0 && !strings.ContainsAny(text[:1], "0123456789."):
		return 0, errors.New("is not a number")
	case err != nil:
		return u.value(text)
	case scale == 0 && number != 0:
		return 0, errors.New(`has no unit: write it as in 80ms, or give the column a header such as "duration (ms)"`)
	case !(number >= 0 && number*scale <= float64(u.Most)):
		return 0, errors.New("must be " + u.bounds)
	}
	return number * scale, nil
}
