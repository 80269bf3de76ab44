package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

const (
	hundredConsumers = "simulate --workload work-queue -y 100 -q 5 --rate 1100 --arrival poisson --rtt 2ms --work exp:80ms"
	twelveConsumers  = "simulate --workload work-queue -y 12 --rate 120 --arrival poisson --rtt 2ms --work p50=49ms:p99=500ms"
	blackFriday      = "examples/black-friday.yaml"
)

var simulationChecks = []check{
	{twelveConsumers + " -q 1,5,50 -z 1h", taken, atMost(5)},
	{twelveConsumers + " -q 1 -z 10h", p99, near(184e6, 0.15)},
	{twelveConsumers + " -q 5 -z 10h", p99, near(839e6, 0.15)},
	{twelveConsumers + " -q 50 -z 10h", p99, near(1877e6, 0.15)},
	{hundredConsumers + " -z 10m", memory, bounds{}},
	{hundredConsumers + " -z 100m", memory, bounds{}},
	{"simulate system-1000.yaml -z 1ms --warmup 0s", taken, atMost(1)},
	{"simulate system-1000.yaml -z 10m", taken, atMost(20)},
	{"simulate system-1000.yaml -z 10m", memory, atMost(1e9)},
	{"scale " + blackFriday, taken, atMost(20)},
}

// simulation times the simulator against SimPy, and on large inputs.
func simulation(l *lab, p *page) {
	var ours, theirs, ratios []float64
	for round := range pick(l, 5, 1) {
		tried := l.try(job{line: hundredConsumers + pick(l, " -z 1h", " -z 1m"), round: round})
		printed := l.do(job{line: "PYTHON scripts/peers/simpy_queue.py " + pick(l, "300", "10"), round: round}).stdout
		ours = append(ours, float64(tried.file.Runs[0].Audit.Delivered)/tried.Seconds)
		theirs = append(theirs, get(strconv.ParseFloat(strings.TrimSpace(string(printed)), 64)))
		ratios = append(ratios, ours[round]/theirs[round])
	}
	ratio := result.NewEstimate(ratios)
	t := newTable("", "mqbench", "SimPy", "Ratio", "Target", "Met")
	t.row("Deliveries simulated a second, on one core", perSecond(result.NewEstimate(ours).Median),
		perSecond(result.NewEstimate(theirs).Median),
		spread(ratio, times), "6×", met(ratio.Median >= 6))
	p.set("simulation", t.String())
	p.set("simulation-checks", l.tabulate(pick(l, simulationChecks, simulationChecks[:1])))

	all := l.rounds(1, "workloads.test", "-test.benchtime 1x -test.bench Coverage"+pick(l, "", "/load=0.5"))
	t = newTable("Of 100 seeds", "State an interval", "Cover the true p99", "Target", "Met")
	for _, stated := range all.find("Coverage", "stated", "mqbench") {
		covered := all.find("Coverage "+stated.cell, "covered", "mqbench")[0].values[0]
		t.row(code(stated.cell), whole(stated.values[0]), whole(covered), "85", met(covered >= 85))
	}
	p.set("simulation-coverage", t.String())
	l.removeInputs()
}

// systemScenario has n queues, each with a flow, 20 consumers and a retry loop. Its definitions lie beside it.
func systemScenario(l *lab, path string, n int) {
	var flows, services strings.Builder
	var d definitions
	for i := range n {
		queue, retry := numbered("q", i), numbered("retry", i)
		d.queue(queue, fmt.Sprintf(`"x-dead-letter-exchange":"","x-dead-letter-routing-key":%q`, retry))
		d.queue(retry, fmt.Sprintf(`"x-message-ttl":5000,"x-dead-letter-exchange":"","x-dead-letter-routing-key":%q`, queue))
		fmt.Fprintf(&flows, "  to-%s: {routing-key: %[1]s, rate: 10}\n", queue)
		fmt.Fprintf(&services, "  %s: {consumers: 20, prefetch: 2, work: \"p50=%dms:p99=4s\", reject: 2%%, max-p99: 5s}\n", queue,
			500+i%500)
	}
	file(func(int) []byte { return d.json() })(l, path+".json", n)
	file(func(int) []byte {
		return fmt.Appendf(nil, "definitions: %s.json\nrtt: 2ms\nflows:\n%sservices:\n%s", path, &flows, &services)
	})(l, path, n)
}

// againstRelease are the loads whose deliveries are compared with the first release's, and the least ratio that each should reach.
var againstRelease = []struct {
	flags  string
	target float64
}{
	{"--workload simple --queues 10000", 2},
	{"--workload work-queue -y 30 --prefetch 1", 2},
	{"--workload topic", 1.3},
	{"--workload topic --matcher cached", 0.9},
	{"--workload simple", 0.9},
	{"--workload work-queue -x 4 -y 4", 0.9},
	{"--workload pubsub", 0.9},
	{"--workload routing", 0.9},
	{"--workload headers", 0.9},
	{"--workload work-queue --prefetch 1", 0.9},
	{"--workload simple --batch 1", 0.9},
	{"--workload pubsub -y 1 --queues 1000", 0.9},
	{"--workload work-queue -y 1000", 0.9},
	{"--definitions retries-10.json", 0.9},
}

// release runs this build and the first release in turn.
func release(l *lab, p *page) {
	t := newTable("`mqbench run`", "Now", "First release", "Ratio", "Target", "Met")
	compare := func(label, line string, rounds int, target float64, write format, read func(trial) float64,
		better func(now, then float64) float64) {
		var now, then, ratios []float64
		for round := range pick(l, rounds, 1) {
			now = append(now, read(l.try(job{line: line, round: round})))
			then = append(then, read(l.try(job{line: line, round: round, released: true})))
			ratios = append(ratios, better(now[round], then[round]))
		}
		ratio := result.NewEstimate(ratios)
		t.row(label, write(result.NewEstimate(now).Median), write(result.NewEstimate(then).Median), spread(ratio, times),
			fmt.Sprintf("%g×", target), met(ratio.Median >= target))
	}
	more, less := func(now, then float64) float64 { return now / then }, func(now, then float64) float64 { return then / now }
	for _, c := range againstRelease {
		deliveries := func(t trial) float64 { return t.file.Runs[0].DeliverRate }
		compare(code(c.flags), "run "+c.flags+" -z 500ms --warmup 200ms", 5, c.target, perSecond, deliveries, more)
	}
	for _, flags := range []string{
		"--workload topic --bindings N", "--workload routing --bindings N", "--workload routing --bindings N --keys N",
	} {
		flags = strings.ReplaceAll(flags, "N", pick(l, "1000000", "10000"))
		line := "run " + flags + " -z 10ms --warmup 0s"
		setUp := func(t trial) float64 { return t.file.Runs[0].Started.Sub(t.Started).Seconds() }
		compare(code(flags)+": set-up", line, 3, 2, units.Seconds, setUp, less)
		compare(code(flags)+": peak memory", line, 3, 2, megabytes, func(t trial) float64 { return t.PeakBytes }, less)
	}
	p.set("release", t.String())
	l.removeInputs()
}
