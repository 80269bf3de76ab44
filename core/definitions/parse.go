package definitions

import (
	"math"
	"slices"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
)

// A document is a whole definitions file, or all those in a Kubernetes file.
type document struct {
	vhosts  map[string]*vhost // "" holds the entries that name none
	version string            // of the RabbitMQ that exported it
	// users and permitted hold the users that it declares, and the line where a permission first names each.
	users        map[string]bool
	permitted    map[string]int
	syntaxFaults []*syntaxFault

	hasDefinitions bool
	// An export by rabbitmqctl has the first and lacks the second.
	hasRabbitMQVersion, hasInternalField bool
}

func newDocument() *document {
	return &document{vhosts: map[string]*vhost{}, users: map[string]bool{}, permitted: map[string]int{}}
}

type vhost struct {
	core.Topology
	line        int  // where it is first named
	listed      bool // under "vhosts"
	defaultType string
	typeFields  map[string]string // by queue: the "type" field, which an import ignores
	keyless     []int             // the Bindings that have no routing key
	parameters  []string          // the components that can move or drop messages
}

func (d *document) vhost(name string, line int) *vhost {
	found := d.vhosts[name]
	if found == nil {
		found = &vhost{line: line, typeFields: map[string]string{}}
		d.vhosts[name] = found
	}
	return found
}

// A parser adds one JSON text to a document.
type parser struct {
	*amqpjson.Reader
	*document
	list string // the one being read
}

// read reads the text, which is one object.
func (d *document) read(r *amqpjson.Reader) error {
	p := &parser{Reader: r, document: d}
	lists := map[string]func(line int){
		"vhosts": p.vhostEntry, "exchanges": p.exchange, "queues": p.queue, "bindings": p.binding, "policies": p.policy,
		"parameters": p.parameter, "users": p.user, "permissions": p.permission, "topic_permissions": p.permission,
	}
	p.OnNull = func(field []byte) {
		if name := string(field); p.list == "" && lists[name] != nil || slices.Contains(neverNull[p.list], name) {
			p.syntaxFault(p.Line(), `"`+name+`" is null`, "leave the field out")
		}
	}
	for member := range p.Fields("a definitions file") {
		switch field := string(member); {
		case lists[field] != nil:
			p.list, p.hasDefinitions = field, true
			for i := range p.Array(`"` + field + `"`) {
				if i == MaxEntries {
					p.Fail("more than the limit of %d %s", MaxEntries, field)
				}
				lists[field](p.Line())
			}
			p.list = ""
		case field == "original_vhost_name":
			p.vhost(p.Name(`"original_vhost_name"`), 0)
		case field == "metadata": // of the one vhost that was exported
			p.vhost("", 0).defaultType = p.defaultType()
		case (field == "rabbit_version" || field == "rabbitmq_version") && p.Peek() == '"':
			p.version = p.Text(field)
			p.hasRabbitMQVersion = p.hasRabbitMQVersion || field == "rabbitmq_version"
		default:
			p.Skip()
		}
	}
	if p.hasDefinitions && p.More() {
		p.FailAt(p.Line(), "invalid JSON: text follows the closing brace")
	}
	return p.Err()
}

// neverNull lists the fields that fail an import if they are null.
var neverNull = map[string][]string{
	"exchanges": {"arguments"}, "queues": {"arguments", "durable", "auto_delete"},
	"bindings": {"arguments"}, "policies": {"priority", "apply-to"},
}

// name reads a name. Unlike an import, it takes a number for one.
func (p *parser) name(what string) string {
	if p.Peek() == '0' {
		p.syntaxFault(p.Line(), what+" is a number", "put it in quotes")
	}
	return p.Name(what)
}

// unquoted notes a flag or number that is in quotes.
func (p *parser) unquoted(what string) string {
	if p.Peek() == '"' {
		p.syntaxFault(p.Line(), what+" is a string", "remove the quotes")
	}
	return what
}

func (p *parser) arguments() core.Table {
	table := p.Table(`"arguments"`)
	for _, value := range table {
		if value == nil {
			p.syntaxFault(p.Line(), "an argument is null", "remove the argument, or declare this over AMQP")
		}
	}
	return table
}

func (p *parser) defaultType() (name string) {
	for field := range p.Fields(`"metadata"`) {
		if string(field) == "default_queue_type" {
			name = p.Name(`"default_queue_type"`)
		} else {
			p.Skip()
		}
	}
	return name
}

func (p *parser) vhostEntry(line int) {
	var name, inMetadata, outside string
	for field := range p.Fields("a vhost") {
		switch string(field) {
		case "name":
			name = p.name("a vhost's name")
		case "metadata":
			inMetadata = p.defaultType()
		case "default_queue_type":
			outside = p.Name(`"default_queue_type"`)
		default:
			p.Skip()
		}
	}
	if inMetadata == "" && (outside == string(core.Quorum) || outside == string(core.Stream)) {
		p.syntaxFault(line, `a vhost has "default_queue_type" outside its "metadata"`, "move it there").Kind = Ignored
	}
	v := p.vhost(name, line)
	v.listed, v.defaultType = true, inMetadata
}

