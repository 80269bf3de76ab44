package topology

import (
	"io"
	"strconv"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/topology/inspect"
)

// findingsShown is how many findings of one rule the text shows.
const findingsShown = 100

// WriteFindings writes findings, which are grouped by vhost and rule. JSON is one array.
func WriteFindings(w io.Writer, format string, findings []inspect.Finding) error {
	p := newPrinter(w)
	if format == JSON {
		printJSONArray(p, findings, func(f inspect.Finding) inspect.Finding { return f })
		p.print("\n")
		return p.finish()
	}
	for rest := findings; len(rest) > 0; {
		rule, count := rest[0].Rule, 1
		for count < len(rest) && rest[count].Rule == rule && rest[count].Vhost == rest[0].Vhost {
			count++
		}
		for _, finding := range rest[:min(count, findingsShown)] {
			if finding.Warning {
				p.print("warning: ")
			}
			if p.print(string(rule), ": "); finding.Vhost != "" {
				p.print("in vhost ", strconv.Quote(finding.Vhost), ", ")
			}
			p.print(finding.Problem, "\n")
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
	faults, summary := inspect.CountFaults(findings), "No findings"
	if faults > 0 {
		summary = units.Plural(faults, "finding", "findings")
	}
	if warnings := len(findings) - faults; warnings > 0 {
		summary += "; " + units.Plural(warnings, "warning", "warnings")
	}
	p.print(summary, ".\n")
	return p.finish()
}
