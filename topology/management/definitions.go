package management

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/input"
	"github.com/mqbench/mqbench/internal/text"
)

// ExportStart is how every export begins, which tells it from a file of the user's.
const ExportStart = "{\n \"written_by\": \"mqbench\",\n"

// privateCopy matches the names of the queues and exchanges that a run on the broker declares for itself.
var privateCopy = regexp.MustCompile(`^mqbench-[a-z2-7]{10}[.-]`)

// IsPrivateCopy reports whether a queue or exchange belongs to a run of mqbench. Exports leave those out.
func IsPrivateCopy(name string) bool { return privateCopy.MatchString(name) }

// ExportedName returns a queue's name in an export. Only the broker may declare one that starts with "amq.", so that becomes "amq-".
func ExportedName(queue string) string {
	if rest, reserved := strings.CutPrefix(queue, "amq."); reserved {
		return "amq-" + rest
	}
	return queue
}

// A declaration is an exchange or a queue. Tables stay JSON, as decoding would lose the difference between 1 and 1.0.
type declaration struct {
	Name       string          `json:"name"`
	Type       string          `json:"type"`
	Durable    bool            `json:"durable"`
	AutoDelete bool            `json:"auto_delete"`
	Internal   bool            `json:"internal,omitempty"`
	Arguments  json.RawMessage `json:"arguments,omitempty"`
}

type listedQueue struct {
	declaration
	OperatorPolicy string          `json:"operator_policy"`
	Effective      json.RawMessage `json:"effective_policy_definition"`
}

// typed returns the declaration with the queue's type among its arguments, which lack it if it is the vhost's default.
func (q listedQueue) typed() declaration {
	if q.Type == string(core.Quorum) || q.Type == string(core.Stream) {
		var declared map[string]json.RawMessage
		_ = json.Unmarshal(q.Arguments, &declared) // none may be written as []
		arguments := map[string]json.RawMessage{"x-queue-type": json.RawMessage(strconv.Quote(q.Type))}
		maps.Copy(arguments, declared)
		q.Arguments, _ = json.Marshal(arguments) // all are valid JSON
	}
	return q.declaration
}

type binding struct {
	Source          string          `json:"source"`
	Destination     string          `json:"destination"`
	DestinationType string          `json:"destination_type"`
	RoutingKey      string          `json:"routing_key"`
	Arguments       json.RawMessage `json:"arguments,omitempty"`
}

type policy struct {
	Name       string          `json:"name"`
	Pattern    string          `json:"pattern"`
	ApplyTo    string          `json:"apply-to"`
	Priority   int64           `json:"priority"`
	Definition json.RawMessage `json:"definition"`
}

// An Export is a vhost's topology, put together from the API's lists: /api/definitions is for administrators only.
type Export struct {
	*definitions.File
	// JSON is a definitions file. It has no users, permissions or parameters.
	JSON []byte
}

// Load connects and returns the vhost's topology, as definitions.Load does for a file.
func Load(ctx context.Context, o Options) (*definitions.File, error) {
	c, err := Connect(ctx, o)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	export, err := c.Export(ctx, nil)
	return export.File, err
}

