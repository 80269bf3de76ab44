package definitions

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/mqbench/mqbench/core"
)

// parameter reads a runtime parameter. Values hold URIs with passwords, so only chosen fields are kept.
func (p *parser) parameter(line int) {
	var component, vhost, name string
	var value core.Table
	for field := range p.Fields("a parameter") {
		switch string(field) {
		case "component":
			component = p.Name(`"component"`)
		case "vhost":
			vhost = p.name(`"vhost"`)
		case "name":
			name = p.Text(`"name"`)
		case "value":
			value, _ = p.Value(`"value"`).(core.Table)
		default:
			p.Skip()
		}
	}
	v := p.vhost(vhost, line)
	switch component {
	case "vhost-limits":
	case "operator_policy":
		p.operatorPolicy(line, vhost, name, value)
	case "shovel":
		vhost = cmp.Or(vhost, DefaultVhost)
		v.Shovels = append(v.Shovels, core.Shovel{Name: name, From: shovelEnd(value, "src-", vhost), To: shovelEnd(value, "dest-", vhost)})
		fallthrough
	default:
		v.parameters = append(v.parameters, component)
	}
}

func (p *parser) operatorPolicy(line int, vhost, name string, value core.Table) {
	policy := core.Policy{Name: name, Operator: true, ApplyTo: textOf(value["apply-to"])}
	policy.Definition, _ = value["definition"].(core.Table)
	switch priority := value["priority"].(type) {
	case int64:
		policy.Priority = p.priority(float64(priority))
	case float64:
		policy.Priority = p.priority(priority)
	default:
		p.syntaxFault(line, `an operator policy has no number as its "priority"`, `add "priority": 0`)
	}
	if policy.ApplyTo == "" {
		policy.ApplyTo = "exchanges" // where its keys have no effect
		p.syntaxFault(line, `an operator policy has no "apply-to", and so fits no queue`, `add "apply-to": "queues"`).Kind = Ignored
	}
	var hasPattern bool
	policy.Pattern, hasPattern = value["pattern"].(string)
	p.addPolicy(line, vhost, policy, hasPattern)
}

func shovelEnd(value core.Table, prefix, vhost string) core.ShovelEnd {
	end := core.ShovelEnd{
		Queue: textOf(value[prefix+"queue"]), Exchange: textOf(value[prefix+"exchange"]), Key: textOf(value[prefix+"exchange-key"]),
	}
	uri := value[prefix+"uri"]
	if list, _ := uri.([]any); len(list) > 0 {
		uri = list[0]
	}
	if parsed, err := url.Parse(textOf(uri)); err == nil && parsed.Scheme != "" {
		host := parsed.Hostname()
		end.Local = (host == "" || host == "localhost" || host == "127.0.0.1") &&
			cmp.Or(strings.TrimPrefix(parsed.Path, "/"), DefaultVhost) == vhost
	}
	return end
}

func textOf(value any) string {
	text, _ := value.(string)
	return text
}
