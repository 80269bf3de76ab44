//go:build unix

package main

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/workloads/result"
)

func TestLongRunServesMetricsAndSurvivesAnInterrupt(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "result.json")
	run := exec.CommandContext(t.Context(), "mqbench", "run", "--rate", "1000", "--warmup", "0s", "--duration", "1m",
		"--metrics-addr", "0", "-o", saved)
	var report bytes.Buffer
	run.Stdout = &report
	stderr, err := run.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	announcement, _ := bufio.NewReader(stderr).ReadString('\n')
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+/metrics`).FindString(announcement)
	if url == "" {
		t.Fatalf("no loopback address in %q", announcement)
	}
	delivered := regexp.MustCompile(`(?m)^mqbench_delivered_total [1-9]`)
	eventually(t, "a delivery", func() bool { return delivered.MatchString(fetch(t, url)) })

	if err := run.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := run.Wait(); run.ProcessState.ExitCode() != exitInterrupted {
		t.Fatalf("got %v, want exit status %d", err, exitInterrupted)
	}
	file, err := result.Read(saved, nil)
	if err != nil {
		t.Fatal(err)
	}
	r := file.Runs[0]
	if r.Incomplete != "interrupted" || r.Audit.Delivered == 0 || r.Audit.Faults() > 0 ||
		!strings.Contains(report.String(), "interrupted") {
		t.Errorf("audit %+v, report:\n%s", r.Audit, &report)
	}
}

func fetch(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}