// Export reads the vhost's topology, with its exclusive queues but without those to leave out.
func (c *Client) Export(ctx context.Context, leaveOut map[string]bool) (Export, error) {
	const declared = "name,type,durable,auto_delete,arguments,"
	queues, err := paged[listedQueue](ctx, c, c.inVhost("queues"), declared+"operator_policy,effective_policy_definition")
	if err != nil {
		return Export{}, err
	}
	exchanges, err := paged[declaration](ctx, c, c.inVhost("exchanges"), declared+"internal")
	if err != nil {
		return Export{}, err
	} else if len(exchanges) == 0 { // every vhost has the built-in ones
		return Export{}, fmt.Errorf("%s: vhost %q looks empty to user %q; %s", c.Address, c.Vhost, c.user, c.grant())
	}
	bindings, err := list[binding](ctx, c, c.inVhost("bindings"), "source,destination,destination_type,routing_key,arguments")
	if err != nil {
		return Export{}, err
	}
	var notes []string
	policies, err := list[policy](ctx, c, c.inVhost("policies"), "name,pattern,apply-to,priority,definition")
	refusal, refused := errors.AsType[*StatusError](err)
	if refused = refused && refusal.Status == http.StatusUnauthorized; refused {
		notes = append(notes, "the policies cannot be read, so an alternate exchange that one sets is missing; those of queues are kept")
	} else if err != nil {
		return Export{}, err
	}
	if c.OtherVhosts != nil {
		others := text.Some(c.OtherVhosts, strconv.Quote)
		notes = append(notes, fmt.Sprintf("reading vhost %q; the broker also has %s (use --vhost)", c.Vhost, others))
	}

	var plain []declaration
	byEffect := map[string][]string{} // the queues whose settings the listed policies do not explain
	for _, q := range queues {
		unexplained := refused || q.OperatorPolicy != "" || ExportedName(q.Name) != q.Name
		if q.Name = ExportedName(q.Name); IsPrivateCopy(q.Name) || leaveOut[q.Name] {
			continue
		}
		if plain = append(plain, q.typed()); unexplained && len(q.Effective) > len("{}") {
			byEffect[string(q.Effective)] = append(byEffect[string(q.Effective)], q.Name)
		}
	}
	for i, b := range bindings {
		if b.DestinationType == "queue" {
			bindings[i].Destination = ExportedName(b.Destination)
		}
	}
	out := bytes.NewBufferString(ExportStart)
	err = errors.Join(
		writeList(out, "exchanges", slices.DeleteFunc(exchanges, func(x declaration) bool {
			return definitions.IsReserved(x.Name) || IsPrivateCopy(x.Name)
		})),
		writeList(out, "queues", plain),
		writeList(out, "bindings", slices.DeleteFunc(bindings, func(b binding) bool {
			return b.Source == "" || IsPrivateCopy(b.Source) || IsPrivateCopy(b.Destination) ||
				b.DestinationType == "queue" && leaveOut[b.Destination]
		})),
		writeList(out, "policies", withEffects(policies, byEffect)),
	)
	if err != nil {
		return Export{}, err
	}
	vhost, _ := json.Marshal(c.Vhost) // a string cannot fail
	fmt.Fprintf(out, " \"original_vhost_name\": %s\n}\n", vhost)
	export := Export{JSON: text.PrintableJSON(out.Bytes())}
	if export.File, err = definitions.Load(input.Stdin, "", bytes.NewReader(export.JSON)); err != nil {
		return Export{}, errors.New(c.Address + strings.TrimPrefix(err.Error(), input.Name(input.Stdin)))
	}
	export.Notes = append(notes, export.Notes...)
	return export, nil
}

// withEffects adds policies that outrank the others, and give each queue that they name its effective definition.
func withEffects(policies []policy, byEffect map[string][]string) []policy {
	const room = definitions.MaxPattern - len("^(?:|)$")
	var priority int64
	for _, p := range policies {
		priority = max(priority, p.Priority+1)
	}
	for _, effect := range slices.Sorted(maps.Keys(byEffect)) {
		for names := byEffect[effect]; len(names) > 0; {
			pattern := regexp.QuoteMeta(names[0])
			for names = names[1:]; len(names) > 0 && len(pattern)+2*len(names[0]) <= room; names = names[1:] {
				pattern += "|" + regexp.QuoteMeta(names[0])
			}
			name := "effective-" + strconv.Itoa(len(policies)+1)
			policies = append(policies, policy{name, "^(?:" + pattern + ")$", "queues", priority, json.RawMessage(effect)})
		}
	}
	return policies
}

// writeList writes a field of the definitions with an item on each line, so that two exports compare well.
func writeList[T any](out *bytes.Buffer, field string, items []T) error {
	fmt.Fprintf(out, " %q: [", field)
	separator := ""
	for _, item := range items {
		line, err := json.Marshal(item)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\n  %s", separator, line)
		separator = ","
	}
	out.WriteString("\n ],\n")
	return nil
}
