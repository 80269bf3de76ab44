package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/mqbench/mqbench/reports"
	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/result"
)

// A statusLine shows progress on stderr, if that is a terminal.
type statusLine struct {
	terminal io.Writer // nil if there is none
	runs     int       // 0 if not known
	labelled []string  // the params that tell runs apart
}

func newStatusLine(stderr io.Writer, runs int, labelled []string) statusLine {
	line := statusLine{runs: runs, labelled: labelled}
	if file, isFile := stderr.(interface{ Fd() uintptr }); isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		line.terminal = stderr
	}
	return line
}

func (l statusLine) showRun(p workloads.Progress) {
	if p.Simulated && p.Point.Time > 0 {
		p.Phase = "simulating"
		if p.Length > 0 {
			p.Phase = fmt.Sprintf("simulating (%.0f%%)", min(100*p.Point.Time/p.Length.Seconds(), 100))
		}
	}
	l.show(p.Run, p.Params, p.Phase, p.Point)
}

func (l statusLine) show(run int, params result.Params, phase string, point result.Point) {
	if l.terminal == nil {
		return
	}
	l.write(reports.Progress(run, l.runs, params.Label(l.labelled), phase, point))
}

// write replaces the line. Wrapping is off meanwhile, so that a narrow terminal cuts it short.
func (l statusLine) write(line string) { fmt.Fprintf(l.terminal, "\r\x1b[K\x1b[?7l%s\x1b[?7h", line) }

func (l statusLine) clear() {
	if l.terminal != nil {
		fmt.Fprint(l.terminal, "\r\x1b[K")
	}
}

// serveMetrics serves /metrics until stop is called. An address without a host means loopback.
func serveMetrics(address string, metrics http.Handler, stderr io.Writer) (stop func() error, err error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics-addr: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", withoutPasswords(metrics))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // returns when stop closes the server
	fmt.Fprintf(stderr, "Metrics are at http://%s/metrics\n", listener.Addr())
	return server.Close, nil
}
