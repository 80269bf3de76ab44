package matchers_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/mqbench/mqbench/matchers"
)

func Example() {
	const audit, europe, refunds = 1, 2, 3
	m, err := matchers.New("trie")
	if err != nil {
		log.Fatal(err)
	}
	m.Bind("order.#", audit)
	m.Bind("*.eu.*", europe)
	m.Bind("#.refunded", refunds)

	var dests []uint32 // reused, so that matching does not allocate
	for _, key := range []string{"order.eu.created", "payment.us.card.refunded", "user.login"} {
		dests = m.Match(key, dests[:0])
		slices.Sort(dests)
		fmt.Println(key, dests)
	}
	// Output:
	// order.eu.created [1 2]
	// payment.us.card.refunded [3]
	// user.login []
}

func ExampleNewCached() {
	inner, err := matchers.New("regex")
	if err != nil {
		log.Fatal(err)
	}
	m := matchers.NewCached(inner)
	m.Bind("logs.*.error", 7)
	fmt.Println(m.Match("logs.auth.error", nil))
	m.Unbind("logs.*.error", 7)
	fmt.Println(m.Match("logs.auth.error", nil))
	// Output:
	// [7]
	// []
}

func ExampleMatches() {
	fmt.Println(matchers.Matches("order.#", "order"))
	fmt.Println(matchers.Matches("order.*", "order"))
	// Output:
	// true
	// false
}
