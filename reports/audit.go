package reports

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// totalAudit is the audit of all the cells together.
func (r report) totalAudit() section {
	var audits []result.Audit
	for _, c := range r.cells {
		audits = append(audits, c.Audit)
	}
	return audit(result.SumAudits(audits), len(r.Runs))
}

func audit(a result.Audit, runs int) section {
	name, detail := auditOutcome(a)
	outcome := name + ": " + detail
	if runs > 1 && a.Unverified == "" {
		outcome += " in " + units.Count(runs) + " runs"
	}
	s := section{Title: "Audit"}
	s.say(outcome+".",
		"Messages: "+units.Count(a.Published)+" published"+counts(
			count{a.Unsent, "never sent"}, count{a.Unroutable, "unroutable"}, count{a.Confirmed, "confirmed"},
			count{a.Nacked, "nacked"}, count{a.Unconfirmed, "unconfirmed (fate unknown)"}, count{a.Returned, "returned"})+".",
		"Copies: "+units.Count(a.Expected)+" expected, "+units.Count(a.Delivered)+" delivered"+counts(
			count{a.Dropped, "dropped as the topology asks"}, count{a.Undrained, "still queued at the end"},
			count{a.Unaccepted, "missing after a nack or no confirm"}, count{a.Lost, "lost"},
			count{a.Redelivered, "redelivered"}, count{a.Repeated, "of those taken before"}, count{a.DeadLettered, "dead-lettered"})+".")
	if a.Unverified == result.OneSided && a.Published > 0 {
		s.Text = s.Text[:2] // it saw no copies
	} else if a.Unverified == result.OneSided {
		s.Text = slices.Delete(s.Text, 1, 2)
	}
	failures := counts(count{a.Rejected, "rejected"}, count{a.Requeued, "requeued"}, count{a.Abandoned, "given up"})
	if a.Foreign > 0 {
		s.say("Foreign: " + units.Plural(a.Foreign, "message", "messages") + " that mqbench did not send.")
	}
	if failures != "" {
		s.say("Attempts:" + failures[1:] + ".")
	}
	if a.Unroutable > 0 && a.Published > 0 {
		unroutable := units.Percent(float64(a.Unroutable)/float64(a.Published)) + " of messages reached no queue."
		if len(a.UnroutableKeys) > 0 {
			unroutable += " The commonest keys:"
		}
		s.say(unroutable)
	}
	for _, k := range a.UnroutableKeys {
		exchange := "exchange " + strconv.Quote(k.Exchange)
		if k.Exchange == "" {
			exchange = "the default exchange"
		}
		s.say(fmt.Sprintf("%s%q to %s: %s", bullet, k.RoutingKey, exchange, units.Count(k.Count)))
	}
	return s
}

// auditOutcome returns an audit's outcome in a word, and the reason for it.
func auditOutcome(a result.Audit) (name, detail string) {
	switch {
	case a.Faults() > 0:
		return "FAULTS", a.FaultList()
	case a.Unverified == result.OneSided:
		return "One side", "to find losses, merge the files of publish and consume"
	case a.Unverified != "":
		return "Incomplete", strings.TrimSuffix(a.Unverified, ".")
	case !a.Clean():
		return "Incomplete", "no fault was seen, but " + units.Plural(a.Undrained-a.Held, "copy", "copies") + " never reached a consumer"
	}
	return "Clean", "nothing lost, duplicated, misrouted or reordered"
}

type count struct {
	n    int64
	what string
}

// counts continues a list with the counts that are not zero.
func counts(all ...count) string {
	var list string
	for _, c := range all {
		if c.n != 0 {
			list += ", " + units.Count(c.n) + " " + c.what
		}
	}
	return list
}
