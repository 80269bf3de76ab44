package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRatiosAreAgainstTheBestPeerInEachRound(t *testing.T) {
	var all samples
	all.read([]byte(`
BenchmarkMatch/impl=ours/keys=hot-2 1 10 ns/op
BenchmarkMatch/impl=ours/keys=cold-2 1 100 ns/op
BenchmarkMatch/impl=a/keys=hot-2 1 80 ns/op
BenchmarkMatch/impl=a/keys=cold-2 1 900 ns/op
BenchmarkMatch/impl=b/keys=hot-2 1 500 ns/op
BenchmarkMatch/impl=b/keys=cold-2 1 50 ns/op
`))
	all.read([]byte(strings.Repeat(`
BenchmarkLoad/impl=ours-2 1 30 msg/s
BenchmarkLoad/impl=a/bound=1-2 1 5 msg/s
BenchmarkLoad/impl=a/bound=1024-2 1 10 msg/s
`, 2) + `
BenchmarkLoad/impl=ours-2 1 30 msg/s
BenchmarkLoad/impl=a/bound=1-2 1 60 msg/s
BenchmarkLoad/impl=a/bound=1024-2 1 20 msg/s
`))

	for _, c := range []struct {
		claim         claim
		mean, verdict string
	}{
		{claim{"", "Match", "ns/op", "ours", "a b", 1.9, 0}, "2.00×", "yes"},
		{claim{"", "Match", "ns/op", "ours", "a b", 2.1, 0}, "2.00×", "**no**"},
		{claim{"", "Match", "ns/op", "ours", "a b", 1.9, 1}, "2.00×", "**no**"},
		{claim{"", "Match keys=hot", "ns/op", "ours", "a b", 0, 0}, "8.00×", ""},
		{claim{"", "Load", "msg/s", "ours", "a", 2, 0}, "3.00× (1.50×–3.00×)", "yes"},
	} {
		duels := c.claim.duels(all)
		_, verdict := c.claim.judge(duels)
		if mean := spread(geometricMean(duels), times); mean != c.mean || verdict != c.verdict {
			t.Errorf("%+v gives %s, %q; want %s, %q", c.claim, mean, verdict, c.mean, c.verdict)
		}
	}
}

func TestOnlyTheMarkedBlockIsRewritten(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join(root, "BENCHMARKS.md")
	const other = "<!-- begin a-more -->\nkept\n<!-- end a-more -->\nprose\n"
	must(os.WriteFile(path, []byte(other+"<!-- begin a -->\nold\n<!-- end a -->\nadvice\n"), 0o644))
	p := newPage()
	p.set("a", "new\n")
	p.write(root)
	p.write(root)
	if got, want := string(get(os.ReadFile(path))), other+"<!-- begin a -->\n\nnew\n\n<!-- end a -->\nadvice\n"; got != want {
		t.Errorf("the page is %q; want %q", got, want)
	}
}
