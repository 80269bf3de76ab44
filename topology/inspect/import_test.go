package inspect_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/topology/inspect"
)

var (
	importFiles = flag.Int("imports", 40, "random files to import into RabbitMQ")
	importSeed  = flag.Uint64("import-seed", 0, "seed of the first of them")
)

// Each random file goes to a vhost of its own on RabbitMQ, and to Check.
func TestCheckAgreesWithRabbitMQsImport(t *testing.T) {
	api := managementAPI{t, brokertest.APIURL(t)}
	var overview struct {
		Release string `json:"rabbitmq_version"`
	}
	api.get("overview", &overview)
	var whole, compared, withPolicy int
	// RabbitMQ 3 shows a queue's policies only with its statistics, seconds later, so files go in batches.
	const batchSize = 40
	for first := 0; first < *importFiles; first += batchSize {
		var batch []*trial
		for i := first; i < min(first+batchSize, *importFiles); i++ {
			batch = append(batch, api.importRandomFile(*importSeed+uint64(i), overview.Release))
		}
		for _, trial := range batch {
			queues := api.collect(trial)
			model, refusals := checkImport(t, trial.written)
			if (trial.failure == "") != (len(refusals) == 0) {
				t.Errorf("%s: RabbitMQ says %q and check says %q of %s", trial.vhost, trial.failure, refusals, trial.written)
			}
			if trial.failure == "" {
				whole++
			}
			for _, q := range queues {
				if difference := q.differsFrom(model); difference != "" {
					t.Errorf("%s: queue %s has %s in %s", trial.vhost, q.Name, difference, trial.written)
				}
				compared++
				withPolicy += min(1, len(q.Policy+q.OperatorPolicy))
			}
		}
	}
	t.Logf("RabbitMQ %s: %d of %d files imported whole; %d queues compared, %d with a policy",
		overview.Release, whole, *importFiles, compared, withPolicy)
	if whole == 0 || whole == *importFiles || withPolicy == 0 {
		t.Error("the files do not cover both outcomes, and policies")
	}
}

