package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/result"
)

// A lab runs one section's commands, one at a time, and keeps their output.
// A command that has output already is not run again.
type lab struct {
	scratch, section string
	measuring        bool // else nothing is run
	quick            bool
}

func (l *lab) path(name string) string { return filepath.Join(l.scratch, "raw", l.section, name) }

func (l *lab) program(name string) string { return filepath.Join(l.scratch, "bin", name) }

func pick[T any](l *lab, full, quick T) T {
	if l.quick {
		return quick
	}
	return full
}

// A job is a command line, split at spaces. The word URL stands for the broker's
// address, PYTHON for an interpreter with SimPy, and words that name inputs for generated files.
type job struct {
	line     string
	round    int  // tells repeats apart
	finding  bool // exit status 1 is no failure
	discard  bool // stdout is not kept
	released bool // mqbench is the first release
	busy     bool // other work competes for every core
	// freeze is how long to stop the process for, once it has run for after.
	freeze, after time.Duration
}

// An outcome is what the timed program recorded, and the command's stdout.
type outcome struct {
	Started            time.Time
	Seconds, PeakBytes float64
	Status             int
	stdout             []byte
}

var notAWord = regexp.MustCompile(`\W+`)

func (l *lab) do(j job) outcome {
	base := l.path(fmt.Sprintf("%.100s-%08x-%d", notAWord.ReplaceAllString(j.line, "-"), crc32.ChecksumIEEE([]byte(j.line)), j.round))
	if _, err := os.Stat(base + ".json"); err != nil {
		if !l.measuring {
			fail("there is no output of %q; measure the section again", j.line)
		}
		l.execute(j, base)
	}
	o := outcome{stdout: get(os.ReadFile(base + ".out"))}
	must(json.Unmarshal(get(os.ReadFile(base+".json")), &o))
	if o.Status != 0 && (o.Status != 1 || !j.finding) {
		fail("%s: exit status %d; see %s.out\n%s", j.line, o.Status, base, get(os.ReadFile(base+".err")))
	}
	return o
}

func (l *lab) execute(j job, base string) {
	log.Printf("%s: %s", l.section, j.line)
	args := []string{"-o", base + ".json", "-freeze", j.freeze.String(), "-after", j.after.String()}
	for word := range strings.FieldsSeq(j.line) {
		switch word {
		case "mqbench", "mqbench-release", "peers.test", "rabbitmq.test", "workloads.test":
			args = append(args, l.program(word))
		case "PYTHON":
			args = append(args, cmp.Or(os.Getenv("MQBENCH_PYTHON"), "/usr/bin/python3"))
		case "URL":
			args = append(args, os.Getenv("MQBENCH_TEST_URL"))
		default:
			args = append(args, l.input(word)...)
		}
	}
	stdout, stderr := get(os.Create(base+".out")), get(os.Create(base+".err"))
	defer stdout.Close()
	defer stderr.Close()
	cmd := exec.Command(l.program("timed"), args...)
	cmd.Dir, cmd.Stderr = l.path(""), stderr
	if !j.discard {
		cmd.Stdout = stdout
	}
	if j.busy {
		defer occupyCores()()
	}
	if err := cmd.Run(); err != nil {
		fail("%s: %w; see %s", j.line, err, stderr.Name())
	}
}

// occupyCores keeps every core at work on memory, as a compiler would, until stop is called.
func occupyCores() (stop func()) {
	var done atomic.Bool
	var workers sync.WaitGroup
	for range runtime.NumCPU() {
		workers.Go(func() {
			for memory := make([]byte, 16<<20); !done.Load(); {
				clear(memory)
				crc32.ChecksumIEEE(memory)
			}
		})
	}
	return func() {
		done.Store(true)
		workers.Wait()
	}
}

// A trial is a measuring command of mqbench, with its result.
type trial struct {
	outcome
	file  *result.File
	cells []*result.Cell
}

// try runs mqbench with the job's line. An audit fault fails the section.
func (l *lab) try(j job) trial {
	program := "mqbench "
	if j.released {
		program = "mqbench-release "
	}
	j.line, j.finding = program+j.line+" --format json", true
	o := l.do(j)
	file := get(result.Read("-", bytes.NewReader(o.stdout)))
	for _, run := range file.Runs {
		if run.Audit.Faults() > 0 {
			fail("%s: %s", j.line, run.Audit.FaultList())
		}
	}
	return trial{o, file, file.Cells()}
}

// conditions returns a function that says where the section ran, and for how long.
func (l *lab) conditions() func() string {
	started, env := time.Now(), workloads.Environment()
	load := regexp.MustCompile(`load averages?: *([\d.]+)`).FindSubmatch(get(exec.Command("uptime").Output()))
	commit, err := exec.Command("git", "describe", "--always").Output()
	if err != nil {
		commit = []byte("unknown")
	}
	// The page and its charts change as the sections run, so only code counts as a change.
	if changes, _ := exec.Command("git", "status", "--porcelain", "--", ":/*.go", ":/*go.mod").Output(); len(changes) > 0 {
		commit = append(bytes.TrimSpace(commit), "-dirty"...)
	}
	return func() string {
		return fmt.Sprintf("<sub>%s`scripts/bench.sh %s` at commit %s, %s: %s, %d cores, %s/%s, %s. It took %s, "+
			"from a load average of %s.</sub>\n",
			pick(l, "", "**Quick mode: not for quoting.** "), l.section, bytes.TrimSpace(commit), started.Format(time.DateOnly),
			env.CPU, env.Cores, env.OS, env.Arch, env.Go, units.Duration(time.Since(started)), load[1])
	}
}
