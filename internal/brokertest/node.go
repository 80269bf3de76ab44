package brokertest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// A Node is a throw-away RabbitMQ that belongs to one test.
type Node struct {
	URL    string
	script string
	env    []string
}

// StartNode starts a node through scripts/rabbitmq.sh, and stops it when the
// test ends. Like URL, it skips the test unless broker tests are switched on.
func StartNode(t testing.TB) *Node {
	t.Helper()
	URL(t)
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		t.Fatal(err)
	}
	n := &Node{
		script: filepath.Join(filepath.Dir(string(module)), "scripts", "rabbitmq.sh"),
		env:    append(os.Environ(), "MQBENCH_RABBITMQ_DIR="+t.TempDir(), "MQBENCH_RABBITMQ_PORT="+strconv.Itoa(freePorts(4))),
	}
	if n.URL, err = n.run("start"); err != nil {
		unavailable(t, "needs a RabbitMQ node of its own: "+err.Error())
	}
	t.Cleanup(func() { n.Do(t, "stop") })
	return n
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
	cmd := exec.Command("bash", append([]string{n.script}, args...)...)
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
