package definitions_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/text"
)

const (
	oneQueue = `{"queues":[{"name":"q","arguments":{"x-max-length":1000}}]}`
	resource = "---\napiVersion: rabbitmq.com/v1beta1\nkind: "
	asQueue  = "[] [{q true false map[x-max-length:1000]}] [] []"
)

func sample(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", "forms", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func secret(content string) string {
	return "apiVersion: v1\nkind: Secret\ndata:\n  password: ZZZZ\n  d.json: " + base64.StdEncoding.EncodeToString([]byte(content))
}

func TestKubernetesForms(t *testing.T) {
	for _, c := range [][2]string{
		{sample(t, "configmap.yaml"),
			"[{in direct true false false map[]}] [{work true false map[x-queue-type:quorum]}] [{in work false w map[]}] []"},
		{sample(t, "helm-values.yaml"),
			"[{ledger direct true false false map[]}] [{postings true false map[x-single-active-consumer:true]}] " +
				"[{ledger postings false post map[]}] []"},
		{sample(t, "operator.yaml"),
			"[{alerts direct true false false map[]}] [{pager true false map[]}] [{alerts pager false page map[]}] []"},
		{secret(oneQueue), asQueue},
		{"kind: Service\napiVersion: v1\n---\n---\nkind: Secret\napiVersion: v1\nstringData:\n  d: >-\n    " + oneQueue + "\n  # end\n",
			asQueue},
		{`{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"ConfigMap","metadata":{"annotations":{"old":` +
			strconv.Quote(oneQueue) + `}},"data":{"d":` + strconv.Quote(oneQueue) + `}}]}`, asQueue},
		{"base: &base {durable: yes, arguments: {x-max-length: 1e3}}\nrabbitmq:\n  definitions:\n    queues:\n    - {<<: *base, name: q}\n",
			asQueue},
		{resource + "Queue\nspec: {name: q, type: quorum}" + "\n" + resource + "Exchange\nspec: {name: x}",
			"[{x direct false false false map[]}] [{q false false map[x-queue-type:quorum]}] [] []"},
		{resource + "Vhost\nspec: {name: v, defaultQueueType: quorum}\n" + resource + "Queue\nspec: {name: q, vhost: v, durable: true}\n" +
			resource + "OperatorPolicy\nspec: {name: p, vhost: v, pattern: '', definition: {max-length: 1}}",
			"[] [{q true false map[x-queue-type:quorum]}] [] [{p  queues 0 map[max-length:1] true}]"},
		{resource + "SuperStream\nspec: {name: s, partitions: 1, routingKeys: [eu]}",
			"[{s direct true false false map[]}] [{s-eu true false map[x-queue-type:stream]}] [{s s-eu false eu map[]}] []"},
	} {
		for _, written := range []string{c[0], "\ufeff" + strings.ReplaceAll(c[0], "\n", "\r\n")} {
			file, err := load(written, "")
			if err != nil {
				t.Errorf("%s: %v", written, err)
				continue
			}
			top := file.Topology
			if got := fmt.Sprint(top.Exchanges, top.Queues, top.Bindings, top.Policies); got != c[1] || len(file.Notes) > 0 {
				t.Errorf("%s: got %s, with %q", written, got, file.Notes)
			}
		}
	}
}

