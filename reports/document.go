package reports

import (
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/text"
)

// A document is what a report says, apart from its layout. It holds users' text
// raw: each renderer escapes all that it writes.
type document struct {
	title    string
	settings []string // name=value
	sections []section
}

// A section is a table, then paragraphs. One without a Title has the page's whole width.
// Its fields are exported for the HTML template.
type section struct {
	Title string
	Table table
	Text  []string
	// wide gives a table the whole width in text, where its first column's title names it.
	wide bool
}

// add appends the sections that say anything.
func (d *document) add(sections ...section) {
	for _, s := range sections {
		if len(s.Text) > 0 || len(s.Table) > 0 {
			d.sections = append(d.sections, s)
		}
	}
}

func (s *section) say(paragraphs ...string) { s.Text = append(s.Text, paragraphs...) }

// A table's columns are equally long.
type table []column

type column struct {
	Title string
	Words bool // aligned left; figures are aligned right
	Cells []string
	// spare lets the text format leave the column out of a table that is too wide.
	spare bool
	// Bars, if set, are fractions to draw before the cells.
	Bars []float64
	// Classes, if set, are the CSS classes of the rows.
	Classes []string
}

// absent stands for a figure or setting that a row does not have.
const absent = "–"

// figures returns a column with one cell for each item.
func figures[T any](title string, items []T, cell func(T) string) column {
	c := column{Title: title, Cells: make([]string, len(items))}
	for i, item := range items {
		c.Cells[i] = cell(item)
	}
	return c
}

// words is figures for a column of text.
func words[T any](title string, items []T, cell func(T) string) column {
	c := figures(title, items, cell)
	c.Words = true
	return c
}

func spare(c column) column {
	c.spare = true
	return c
}

// newTable leaves out the columns that have nothing in them.
func newTable(columns ...column) table {
	return slices.DeleteFunc(columns, func(c column) bool {
		return !slices.ContainsFunc(c.Cells, func(cell string) bool { return cell != "" && cell != absent })
	})
}

// Rows returns the cells row by row.
func (t table) Rows() [][]string {
	if len(t) == 0 {
		return nil
	}
	rows := make([][]string, len(t[0].Cells))
	for i := range rows {
		for _, c := range t {
			rows[i] = append(rows[i], c.Cells[i])
		}
	}
	return rows
}

// Class returns the CSS class of a row.
func (t table) Class(row int) string {
	for _, c := range t {
		if c.Classes != nil {
			return c.Classes[row]
		}
	}
	return ""
}

// Bounds on a user's name in a table, in terminal columns. The short one is for tables of many columns.
const (
	maxNameWidth   = 36
	shortNameWidth = 24
)

// clip shortens a name in the middle, as names that share a prefix differ at the end.
func clip(name string, width int) string {
	name = text.Printable(name)
	excess := terminal.StringWidth(name) - width
	if excess <= 0 {
		return name
	}
	head := width / 2
	return terminal.Truncate(name, head, "") + "…" + strings.TrimLeft(terminal.TruncateLeft(name, head+excess+1, ""), " ")
}
