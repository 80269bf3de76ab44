// Bench takes the measurements of BENCHMARKS.md, and writes them between the
// page's markers and into its charts. scripts/bench.sh builds and runs it.
//
// A section is a function that runs commands and tabulates their output, which
// is kept. Given a section's name, bench measures it. Given none, it rebuilds
// the page from the kept output.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
)

type section struct {
	name    string
	measure func(*lab, *page)
}

var sections = []section{
	{"simulation", simulation},
	{"agreement", agreement},
	{"release", release},
	{"matchers", matchers},
	{"throughput", throughput},
	{"shards", shards},
	{"floor", floor},
	{"accuracy", accuracy},
	{"corners", corners},
	{"reruns", reruns},
	{"rabbitmq", rabbitmq},
}

func main() {
	log.SetFlags(log.Ltime)
	scratch := flag.String("scratch", "", "absolute `folder` for raw output, with the programs in its bin")
	root := flag.String("root", "", "`folder` of BENCHMARKS.md")
	quick := flag.Bool("quick", false, "take short, single measurements")
	flag.Parse()
	name := flag.Arg(0)
	if name != "" && !slices.ContainsFunc(sections, func(s section) bool { return s.name == name }) {
		log.Fatalf("there is no section %q", name)
	}
	failed := false
	for _, s := range sections {
		if name != "" && name != s.name {
			continue
		}
		if err := s.update(&lab{scratch: *scratch, section: s.name, measuring: name != "", quick: *quick}, *root); err != nil {
			log.Printf("%s FAILED, and its part of the page is unchanged: %v", s.name, err)
			failed = true
		}
	}
	if failed {
		os.Exit(1)
	}
}

// update rewrites the section's blocks, unless it has never been measured in full.
func (s section) update(l *lab, root string) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause
		default:
			panic(cause)
		}
	}()
	note := l.path("conditions.txt")
	if l.measuring {
		must(os.RemoveAll(l.path("")))
		must(os.MkdirAll(l.path(""), 0o755))
	} else if _, err := os.Stat(note); err != nil {
		return nil
	}
	p, finish := newPage(), l.conditions()
	s.measure(l, p)
	if l.measuring {
		must(os.WriteFile(note, []byte(finish()), 0o644))
	}
	p.set(s.name+"-conditions", string(get(os.ReadFile(note))))
	p.write(root)
	return nil
}

// A failure is the panic that ends one section and lets the next go on.
type failure struct{ error }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func fail(format string, args ...any) { must(fmt.Errorf(format, args...)) }