func TestErrorsInOtherForms(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, %s]\n", i, i-1, "x")
	}
	for _, c := range [][2]string{
		{strings.Replace(sample(t, "configmap.yaml"), `"name": "work",`, `"name": "work"`, 1), ":11: invalid JSON at column 23"},
		{strings.Replace(sample(t, "operator.yaml"), "pager, durable: true", "pager, durable: 7", 1),
			`:9: "durable" must be true or false`},
		{strings.Replace(sample(t, "operator.yaml"), "routingKey", "routing_key", 1),
			`:14: unknown field "routing_key"; did you mean "routingKey"?`},
		{strings.Replace(sample(t, "operator.yaml"), "name: mq", "name: other", 1), ":6: the resources are for more than one broker"},
		{secret("{\n\n\"queues\":[{}]}"), `:5: a queue has no "name"`},
		{"apiVersion: v1\nkind: Secret\ndata:\n  d: '" + oneQueue + "'", ":4: the definitions are not in base64"},
		{"auth:\n  password: *ZZZZ\n", ":2: invalid YAML"},
		{laughs + "queues: [{name: q, arguments: {a: *a39}}]", "aliases expand too far"},
		{"queues: &q [{name: q, arguments: {a: *q}}]", ":1: "},
		{"queues:\n- {name: q, autoDelete: true}", ":1: these lists have a chart's own field names"},
		{"apiVersion: v1\nkind: ConfigMap\ndata: [\n", "invalid YAML"},
		{resource + "queue\nspec: {name: q}", `:2: the RabbitMQ operators have no kind "queue"; did you mean "Queue"?`},
		{strings.Replace(sample(t, "operator.yaml"), "rabbitmq.com", "rabbitmq.io", 1), ":1: the apiVersion"},
		{"data:\n\ta: b", ":2: invalid YAML: indent with spaces"},
		{resource + "Queue\nspec: {name: q, vhost: 1.0}", `:4: "vhost" must be a string`},
		{"# shop\n" + oneQueue, "JSON has no comments"},
		{`[{"source":"","destination":"q","destination_type":"queue","routing_key":"q"}]`, "a list of bindings, as from /api/bindings"},
		{`[{"arguments":{},"name":"q"}]`, "as from /api/queues"},
		{"Listing bindings for vhost /...\nsource_name\tsource_kind\n",
			"a listing from rabbitmqctl, not a definitions file; get definitions with"},
		{"+------+\n| name |\n", "rabbitmqadmin"},
		{`{"error":"not_authorized","reason":"Not_Authorized"}`, "an error from the management API"},
		{`{"routing_key":"a"}` + "\n" + `{"routing_key":"b"}`, "a traffic file"},
		{"apiVersion: v1\nkind: ConfigMap\ndata:\n{{ toYaml .Values.files | indent 2 }}\n", "helm template"},
		{"apiVersion: rabbitmq.com/v1beta1\nkind: RabbitmqCluster\n", "a Kubernetes manifest without a topology"},
		{"default_pass = ZZZZ\nload_definitions = /d.json\n", "a broker's configuration"},
		{`resource "rabbitmq_queue" "q" {` + "\n  name = \"q\"\n}", "Terraform"},
	} {
		if _, err := load(c[0], ""); err == nil || !strings.Contains(err.Error(), c[1]) || strings.Contains(err.Error(), "ZZ") {
			t.Errorf("%.200s: got %v, want %s", c[0], err, c[1])
		}
	}
}

func TestDamagedYAMLShowsNoSecret(t *testing.T) {
	const file = "apiVersion: v1\nkind: Secret\nstringData:\n  password: ZZZZ\n  d: |\n    " +
		`{"users":[{"name":"u","password":"ZZZZ"}],"queues":[]}` + "\n" + resource + "Queue\nspec: {name: q, vhost: v}\n"
	if loaded, err := load(file, ""); err != nil || len(loaded.Topology.Queues) != 1 {
		t.Fatalf("the undamaged file gives %v, %v", loaded, err)
	}
	for at := range len(file) {
		for _, damage := range []string{"", `"`, "*", "&", "!", "\n", "[", ": ", "\t"} {
			loaded, err := load(file[:at]+damage+file[at+1:], "")
			if shown := fmt.Sprint(loaded, err); strings.Contains(shown, "ZZ") {
				t.Fatalf("%q at byte %d shows %s", damage, at, shown)
			}
		}
	}
}

func FuzzForms(f *testing.F) {
	for _, name := range []string{"configmap.yaml", "helm-values.yaml", "operator.yaml"} {
		f.Add(sample(f, name))
	}
	f.Add(secret(oneQueue))
	f.Add(resource + "OperatorPolicy\nspec: &a {<<: [*a], name: p, pattern: q, definition: {max-length: 1}}\n" + resource +
		"SuperStream\nspec: {name: s}")
	f.Fuzz(func(t *testing.T, written string) {
		files, err := definitions.LoadAll("-", "", nil, strings.NewReader(written))
		if err != nil && text.Printable(err.Error()) != err.Error() {
			t.Errorf("raw control character in %q", err)
		}
		for _, file := range files {
			if _, err := file.Model(); err != nil {
				t.Error(err)
			}
		}
	})
}