// checkImport returns the findings which say that an import is not whole.
func checkImport(t *testing.T, written []byte) (model *definitions.Model, refusals []string) {
	files, err := definitions.LoadAll("-", "", nil, bytes.NewReader(written))
	if err != nil {
		t.Fatal(err)
	}
	if model, err = files[0].Model(); err != nil {
		t.Fatal(err)
	}
	in, err := inspect.New(model, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	for _, f := range in.Check(nil) {
		if !f.Warning && (f.Rule == inspect.InvalidDeclaration || f.Rule == inspect.DanglingBinding) {
			refusals = append(refusals, f.Problem)
		}
	}
	return model, refusals
}

type importedQueue struct {
	Name, Type, Policy string
	OperatorPolicy     string          `json:"operator_policy"`
	Definition         json.RawMessage `json:"effective_policy_definition"`
}

func (q importedQueue) differsFrom(model *definitions.Model) string {
	if ours, _ := model.Queue(q.Name); string(ours.Type()) != q.Type {
		return fmt.Sprintf("the type %s, not %s", q.Type, ours.Type())
	}
	var choice core.PolicyChoice
	if i := slices.IndexFunc(model.Policies, func(c core.PolicyChoice) bool { return c.Type != "" && c.Name == q.Name }); i >= 0 {
		choice = model.Policies[i]
	}
	for _, p := range choice.Hidden { // RabbitMQ may break a tie either way
		if p.Name == q.Policy && p.Priority == choice.Policy.Priority {
			choice.Policy = p
		} else if p.Name == q.OperatorPolicy && p.Priority == choice.Operator.Priority {
			choice.Operator = p
		}
	}
	var names [2]string
	for i, p := range []*core.Policy{choice.Policy, choice.Operator} {
		if p != nil {
			names[i] = p.Name
		}
	}
	theirs, ours := object{}, object{}
	encoded, _ := json.Marshal(choice.Definition())
	_, _ = json.Unmarshal(encoded, &ours), json.Unmarshal(q.Definition, &theirs) // null and [] are empty
	if names != [2]string{q.Policy, q.OperatorPolicy} || fmt.Sprint(ours) != fmt.Sprint(theirs) {
		return fmt.Sprintf("the policies %q and %q with %v, not %q with %v", q.Policy, q.OperatorPolicy, theirs, names, ours)
	}
	return ""
}

type managementAPI struct {
	*testing.T
	url string
}

func (api managementAPI) call(method, path string, body []byte) (status int, answer []byte) {
	request, err := http.NewRequest(method, api.url+"/api/"+path, bytes.NewReader(body))
	if err != nil {
		api.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		api.Fatal(err)
	}
	defer response.Body.Close()
	if answer, err = io.ReadAll(response.Body); err != nil {
		api.Fatal(err)
	}
	return response.StatusCode, answer
}

// get leaves result alone if there is no such vhost.
func (api managementAPI) get(path string, result any) {
	if status, answer := api.call(http.MethodGet, path, nil); status != http.StatusNotFound && json.Unmarshal(answer, result) != nil {
		api.Fatalf("%s: %d %s", path, status, answer)
	}
}

// A trial is the import of one file.
type trial struct {
	vhost   string
	file    object
	written []byte
	failure string // why the import is not whole
}

func (api managementAPI) importRandomFile(seed uint64, release string) *trial {
	t := &trial{vhost: fmt.Sprintf("mqbench-import-seed%d-%x", seed, rand.Uint32())}
	t.file = randomFile(rand.New(rand.NewPCG(seed, 14)), t.vhost)
	t.file["rabbit_version"] = release
	t.written, _ = json.Marshal(t.file)
	api.Cleanup(func() { api.call(http.MethodDelete, "vhosts/"+t.vhost, nil) })
	if status, answer := api.call(http.MethodPost, "definitions", t.written); status != http.StatusNoContent {
		t.failure = fmt.Sprintf("%d %.200s", status, answer)
	}
	return t
}

// collect returns the queues that t made, notes if something is left out, and deletes the vhost.
func (api managementAPI) collect(t *trial) (queues []importedQueue) {
	defer api.call(http.MethodDelete, "vhosts/"+t.vhost, nil)
	api.get("queues/"+t.vhost+"?disable_stats=true", &queues)
	poll, deadline := time.Tick(100*time.Millisecond), time.Now().Add(time.Minute)
	for ; slices.ContainsFunc(queues, func(q importedQueue) bool { return q.Definition == nil }); <-poll {
		queues = nil
		if api.get("queues/"+t.vhost, &queues); time.Now().After(deadline) {
			api.Fatalf("%s: no statistics for %v", t.vhost, queues)
		}
	}
	var exchanges []struct{ Name string }
	api.get("exchanges/"+t.vhost+"?disable_stats=true", &exchanges)
	exchanges = slices.DeleteFunc(exchanges, func(x struct{ Name string }) bool { return definitions.IsReserved(x.Name) })
	if t.failure == "" && (len(queues) != len(t.file["queues"].([]object)) || len(exchanges) != len(t.file["exchanges"].([]object))) {
		t.failure = "a queue or exchange is left out"
	}
	return queues
}

type object = map[string]any

// sampleValues has sound values for the settings of all versions. It is written apart from
// core's table, and says nothing of which queue takes which, or as argument or key.
var sampleValues = map[string][]any{
	"message-ttl": {0, 500, 60000}, "expires": {600000, 900000}, "max-length": {0, 5, 100}, "max-length-bytes": {1000, 90000},
	"overflow": {"drop-head", "reject-publish", "reject-publish-dlx"}, "dead-letter-exchange": {"x0", ""},
	"dead-letter-routing-key": {"k"}, "dead-letter-strategy": {"at-least-once", "at-most-once"}, "delivery-limit": {-1, 0, 3, 30},
	"max-priority": {0, 5, 255}, "single-active-consumer": {true, false}, "consumer-timeout": {600000},
	"max-in-memory-length": {0, 10}, "max-in-memory-bytes": {1000}, "queue-mode": {"lazy", "default"}, "queue-version": {1, 2},
	"queue-leader-locator":      {"balanced", "client-local", "least-leaders", "min-masters"},
	"queue-master-locator":      {"min-masters", "balanced"},
	"quorum-initial-group-size": {1, 3}, "target-group-size": {1, 3}, "max-age": {"7D", "1h"}, "initial-cluster-size": {1, 3},
	"stream-max-segment-size-bytes": {5000000}, "stream-filter-size-bytes": {16, 32}, "alternate-exchange": {"x0"},
	"ha-mode": {"all", "exactly"}, "ha-params": {2}, "ha-sync-mode": {"automatic"}, "unheard-of": {1},
}

// randomFile returns definitions of which about half have a fault.
func randomFile(random *rand.Rand, vhost string) object {
	rarely := func(oneIn int) bool { return random.IntN(oneIn) == 0 }
	pick := func(choices ...any) any { return choices[random.IntN(len(choices))] }
	// settings mostly draws on the likely names.
	settings := func(prefix string, count int, likely string) object {
		table := object{}
		for range count {
			names := strings.Fields(likely)
			if rarely(10) {
				names = slices.Sorted(maps.Keys(sampleValues))
			}
			name := names[random.IntN(len(names))]
			if table[prefix+name] = pick(sampleValues[name]...); rarely(60) {
				table[prefix+name] = pick("5000", -1, 0, 256_000, 1.5, true, "nonsense", 400_000_000_000)
			}
		}
		return table
	}
	const limits = "message-ttl max-length max-length-bytes overflow expires "
	defaultType := pick("", "", "classic", "quorum", "quorum", "stream")
	metadata := object{"description": "", "tags": []any{}}
	if defaultType != "" {
		metadata["default_queue_type"] = defaultType
	}
	var queues, exchanges, bindings []object
	policies, parameters := []object{}, []object{}
	for i := range 1 + random.IntN(4) {
		kind := pick("", "", "", "classic", "classic", "quorum", "quorum", "stream", "undefined")
		likely := limits + "dead-letter-exchange single-active-consumer"
		if kind == "stream" || defaultType == "stream" && (kind == "" || kind == "undefined") {
			likely = "max-length-bytes max-age"
		}
		arguments := settings("x-", random.IntN(3), likely)
		if kind != "" {
			arguments["x-queue-type"] = kind
		}
		q := object{"name": fmt.Sprint(pick("a.", "b."), i), "durable": !rarely(15), "auto_delete": rarely(20), "arguments": arguments}
		if rarely(8) {
			q["type"] = pick("classic", "quorum")
		} else if rarely(100) {
			q["name"] = fmt.Sprint("amq.mine", i)
		}
		queues = append(queues, q)
	}
	for i := range 1 + random.IntN(2) {
		kind := pick("direct", "topic", "fanout", "headers", "x-consistent-hash")
		x := object{"name": fmt.Sprint("x", i), "type": kind, "durable": true, "auto_delete": false, "internal": false,
			"arguments": object{}}
		b := object{
			"source": x["name"], "destination": queues[random.IntN(len(queues))]["name"], "destination_type": "queue",
			"routing_key": "2", "arguments": object{},
		}
		switch random.IntN(100) {
		case 0:
			x["type"] = pick("Topic", "")
		case 1:
			x["name"] = "amq.mine"
		case 2:
			x["type"], x["arguments"] = "x-consistent-hash", object{"hash-property": pick("message_id", "type"), "hash-header": "h"}
		case 3:
			delete(x, "durable")
		case 4:
			b[pick("source", "destination").(string)] = "gone"
		case 5:
			delete(b, "destination_type")
		case 6, 7, 8:
			b["routing_key"] = pick("0", "#", "+2", "")
		case 9, 10, 11:
			b["arguments"] = object{"x-match": pick("any", "ALL", "all-with-x"), "h": pick(1, nil)}
		}
		exchanges, bindings = append(exchanges, x), append(bindings, b)
	}
	policy := func(likely string) object {
		return object{
			"pattern": pick("", "^a", `^b\.`, "[01]$", `^(?!b)`), "priority": random.IntN(5),
			"definition": settings("", 1+random.IntN(3), likely),
			"apply-to":   pick("all", "queues", "queues", "queues", "classic_queues", "quorum_queues", "streams", "exchanges"),
		}
	}
	for i := range random.IntN(4) {
		p := policy(limits + limits + "dead-letter-exchange delivery-limit queue-mode max-age queue-leader-locator queue-version")
		p["name"] = fmt.Sprint("p", i)
		policies = append(policies, p)
	}
	for i := range max(0, random.IntN(5)-2) {
		parameters = append(parameters,
			object{"component": "operator_policy", "name": fmt.Sprint("o", i), "value": policy(limits + "delivery-limit")})
	}
	for _, entry := range slices.Concat(queues, exchanges, bindings, policies, parameters) {
		entry["vhost"] = vhost
	}
	return object{
		"vhosts": []object{{"name": vhost, "metadata": metadata}}, "queues": queues, "exchanges": exchanges, "bindings": bindings,
		"policies": policies, "parameters": parameters,
	}
}
