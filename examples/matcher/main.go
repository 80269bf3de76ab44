// Matcher compares a matcher of its own with mqbench's, in the embedded broker.
// It uses only public packages, so it can be copied into any module.
package main

import (
	"context"
	"io"
	"log"
	"os"

	"github.com/mqbench/mqbench/reports"
	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/scenario"
)

func main() {
	if err := compare(os.Stdout, "duration=500ms", "warmup=200ms", "repeat=3"); err != nil {
		log.Fatal(err)
	}
}

func compare(out io.Writer, settings ...string) error {
	values, err := scenario.Parse(append(settings, "workload=topic", "bindings=100", "matcher=trie,scan,cached-scan")...)
	if err != nil {
		return err
	}
	matrix, err := values.Expand()
	if err != nil {
		return err
	}
	file, err := new(workloads.Runner).RunMatrix(context.Background(), matrix)
	if err != nil {
		return err
	}
	return reports.Write(out, "text", file)
}
