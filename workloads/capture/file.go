package capture

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// Scenario returns the scenario file, in which comments mark what was not measured.
// definitions is the path from that file to the topology.
func (s *System) Scenario(definitions string) []byte {
	var w scenarioWriter
	w.comment(fmt.Sprintf("Captured from vhost %q of %s (RabbitMQ %s), for %v from %s.",
		s.Vhost, s.Address, s.Version, s.Watched.Round(time.Second), s.Start.UTC().Format(time.RFC3339)))
	w.comment("A value without a comment was measured.")
	for _, mark := range Everywhere {
		w.comment(string(mark.Basis) + ": " + mark.Why + ".")
	}
	for _, note := range s.Notes {
		w.comment("note: " + note)
	}
	w.key("definitions", quote(definitions), Figure{})
	if s.Flows == nil {
		w.key("rate", significant(PlaceholderRate.Value, 4), PlaceholderRate)
	} else {
		w.WriteString("\nflows:\n")
	}
	for _, f := range s.Flows {
		w.member(f.Name)
		w.key("exchange", quote(f.Exchange), Figure{})
		w.key("routing-key", quote(f.RoutingKey), Figure{Mark: f.Route})
		w.key("rate", significant(f.Rate.Value, 4), f.Rate)
		if f.Paced != (Mark{}) {
			w.key("arrival", scenario.Fixed, Figure{Mark: f.Paced})
		}
		w.figure("size", strconv.Itoa(min(max(int(math.Round(f.Size.Value)), target.StampSize), scenario.MaxSize)), f.Size)
	}
	if s.Services != nil {
		w.WriteString("\nservices:\n")
	}
	for _, service := range s.Services {
		w.service(service)
	}
	return w.Bytes()
}

// A scenarioWriter writes YAML by hand, to put the comments where they read best.
type scenarioWriter struct {
	bytes.Buffer
	indent string
}

func (w *scenarioWriter) service(s Service) {
	w.member(s.Name)
	if s.FellBehind {
		w.comment(fmt.Sprintf("fell behind: %s arrived and %s were served", units.Rate(s.Arrivals), units.Rate(s.Served)))
	}
	if s.Queue != s.Name {
		w.key("queue", quote(s.Queue), Figure{})
	}
	w.figure("consumers", significant(s.Consumers.Value, 9), s.Consumers)
	if s.AutoAck {
		w.key("auto-ack", "true", Figure{})
	} else {
		w.figure("prefetch", significant(s.Prefetch.Value, 9), s.Prefetch)
	}
	w.figure("work", "exp:"+milliseconds(s.Work.Value), s.Work)
	if concurrency := s.Concurrency; concurrency.Value > 0 {
		if concurrency.Mark == serial && s.Held > 1.15*s.Work.Value {
			concurrency.Why += "; if all of the prefetch at once, the work is " + milliseconds(s.Held)
		}
		w.figure("concurrency", significant(concurrency.Value, 9), concurrency)
	}
	if s.Reject.Value > 0 {
		w.figure("reject", significant(100*s.Reject.Value, 3)+"%", s.Reject)
	}
	if s.Requeue.Value > 0 {
		w.figure("requeue", significant(100*s.Requeue.Value, 3)+"%", s.Requeue)
	}
}

func (w *scenarioWriter) comment(line string) {
	fmt.Fprintf(w, "%s# %s\n", w.indent, text.Printable(line))
}

func (w *scenarioWriter) member(name string) {
	fmt.Fprintf(w, "  %s:\n", quote(name))
	w.indent = "    "
}

// figure writes a key, or only a comment if its value is not known.
func (w *scenarioWriter) figure(name, value string, f Figure) {
	if f.Basis == Unknown {
		name, value = "# "+name, "?"
	}
	w.key(name, value, f)
}

func (w *scenarioWriter) key(name, value string, f Figure) {
	line, basis := w.indent+name+": "+value, string(f.Basis)
	if f.Margin > 0 {
		basis += " ±" + units.Percent(f.Margin)
	}
	if f.Basis != Measured {
		line = fmt.Sprintf("%-26s # %s: %s", line, basis, f.Why)
	}
	w.WriteString(line + "\n")
}

var plainWord = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)

// quote returns a string as a YAML scalar. YAML reads all of Go's escapes, and reads them alike in valid UTF-8.
func quote(s string) string {
	if plainWord.MatchString(s) && !strings.EqualFold(s, "null") {
		return s
	}
	return strconv.Quote(s)
}

// significant writes x to so many digits, without an exponent.
func significant(x float64, digits int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
	return units.Decimal(rounded)
}

func milliseconds(seconds float64) string { return significant(max(1000*seconds, 0.001), 3) + "ms" }
