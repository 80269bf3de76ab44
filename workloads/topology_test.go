package workloads

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
)

// randomTopology returns the settings for a few queues that expire, overflow
// and dead-letter into each other through three exchanges.
func randomTopology(t *testing.T, random *rand.Rand) string {
	type table = map[string]any
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	exchange := func() string { return pick("x", "y", "z") }
	key := func() string { return pick("a", "b") }
	var queues, bindings []table
	for i := range 4 {
		name, arguments := fmt.Sprint("q", i), table{}
		if random.IntN(2) == 0 {
			arguments["x-message-ttl"] = random.IntN(20)
		}
		if random.IntN(2) == 0 {
			arguments["x-max-length"], arguments["x-overflow"] = random.IntN(5), pick("drop-head", "reject-publish", "reject-publish-dlx")
		}
		if random.IntN(3) > 0 {
			arguments["x-dead-letter-exchange"] = exchange()
		}
		queues = append(queues, table{"name": name, "arguments": arguments})
		for range 2 {
			bindings = append(bindings, table{"source": exchange(), "destination": name, "routing_key": key(), "destination_type": "queue"})
		}
	}
	definitions, err := json.Marshal(table{"queues": queues, "bindings": bindings, "exchanges": []table{
		{"name": "x", "type": "direct", "arguments": table{"alternate-exchange": "y"}},
		{"name": "y", "type": "fanout"},
		{"name": "z", "type": "x-delayed-message", "arguments": table{"x-delayed-type": "direct"}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	var traffic string
	for range 4 {
		headers := pick(`{}`, `{"CC": ["a"]}`, `{"BCC": ["b"]}`, `{"x-delay": 7}`)
		traffic += fmt.Sprintf(`{"exchange": %q, "routing_key": %q, "headers": %s}`+"\n", exchange(), key(), headers)
	}
	return fmt.Sprintf("definitions=%s traffic=%s holding=%s",
		writeFile(t, "definitions.json", string(definitions)), writeFile(t, "traffic.jsonl", traffic), pick("", "q0"))
}

func TestSoundBrokerShowsNoFaultOnAnyTopology(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			run := onFakeClock(t, randomTopology(t, rand.New(rand.NewPCG(seed, 0)))+
				" count=60 rate=2000 producers=2 consumers=1 prefetch=2 work=2ms", nil)
			if a := run.Audit; a.Faults() > 0 || a.Published != 60 || a.Undrained > 0 && run.Params["holding"].Text == "" {
				t.Errorf("got %+v", a)
			}
		})
	}
}