func (p *parser) exchange(line int) {
	x, vhost, named, saysDurable := core.Exchange{Durable: true}, "", false, false
	for field := range p.Fields("an exchange") {
		switch string(field) {
		case "name":
			x.Name, named = p.name("an exchange's name"), true
		case "vhost":
			vhost = p.name(`"vhost"`)
		case "type":
			x.Type = core.ExchangeType(p.Name(`"type"`))
		case "durable":
			saysDurable = p.Peek() != '"'
			x.Durable = p.Bool(`"durable"`)
		case "auto_delete":
			x.AutoDelete = p.Bool(`"auto_delete"`)
		case "internal":
			x.Internal, p.hasInternalField = p.Bool(`"internal"`), true
		case "arguments":
			x.Arguments = p.arguments()
		default:
			p.Skip()
		}
	}
	if !named {
		p.FailAt(line, `an exchange has no "name"`)
	}
	if !saysDurable && !IsReserved(x.Name) {
		p.syntaxFault(line, `an exchange does not set "durable" to true or false`, `add "durable": true`).only313 = true
	}
	v := p.vhost(vhost, line)
	v.Exchanges = append(v.Exchanges, x)
}

func (p *parser) queue(line int) {
	q, vhost, kind := core.Queue{Durable: true}, "", ""
	for field := range p.Fields("a queue") {
		switch string(field) {
		case "name":
			q.Name = p.name("a queue's name")
		case "vhost":
			vhost = p.name(`"vhost"`)
		case "type":
			kind = p.Name(`"type"`)
		case "durable":
			q.Durable = p.Bool(p.unquoted(`"durable"`))
		case "auto_delete":
			q.AutoDelete = p.Bool(p.unquoted(`"auto_delete"`))
		case "arguments":
			q.Arguments = p.arguments()
		default:
			p.Skip()
		}
	}
	if q.Name == "" {
		p.FailAt(line, `a queue has no "name"`)
	}
	v := p.vhost(vhost, line)
	v.Queues = append(v.Queues, q)
	if kind != "" {
		v.typeFields[q.Name] = kind
	}
}

func (p *parser) binding(line int) {
	var b core.Binding
	var vhost, kind string
	var hasSource, hasDestination, hasKey bool
	for field := range p.Fields("a binding") {
		switch string(field) {
		case "source":
			b.Source, hasSource = p.name(`"source"`), true
		case "vhost":
			vhost = p.name(`"vhost"`)
		case "destination":
			b.Destination, hasDestination = p.name(`"destination"`), true
		case "destination_type":
			kind = p.Name(`"destination_type"`)
			if b.ToExchange = kind == "exchange"; !b.ToExchange && kind != "queue" && kind != "" {
				p.Fail(`"destination_type" must be "queue" or "exchange", not %q`, kind)
			}
		case "routing_key":
			b.RoutingKey, hasKey = p.name(`"routing_key"`), true
		case "arguments":
			b.Arguments = p.arguments()
		default:
			p.Skip()
		}
	}
	if !hasSource || !hasDestination {
		p.FailAt(line, `a binding needs a "source" and a "destination"`)
	}
	if kind == "" {
		p.syntaxFault(line, `a binding has no "destination_type"`, `set it to "queue" or "exchange"`)
	}
	v := p.vhost(vhost, line)
	if !hasKey {
		v.keyless = append(v.keyless, len(v.Bindings))
	}
	if len(v.Bindings) == cap(v.Bindings) {
		v.Bindings = slices.Grow(v.Bindings, len(v.Bindings)) // doubling copies a long list far less than append
	}
	v.Bindings = append(v.Bindings, b)
}

func (p *parser) policy(line int) {
	var policy core.Policy
	vhost, hasPattern := "", false
	for field := range p.Fields("a policy") {
		switch string(field) {
		case "name":
			policy.Name = p.Name("a policy's name")
		case "vhost":
			vhost = p.name(`"vhost"`)
		case "pattern":
			policy.Pattern, hasPattern = p.Text(`"pattern"`), true
		case "apply-to":
			if policy.ApplyTo = p.Name(`"apply-to"`); policy.ApplyTo == "" {
				p.syntaxFault(line, `"apply-to" is empty`, "leave the field out")
			}
		case "apply_to", "applyTo":
			if p.Name(`"apply-to"`) != "all" {
				p.syntaxFault(line, `a policy misspells "apply-to"`, "correct it; as it is, the policy applies to all").Kind = Ignored
			}
		case "priority":
			policy.Priority = p.priority(p.Number(p.unquoted(`"priority"`)))
		case "definition":
			policy.Definition = p.Table(`"definition"`)
		default:
			p.Skip()
		}
	}
	p.addPolicy(line, vhost, policy, hasPattern)
}

func (p *parser) priority(number float64) int {
	if number != math.Trunc(number) || math.Abs(number) > 1<<53 {
		p.Fail(`"priority" must be a whole number`)
	}
	return int(number)
}

func (p *parser) addPolicy(line int, vhost string, policy core.Policy, hasPattern bool) {
	if policy.Name == "" || !hasPattern {
		p.FailAt(line, `a policy needs a "name" and a "pattern"`)
	}
	if len(policy.Pattern) > MaxPattern {
		p.FailAt(line, `"pattern" is longer than the limit of %d bytes`, MaxPattern)
	}
	v := p.vhost(vhost, line)
	v.Policies = append(v.Policies, policy)
}

func (p *parser) user(int) {
	for field := range p.Fields("a user") {
		if string(field) == "name" {
			p.users[p.Text("a user's name")] = true
		} else {
			p.Skip()
		}
	}
}

func (p *parser) permission(line int) {
	for field := range p.Fields("a permission") {
		if string(field) != "user" {
			p.Skip()
		} else if user := p.Text(`"user"`); p.permitted[user] == 0 {
			p.permitted[user] = line
		}
	}
}
