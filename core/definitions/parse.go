package definitions

import (
	"fmt"
	"math"
	"slices"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
)

// A document is a whole definitions file.
type document struct {
	vhosts map[string]*vhost // "" holds the entries that name none

	// An export by rabbitmqctl has the first and lacks the second.
	hasRabbitMQVersion, hasInternalField bool
}

type vhost struct {
	core.Topology
	parameters []string // the components that can move or drop messages
}

func (d *document) vhost(name string) *vhost {
	found := d.vhosts[name]
	if found == nil {
		found = &vhost{}
		d.vhosts[name] = found
	}
	return found
}

type parser struct {
	*amqpjson.Reader
	document
}

func parse(name string, data []byte) (*document, error) {
	p := parser{amqpjson.NewReader(name, data), document{vhosts: map[string]*vhost{}}}
	if !p.More() {
		return nil, fmt.Errorf("%s: the file is empty", name)
	}
	lists := map[string]func(line int){
		"vhosts": p.vhostEntry, "exchanges": p.exchange, "queues": p.queue,
		"bindings": p.binding, "policies": p.policy, "parameters": p.parameter,
	}
	recognised := false
	for member := range p.Fields("a definitions file") {
		switch field := string(member); {
		case lists[field] != nil:
			recognised = true
			for i := range p.Array(`"` + field + `"`) {
				if i == MaxEntries {
					p.Fail("more than the limit of %d %s", MaxEntries, field)
				}
				lists[field](p.Line())
			}
		case field == "original_vhost_name":
			p.vhost(p.Name(`"original_vhost_name"`))
		default:
			p.hasRabbitMQVersion = p.hasRabbitMQVersion || field == "rabbitmq_version"
			p.Skip()
		}
	}
	if p.Err() == nil && !recognised {
		return nil, fmt.Errorf(`%s: not a RabbitMQ definitions file: it has no "exchanges", "queues" or "bindings"`, name)
	}
	if p.More() {
		p.FailAt(p.Line(), "invalid JSON: text follows the closing brace")
	}
	return &p.document, p.Err()
}

func (p *parser) vhostEntry(int) {
	for field := range p.Fields("a vhost") {
		if string(field) == "name" {
			p.vhost(p.Name("a vhost's name"))
		} else {
			p.Skip()
		}
	}
}

func (p *parser) exchange(line int) {
	x, vhost, named := core.Exchange{Durable: true}, "", false
	for field := range p.Fields("an exchange") {
		switch string(field) {
		case "name":
			x.Name, named = p.Name("an exchange's name"), true
		case "vhost":
			vhost = p.Name(`"vhost"`)
		case "type":
			x.Type = core.ExchangeType(p.Name(`"type"`))
		case "durable":
			x.Durable = p.Bool(`"durable"`)
		case "auto_delete":
			x.AutoDelete = p.Bool(`"auto_delete"`)
		case "internal":
			x.Internal, p.hasInternalField = p.Bool(`"internal"`), true
		case "arguments":
			x.Arguments = p.Table(`"arguments"`)
		default:
			p.Skip()
		}
	}
	if !named {
		p.FailAt(line, `an exchange has no "name"`)
	}
	v := p.vhost(vhost)
	v.Exchanges = append(v.Exchanges, x)
}

func (p *parser) queue(line int) {
	q, vhost, kind := core.Queue{Durable: true}, "", ""
	for field := range p.Fields("a queue") {
		switch string(field) {
		case "name":
			q.Name = p.Name("a queue's name")
		case "vhost":
			vhost = p.Name(`"vhost"`)
		case "type":
			kind = p.Name(`"type"`)
		case "durable":
			q.Durable = p.Bool(`"durable"`)
		case "auto_delete":
			q.AutoDelete = p.Bool(`"auto_delete"`)
		case "arguments":
			q.Arguments = p.Table(`"arguments"`)
		default:
			p.Skip()
		}
	}
	if q.Name == "" {
		p.FailAt(line, `a queue has no "name"`)
	}
	if (kind == "quorum" || kind == "stream") && q.Arguments[queueTypeArgument] == nil {
		if q.Arguments == nil {
			q.Arguments = core.Table{}
		}
		q.Arguments[queueTypeArgument] = kind
	}
	v := p.vhost(vhost)
	v.Queues = append(v.Queues, q)
}

func (p *parser) binding(line int) {
	var b core.Binding
	vhost, hasSource, hasDestination := "", false, false
	for field := range p.Fields("a binding") {
		switch string(field) {
		case "source":
			b.Source, hasSource = p.Name(`"source"`), true
		case "vhost":
			vhost = p.Name(`"vhost"`)
		case "destination":
			b.Destination, hasDestination = p.Name(`"destination"`), true
		case "destination_type":
			kind := p.Name(`"destination_type"`)
			if b.ToExchange = kind == "exchange"; !b.ToExchange && kind != "queue" && kind != "" {
				p.Fail(`"destination_type" must be "queue" or "exchange", not %q`, kind)
			}
		case "routing_key":
			b.RoutingKey = p.Name(`"routing_key"`)
		case "arguments":
			b.Arguments = p.Table(`"arguments"`)
		default:
			p.Skip()
		}
	}
	if !hasSource || !hasDestination {
		p.FailAt(line, `a binding needs a "source" and a "destination"`)
	}
	v := p.vhost(vhost)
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
			vhost = p.Name(`"vhost"`)
		case "pattern":
			if policy.Pattern, hasPattern = p.Text(`"pattern"`), true; len(policy.Pattern) > MaxPattern {
				p.Fail(`"pattern" is longer than the limit of %d bytes`, MaxPattern)
			}
		case "apply-to", "apply_to":
			policy.ApplyTo = p.Name(`"apply-to"`)
		case "priority":
			priority := p.Number(`"priority"`)
			if priority != math.Trunc(priority) || math.Abs(priority) > 1<<53 {
				p.Fail(`"priority" must be a whole number`)
			}
			policy.Priority = int(priority)
		case "definition":
			policy.Definition = p.Table(`"definition"`)
		default:
			p.Skip()
		}
	}
	if policy.Name == "" || !hasPattern {
		p.FailAt(line, `a policy needs a "name" and a "pattern"`)
	}
	v := p.vhost(vhost)
	v.Policies = append(v.Policies, policy)
}

// parameter keeps only the component's name: values hold URIs with passwords.
func (p *parser) parameter(int) {
	var component, vhost string
	for field := range p.Fields("a parameter") {
		switch string(field) {
		case "component":
			component = p.Name(`"component"`)
		case "vhost":
			vhost = p.Name(`"vhost"`)
		default:
			p.Skip()
		}
	}
	if component != "vhost-limits" {
		v := p.vhost(vhost)
		v.parameters = append(v.parameters, component)
	}
}
