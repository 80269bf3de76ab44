package brokertest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A Node is a throw-away RabbitMQ that belongs to one test.
type Node struct {
	URL    string
	script []string // with the arguments that choose the node
	env    []string
}

// StartNode starts a node through scripts/rabbitmq.sh, and stops it when the
// test ends. Like URL, it skips the test unless broker tests are switched on.
func StartNode(t testing.TB) *Node {
	t.Helper()
	return startNodes(t, "start")[0]
}

// StartCluster is StartNode for three nodes of one cluster.
func StartCluster(t testing.TB) []*Node {
	t.Helper()
	return startNodes(t, "cluster")
}

func startNodes(t testing.TB, command string) (nodes []*Node) {
	t.Helper()
	URL(t)
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		t.Fatal(err)
	}
	all := &Node{
		script: []string{filepath.Join(filepath.Dir(string(module)), "scripts", "rabbitmq.sh")},
		env: append(os.Environ(), "MQBENCH_RABBITMQ_DIR="+t.TempDir(), "MQBENCH_RABBITMQ_PORT="+strconv.Itoa(freePorts(12)),
			"MQBENCH_RABBITMQ_PLUGINS=rabbitmq_consistent_hash_exchange"),
	}
	t.Cleanup(func() { all.Do(t, "stop") })
	urls, err := all.run(command)
	if err != nil {
		unavailable(t, "needs a RabbitMQ node of its own: "+err.Error())
	}
	for i, url := range strings.Fields(urls) {
		nodes = append(nodes, &Node{URL: url, script: []string{all.script[0], "node", strconv.Itoa(i + 1)}, env: all.env})
	}
	return nodes
}

// Process returns the node's own, for signals.
func (n *Node) Process(t testing.TB) *os.Process {
	t.Helper()
	pid, err := strconv.Atoi(n.Do(t, "pid"))
	if err != nil {
		t.Fatal(err)
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		t.Fatal(err)
	}
	return process
}

// Do runs a command of the script on the node, and returns its output.
func (n *Node) Do(t testing.TB, args ...string) string {
	t.Helper()
	out, err := n.run(args...)
	if err != nil {
		t.Error(err)
	}
	return out
}

func (n *Node) run(args ...string) (string, error) {
	cmd := exec.Command("bash", slices.Concat(n.script, args)...)
	cmd.Env = n.env
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("rabbitmq.sh %v: %w: %s", args, err, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// freePorts returns the first of count free ports in a row, below those that systems hand out.
func freePorts(count int) int {
	for {
		first, free := 20_000+rand.IntN(10_000), 0
		for port := first; port < first+count; port++ {
			if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
				listener.Close()
				free++
			}
		}
		if free == count {
			return first
		}
	}
}
