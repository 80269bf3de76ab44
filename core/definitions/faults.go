package definitions

import (
	"fmt"
	"maps"
	"slices"

	"github.com/mqbench/mqbench/core"
)

// A Fault is a declaration that RabbitMQ would refuse or ignore. Its text is safe to print.
type Fault struct {
	Kind         FaultKind
	Problem, Fix string
}

// A FaultKind says what RabbitMQ does about a Fault.
type FaultKind int

// The kinds.
const (
	Refused  FaultKind = iota // an import fails, or leaves the declaration out
	Ignored                   // an import succeeds, and the setting has no effect
	Doubtful                  // it may well be harmless
)

func newFault(kind FaultKind, fix, format string, args ...any) Fault {
	return Fault{kind, fmt.Sprintf(format, args...), fix}
}

// faultNote sums up the faults that are more than doubtful, if there are any.
func faultNote(faults []Fault) string {
	faults = slices.DeleteFunc(slices.Clone(faults), func(f Fault) bool { return f.Kind == Doubtful })
	if len(faults) == 0 {
		return ""
	}
	return "RabbitMQ would not take this as written: " + faults[0].Problem + andMore(len(faults)-1)
}

// A syntaxFault is a way of writing JSON that mqbench reads and an import does not, with all its places.
type syntaxFault struct {
	Fault
	line, count int
	only313     bool // later versions accept it
}

func (d *document) syntaxFault(line int, problem, fix string) *syntaxFault {
	at := slices.IndexFunc(d.syntaxFaults, func(s *syntaxFault) bool { return s.Problem == problem })
	if at < 0 {
		at, d.syntaxFaults = len(d.syntaxFaults), append(d.syntaxFaults, &syntaxFault{Fault: Fault{Problem: problem, Fix: fix}, line: line})
	}
	d.syntaxFaults[at].count++
	return d.syntaxFaults[at]
}

// faults returns those of the file as a whole, leaving aside the vhosts other than one that is asked for.
func (d *document) faults(asked string, version core.Version) (faults []Fault) {
	listsVhosts := slices.ContainsFunc(slices.Collect(maps.Values(d.vhosts)), func(v *vhost) bool { return v.listed })
	// What the file needs may be on the broker already, unless the file sets out to list such things.
	missing := func(lists bool, line int, what, list string) {
		kind := Doubtful
		if lists {
			kind = Refused
		}
		faults = append(faults, newFault(kind, fmt.Sprintf("add it to %q", list),
			"line %d: %s is not declared, so the import fails on a broker that lacks it", line, what))
	}
	for _, name := range slices.Sorted(maps.Keys(d.vhosts)) {
		switch v := d.vhosts[name]; {
		case v.line == 0 || v.listed || name == DefaultVhost:
		case name == "" && listsVhosts:
			d.syntaxFault(v.line, `an entry has no "vhost"`, "name its vhost")
		case name != "" && (asked == "" || asked == name):
			missing(listsVhosts, v.line, fmt.Sprintf("vhost %q", name), "vhosts")
		}
	}
	for _, user := range slices.Sorted(maps.Keys(d.permitted)) {
		if !d.users[user] && user != "guest" {
			missing(len(d.users) > 0, d.permitted[user], "the user of this permission", "users")
		}
	}
	for _, s := range d.syntaxFaults {
		if s.only313 && version != core.RabbitMQ313 {
			continue
		}
		place, outcome := fmt.Sprintf("line %d", s.line), ", which fails the import"
		if s.count > 1 {
			place += fmt.Sprintf(" and %d more", s.count-1)
		}
		if s.Kind != Refused {
			outcome = ""
		}
		faults = append(faults, newFault(s.Kind, s.Fix, "%s: %s%s", place, s.Problem, outcome))
	}
	return faults
}

// faults returns those that v's Topology does not show.
func (v *vhost) faults() (faults []Fault) {
	if v.defaultType != "" && v.defaultType != "undefined" && !slices.Contains(queueTypes, core.QueueType(v.defaultType)) {
		faults = append(faults,
			newFault(Refused, "set it to classic, quorum or stream", "the default queue type %q is unknown", v.defaultType))
	}
	for _, q := range v.Queues {
		if field := v.typeFields[q.Name]; slices.Contains(queueTypes, core.QueueType(field)) && field != string(q.Type()) {
			faults = append(faults, newFault(Ignored, fmt.Sprintf("set the argument %q to %q", queueTypeArgument, field),
				`queue %q has "type": %q, which an import ignores, so it becomes a %s queue`, q.Name, field, q.Type()))
		}
	}
	if len(v.keyless) == 0 {
		return faults
	}
	readsKeys := map[string]bool{}
	for _, x := range slices.Concat(v.Exchanges, core.BuiltinExchanges()[1:]) {
		readsKeys[x.Name] = x.Routing() == core.Direct || x.Routing() == core.Topic
	}
	for _, i := range v.keyless {
		if b := v.Bindings[i]; readsKeys[b.Source] {
			faults = append(faults, newFault(Refused, `add "routing_key", even if it is ""`,
				`%s has no "routing_key", so once imported it matches nothing`, Describe(b)))
		}
	}
	return faults
}
