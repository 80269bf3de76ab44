package topology_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/reports/topology"
)

func listed(t *testing.T, file *definitions.File, kind, format string) string {
	t.Helper()
	list, err := topology.NewList(kind, nil)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := list(&out, format, file); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestBindingsAreListedAsByRabbitmqctl(t *testing.T) {
	const recorded = "../../core/definitions/testdata/"
	for vhost, name := range map[string]string{"/": "list_bindings.txt", "analytics": "list_bindings-analytics.txt"} {
		sample, err := os.ReadFile(recorded + name)
		if err != nil {
			t.Fatal(err)
		}
		file, err := definitions.Load(recorded+"api-definitions.json", vhost, nil)
		if err != nil {
			t.Fatal(err)
		}
		_, rows, _ := strings.Cut(string(sample), "\n") // after the banner
		got, want := slices.Sorted(strings.Lines(listed(t, file, "bindings", topology.Text))), slices.Sorted(strings.Lines(rows))
		if !slices.Equal(got, want) {
			t.Errorf("vhost %s: got %q, want %q", vhost, got, want)
		}
	}
}

func TestJSONKeepsNamesExact(t *testing.T) {
	file, err := definitions.Load("-", "", strings.NewReader(hostile))
	if err != nil {
		t.Fatal(err)
	}
	var queues []struct{ Name string }
	if err := json.Unmarshal([]byte(listed(t, file, "queues", topology.JSON)), &queues); err != nil ||
		queues[0].Name != file.Topology.Queues[0].Name {
		t.Errorf("got %q, %v", queues, err)
	}
}
