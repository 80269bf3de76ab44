package workloads_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/scenario"
)

func ExampleRunner_RunMatrix() {
	values, err := scenario.Parse("workload=pubsub", "prefetch=1,100", "count=1000")
	if err != nil {
		log.Fatal(err)
	}
	matrix, err := values.Expand()
	if err != nil {
		log.Fatal(err)
	}
	file, err := new(workloads.Runner).RunMatrix(context.Background(), matrix)
	if err != nil {
		log.Fatal(err)
	}
	for _, run := range file.Runs {
		fmt.Printf("prefetch %s: %d copies, %d lost\n", run.Params["prefetch"].Text, run.Audit.Delivered, run.Audit.Lost)
	}
	// Output:
	// prefetch 1: 4000 copies, 0 lost
	// prefetch 100: 4000 copies, 0 lost
}
