package reports

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/mqbench/mqbench/internal/text"
)

const (
	pageWidth = 100
	barWidth  = 20
	gutter    = 11 // holds a section's title
)

// terminal measures text the same way in every locale.
var terminal = &runewidth.Condition{StrictEmojiNeutral: true}

func (d document) text(out *bytes.Buffer) {
	for _, line := range slices.Concat(wrap(d.title, pageWidth), wrap(strings.Join(d.settings, " "), pageWidth)) {
		out.WriteString(line + "\n")
	}
	for _, s := range d.sections {
		indent := 0
		if s.wide {
			s.Title = ""
		} else if s.Title != "" {
			indent = gutter
		}
		lines := s.Table.lines(pageWidth - indent)
		if indent == 0 && !s.wide && len(lines) > 0 && len(s.Text) > 0 {
			lines = append(lines, "")
		}
		for _, paragraph := range s.Text {
			lines = append(lines, wrap(paragraph, pageWidth-indent)...)
		}
		out.WriteByte('\n')
		margin := s.Title
		for _, line := range lines {
			out.WriteString(strings.TrimRight(terminal.FillRight(margin, indent)+line, " ") + "\n")
			margin = ""
		}
	}
}

// lines lays the table out, giving up spare columns from the left while it is wider than width.
func (t table) lines(width int) []string {
	if len(t) == 0 {
		return nil
	}
	const gap = "  "
	columns, used := make([][]string, len(t)), -len(gap)
	for i, c := range t {
		columns[i] = c.padded(text.Printable)
		used += len(gap) + terminal.StringWidth(columns[i][0])
	}
	for i, c := range t {
		if c.spare && used > width {
			used -= len(gap) + terminal.StringWidth(columns[i][0])
			columns[i] = nil
		}
	}
	columns = slices.DeleteFunc(columns, func(cells []string) bool { return cells == nil })
	lines := columns[0]
	for _, cells := range columns[1:] {
		for row, cell := range cells {
			lines[row] += gap + cell
		}
	}
	return lines
}

// padded returns the escaped title and cells, all of one width.
func (c column) padded(escape func(string) string) []string {
	cells := append([]string{c.Title}, c.Cells...)
	width := 0
	marked := !c.Words && slices.ContainsFunc(c.Cells, doubted)
	for i, cell := range cells {
		if marked && !doubted(cell) { // so that the figures stay aligned
			cell += " "
		}
		if cells[i] = escape(cell); i > 0 && c.Bars != nil {
			cells[i] = bar(c.Bars[i-1]) + " " + terminal.FillLeft(cells[i], len("<0.1%"))
		}
		width = max(width, terminal.StringWidth(cells[i]))
	}
	for i, cell := range cells {
		if c.Words {
			cells[i] = terminal.FillRight(cell, width)
		} else {
			cells[i] = terminal.FillLeft(cell, width)
		}
	}
	return cells
}

func doubted(cell string) bool { return strings.HasSuffix(cell, "?") }

// bar draws a fraction, with at least one mark for any above zero.
func bar(fraction float64) string {
	filled := 0
	if fraction > 0 {
		filled = max(1, int(math.Round(min(fraction, 1)*barWidth)))
	}
	return strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled)
}

// bullet starts a paragraph that is an item of a list.
const bullet = "- "

// wrap breaks a paragraph between words, keeping each figure with its unit.
func wrap(paragraph string, width int) []string {
	hang := ""
	if strings.HasPrefix(paragraph, bullet) {
		hang = "  "
	}
	var lines []string
	line, used := "", 0
	for rest := strings.Fields(text.Printable(paragraph)); len(rest) > 0; rest = rest[1:] {
		word := rest[0]
		if len(rest) > 1 && slices.Contains([]string{"ns", "µs", "ms", "s", "min", "h", "msg/s"}, strings.TrimRight(rest[1], ".,;:)")) {
			word, rest = word+" "+rest[1], rest[1:]
		}
		switch size := terminal.StringWidth(word); {
		case line == "":
			line, used = word, size
		case used+1+size > width:
			lines, line, used = append(lines, line), hang+word, len(hang)+size
		default:
			line, used = line+" "+word, used+1+size
		}
	}
	if line != "" {
		lines = append(lines, line)
	}
	return lines
}
