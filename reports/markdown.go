package reports

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/mqbench/mqbench/internal/text"
)

func (d document) markdown(out *bytes.Buffer) {
	fmt.Fprintf(out, "## %s\n", escapeMarkdown(d.title))
	if len(d.settings) > 0 {
		fmt.Fprintf(out, "\nSettings: %s\n", escapeMarkdown(strings.Join(d.settings, ", ")))
	}
	for _, s := range d.sections {
		if s.Title != "" {
			fmt.Fprintf(out, "\n### %s\n", s.Title)
		}
		s.Table.markdown(out)
		inList := false
		for _, paragraph := range s.Text {
			item, listed := strings.CutPrefix(paragraph, bullet)
			if !listed || !inList {
				out.WriteByte('\n')
			}
			inList = listed
			if listed {
				out.WriteString(bullet)
			}
			out.WriteString(escapeOpening(escapeMarkdown(strings.TrimSpace(item))) + "\n")
		}
	}
}

func (t table) markdown(out *bytes.Buffer) {
	if len(t) == 0 {
		return
	}
	lines := make([]string, 2+len(t[0].Cells))
	for _, c := range t {
		cells := c.padded(escapeMarkdown)
		rule := strings.Repeat("-", terminal.StringWidth(cells[0])+1)
		lines[0] += "| " + cells[0] + " "
		if c.Words {
			lines[1] += "|:" + rule
		} else {
			lines[1] += "|" + rule + ":"
		}
		for row, cell := range cells[1:] {
			lines[2+row] += "| " + cell + " "
		}
	}
	out.WriteString("\n" + strings.Join(lines, "|\n") + "|\n")
}

// escapeMarkdown keeps s from being read as markup, HTML, a link or a table's border.
func escapeMarkdown(s string) string {
	s = text.Printable(s)
	var out strings.Builder
	for i, r := range s {
		link := strings.HasPrefix(s[i:], "://") || r == '.' && strings.HasSuffix(s[:i], "www")
		if link || strings.ContainsRune("\\`*_[]<>|#&~$@", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

// escapeOpening keeps the start of a paragraph from being read as a list or a rule.
func escapeOpening(s string) string {
	rest := strings.TrimLeft(s, "0123456789")
	numbered := strings.HasPrefix(rest, ". ") || strings.HasPrefix(rest, ") ")
	if numbered || rest == s && strings.IndexAny(s, "+-=") == 0 {
		return s[:len(s)-len(rest)] + `\` + rest
	}
	return s
}
