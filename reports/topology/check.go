package topology

import (
	"io"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/topology/inspect"
)

// findingsShown is how many findings of one rule the text shows.
const findingsShown = 100

// WriteFindings writes findings, which are grouped by rule. JSON is one array.
func WriteFindings(w io.Writer, format string, findings []inspect.Finding) error {
	p := newPrinter(w)
	if format == JSON {
		printJSONArray(p, findings, func(f inspect.Finding) inspect.Finding { return f })
		p.print("\n")
		return p.finish()
	}
	for rest := findings; len(rest) > 0; {
		rule, count := rest[0].Rule, 1
		for count < len(rest) && rest[count].Rule == rule {
			count++
		}
		for _, finding := range rest[:min(count, findingsShown)] {
			p.print(string(rule), ": ", finding.Problem, "\n")
			if finding.Nearest != "" {
				p.print("  nearest: ", finding.Nearest, "\n")
			}
			p.print("  fix: ", finding.Fix, "\n")
		}
		if count > findingsShown {
			p.print(string(rule), ": ", units.Count(count-findingsShown), " more; --format json lists them all\n")
		}
		p.print("\n")
		rest = rest[count:]
	}
	if len(findings) == 0 {
		p.print("No findings.\n")
	} else {
		p.print(units.Plural(len(findings), "finding", "findings"), ".\n")
	}
	return p.finish()
}
