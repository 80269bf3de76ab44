package definitions

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
)

// A resourceKind tells how the spec of one of the messaging topology operator's resources
// becomes an entry of a definitions file.
type resourceKind struct {
	list string
	// fields gives the entry's name for each field of the spec that is kept, and its JSON if the spec lacks it.
	fields map[string][2]string
}

var (
	policyFields = map[string][2]string{
		"name": {"name"}, "vhost": {"vhost", `"/"`}, "pattern": {"pattern"}, "applyTo": {"apply-to"},
		"priority": {"priority"}, "definition": {"definition"},
	}
	resourceKinds = map[string]resourceKind{
		"Exchange": {"exchanges", map[string][2]string{
			"name": {"name"}, "vhost": {"vhost", `"/"`}, "type": {"type", `"direct"`}, "durable": {"durable", "false"},
			"autoDelete": {"auto_delete"}, "arguments": {"arguments"},
		}},
		"Queue": {"queues", map[string][2]string{
			"name": {"name"}, "vhost": {"vhost", `"/"`}, "type": {"type"}, "durable": {"durable", "false"},
			"autoDelete": {"auto_delete"}, "arguments": {"arguments"},
		}},
		"Binding": {"bindings", map[string][2]string{
			"source": {"source"}, "vhost": {"vhost", `"/"`}, "destination": {"destination"}, "destinationType": {"destination_type"},
			"routingKey": {"routing_key", `""`}, "arguments": {"arguments"},
		}},
		"Policy":         {"policies", policyFields},
		"OperatorPolicy": {"policies", policyFields},
	}
)

// resource reads one of the operator's resources. Those for users and clusters hold no topology.
func (y *yamlReader) resource(n *yaml.Node, kind string) error {
	spec := field(n, "spec")
	get := func(name string) string { return scalar(field(spec, name)) }
	vhostName := cmp.Or(get("vhost"), DefaultVhost)
	if vhost := field(spec, "vhost"); vhost != nil && vhost.Tag != "!!str" {
		return y.fail(vhost, `"vhost" must be a string; put it in quotes`)
	}
	if cluster := scalar(field(field(spec, "rabbitmqClusterReference"), "name")); cluster != "" {
		if y.clusters[cluster] = true; len(y.clusters) > 1 {
			return y.fail(n, "the resources are for more than one broker (%v); give one broker's", nameSet(y.clusters))
		}
	}
	switch kind {
	case "Vhost":
		v := y.vhost(get("name"), 0)
		v.line, v.defaultType, y.hasDefinitions = 0, get("defaultQueueType"), true // it needs no entry in a list
	case "Shovel":
		v := y.vhost(vhostName, n.Line)
		v.parameters = append(v.parameters, "shovel")
		from := core.ShovelEnd{Queue: get("srcQueue"), Exchange: get("srcExchange"), Key: get("srcExchangeKey")}
		v.Shovels = append(v.Shovels, core.Shovel{Name: get("name"), From: from})
	case "Federation":
		v := y.vhost(vhostName, n.Line)
		v.parameters = append(v.parameters, "federation-upstream")
	case "SuperStream":
		return y.superStream(n, spec, y.vhost(vhostName, n.Line))
	case "Exchange", "Queue", "Binding", "Policy", "OperatorPolicy":
		if spec == nil {
			return y.fail(n, "the %s has no spec", kind)
		}
		if err := y.entry(spec, resourceKinds[kind]); err != nil {
			return err
		}
		finish(y.vhost(vhostName, n.Line), kind)
	case "RabbitmqCluster", "User", "Permission", "TopicPermission", "SchemaReplication":
	default:
		y.hasDefinitions = true
		return y.fail(n, "the RabbitMQ operators have no kind %q%s", kind, text.Suggestion(kind, slices.Sorted(maps.Keys(resourceKinds))))
	}
	return nil
}

func (y *yamlReader) entry(spec *yaml.Node, kind resourceKind) error {
	names := slices.Sorted(maps.Keys(kind.fields))
	for _, m := range keyValues(spec) {
		if nearest, found := text.Nearest(m.key.Value, names); found && nearest != m.key.Value {
			return y.fail(m.key, "unknown field %q; did you mean %q?", m.key.Value, nearest)
		}
	}
	j, comma := y.newJSON(spec), ""
	j.write(`{"`, kind.list, `":[{`)
	for _, name := range names {
		renamed, fallback := kind.fields[name][0], kind.fields[name][1]
		value := field(spec, name)
		if value == nil || value.Kind == yaml.ScalarNode && value.Value == "" && fallback != "" {
			if fallback != "" {
				j.write(comma, quote(renamed), ":", fallback)
				comma = ","
			}
			continue
		}
		j.write(comma, quote(renamed), ":")
		j.value(value, 0)
		comma = ","
	}
	j.write("}]}")
	return j.parse()
}

// finish does to the entry that v has just got what the operator does and an import would not.
func finish(v *vhost, kind string) {
	switch kind {
	case "Queue":
		q := &v.Queues[len(v.Queues)-1]
		if queueType := v.typeFields[q.Name]; queueType != "" {
			q.Arguments = q.Arguments.With(queueTypeArgument, queueType)
		}
	case "OperatorPolicy":
		p := &v.Policies[len(v.Policies)-1]
		p.Operator, p.ApplyTo = true, cmp.Or(p.ApplyTo, "queues")
	}
}

// maxPartitions bounds what one line of a SuperStream can declare.
const maxPartitions = 1_000

// superStream adds a direct exchange, and a stream for each partition.
func (y *yamlReader) superStream(n, spec *yaml.Node, v *vhost) error {
	name := scalar(field(spec, "name"))
	count, err := strconv.Atoi(cmp.Or(scalar(field(spec, "partitions")), "3"))
	if err != nil || name == "" || count < 1 || count > maxPartitions || len(v.Queues)+count > MaxEntries {
		return y.fail(n, "a SuperStream needs a name, and from 1 to %d partitions", maxPartitions)
	}
	y.hasDefinitions = true
	v.Exchanges = append(v.Exchanges, core.Exchange{Name: name, Type: core.Direct, Durable: true})
	keys := field(spec, "routingKeys")
	for i := range count {
		key := strconv.Itoa(i)
		if keys != nil && i < len(keys.Content) {
			key = dealias(keys.Content[i]).Value
		}
		partition := fmt.Sprintf("%s-%s", name, key)
		if len(partition) > core.MaxNameBytes {
			return y.fail(n, "a partition's name is longer than %d bytes", core.MaxNameBytes)
		}
		v.Queues = append(v.Queues,
			core.Queue{Name: partition, Durable: true, Arguments: core.Table{queueTypeArgument: string(core.Stream)}})
		v.Bindings = append(v.Bindings, core.Binding{Source: name, Destination: partition, RoutingKey: key})
	}
	return nil
}
