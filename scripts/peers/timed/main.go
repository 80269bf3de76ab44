//go:build unix

// Timed runs a command and writes what it took, as JSON.
//
//	timed -o FILE [-freeze 1s -after 5s] COMMAND...
//
// It is a small program of its own because Linux counts the memory of a parent
// into its child's peak.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

func main() {
	out := flag.String("o", "", "`file` for the figures")
	freeze := flag.Duration("freeze", 0, "stop the command for this long")
	after := flag.Duration("after", 0, "when to stop it")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("no command")
	}
	// Outlive Ctrl-C, which the command gets too, so that it is never left frozen.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	cmd := exec.Command(flag.Arg(0), flag.Args()[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	started := time.Now()
	if err := cmd.Start(); err != nil {
		log.Fatal(err)
	}
	if *freeze > 0 {
		time.Sleep(*after)
		stopped := cmd.Process.Signal(syscall.SIGSTOP)
		time.Sleep(*freeze)
		if err := errors.Join(stopped, cmd.Process.Signal(syscall.SIGCONT)); err != nil {
			log.Fatal(err)
		}
	}
	if err := cmd.Wait(); cmd.ProcessState == nil {
		log.Fatal(err)
	}
	seconds := time.Since(started).Seconds()
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	data, err := json.Marshal(struct {
		Started   time.Time
		Seconds   float64
		PeakBytes float64
		Status    int
	}{started, seconds, float64(peak), cmd.ProcessState.ExitCode()})
	if err := errors.Join(err, os.WriteFile(*out, data, 0o644)); err != nil {
		log.Fatal(err)
	}
}
