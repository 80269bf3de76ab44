package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/pflag"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

// TestDocsCommands runs the statements of each page's sh fences that call
// mqbench, in order, in a scratch folder with a copy of examples/. A statement
// must exit 0, or as a comment such as "# exits 1" on its last line says.
func TestDocsCommands(t *testing.T) {
	if testing.Short() {
		t.Skip("simulates hours")
	}
	// The pages mostly wait, so they run all at once, past the limit of t.Parallel.
	var running sync.WaitGroup
	for _, name := range pageNames(t) {
		running.Go(func() {
			t.Run(filepath.Base(name), func(t *testing.T) { runPage(t, readPage(t, name)) })
		})
	}
	running.Wait()
}

func TestDocsLinks(t *testing.T) {
	for _, name := range pageNames(t) {
		t.Run(filepath.Base(name), func(t *testing.T) {
			for _, link := range readPage(t, name).links {
				if err := resolve(t, name, link); err != nil {
					t.Errorf("link to %s: %v", link, err)
				}
			}
		})
	}
}

// pageNames returns the paths of the Markdown pages at the root and in docs/.
func pageNames(t *testing.T) (names []string) {
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		matches, err := filepath.Glob(filepath.Join(repositoryRoot(t), pattern))
		if err != nil || len(matches) == 0 {
			t.Errorf("no page matches %s: %v", pattern, err)
		}
		names = append(names, matches...)
	}
	return names
}

type page struct {
	// script is the sh fences, each line at its line number in the page.
	script         string
	links, anchors []string
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func readPage(t *testing.T, name string) (p page) {
	source, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			words := notInAnchor.ReplaceAllString(strings.ToLower(string(node.Lines().Value(source))), "")
			p.anchors = append(p.anchors, strings.ReplaceAll(words, " ", "-"))
		case *ast.FencedCodeBlock:
			if string(node.Language(source)) == "sh" && node.Lines().Len() > 0 {
				linesBefore := bytes.Count(source[:node.Lines().At(0).Start], []byte("\n"))
				p.script += strings.Repeat("\n", linesBefore-strings.Count(p.script, "\n")) + string(node.Lines().Value(source))
			}
		}
		return ast.WalkContinue, nil
	})
	return p
}

// resolve checks that a relative link on a page names a file, and a heading in it.
func resolve(t *testing.T, from, link string) error {
	address, err := url.Parse(link)
	if err != nil || address.IsAbs() {
		return err
	}
	target := from
	if address.Path != "" {
		target = filepath.Join(filepath.Dir(from), address.Path)
	}
	if _, err := os.Stat(target); err != nil {
		return err
	}
	if address.Fragment != "" && filepath.Ext(target) == ".md" && !slices.Contains(readPage(t, target).anchors, address.Fragment) {
		return errors.New("no such heading")
	}
	return nil
}

var (
	// programCall matches the ways in which a page starts mqbench.
	programCall = regexp.MustCompile(`^(mqbench|\./mqbench|go run \./cmd/mqbench)( |$)`)
	// inputCall matches the commands with which a page makes a file for mqbench to read.
	inputCall     = regexp.MustCompile(`^(cat|echo|printf)( |$)`)
	statusComment = regexp.MustCompile(`#.*\bexits (\d+)`)
)

// A pageShell stands in for the programs that a page's statements start.
type pageShell struct {
	// documented is the exit status that the page gives for the current statement.
	documented int
	// said is what that statement has written to stderr.
	said bytes.Buffer
}

func runPage(t *testing.T, p page) {
	script, err := syntax.NewParser().Parse(strings.NewReader(p.script), "")
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	if err := os.CopyFS(filepath.Join(folder, "examples"), os.DirFS(filepath.Join(repositoryRoot(t), "examples"))); err != nil {
		t.Fatal(err)
	}
	var stand pageShell
	// Errors go straight to the test's log, which only a failure or -v shows.
	stderr := io.MultiWriter(t.Output(), &stand.said)
	shell, err := interp.New(interp.Dir(folder), interp.StdIO(nil, nil, stderr), interp.Params("-o", "pipefail"),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return stand.start }))
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(p.script, "\n")
	for _, statement := range script.Stmts {
		if !calls(statement, programCall) && !calls(statement, inputCall) {
			continue
		}
		stand = pageShell{}
		if comment := statusComment.FindStringSubmatch(lines[statement.End().Line()-1]); comment != nil {
			stand.documented, _ = strconv.Atoi(comment[1])
		}
		shown := fmt.Sprintf("line %d: %s", statement.Pos().Line(), lines[statement.Pos().Line()-1])
		t.Log(shown)
		if err := shell.Run(t.Context(), statement); err != nil {
			t.Fatalf("%s: %v", shown, err)
		}
	}
}

// calls reports whether any command within a statement matches a pattern.
func calls(statement *syntax.Stmt, pattern *regexp.Regexp) bool {
	for node := range syntax.Preorder(statement) {
		if call, ok := node.(*syntax.CallExpr); ok {
			var words []string
			for _, word := range call.Args {
				words = append(words, word.Lit())
			}
			if pattern.MatchString(strings.Join(words, " ")) {
				return true
			}
		}
	}
	return false
}

// start runs mqbench, and cat in place of any other program. Its error ends the page.
func (s *pageShell) start(ctx context.Context, words []string) error {
	call := programCall.FindString(strings.Join(words, " "))
	if call == "" {
		if words[0] != "cat" {
			words = []string{"cat"}
		}
		return interp.DefaultExecHandler(0)(ctx, words)
	}
	args := words[len(strings.Fields(call)):]
	shorter, err := shortening(args)
	if err != nil {
		return err
	}
	err = interp.DefaultExecHandler(0)(ctx, slices.Concat([]string{"mqbench"}, args, shorter))
	status, exited := errors.AsType[interp.ExitStatus](err)
	switch {
	case err != nil && !exited:
		return err
	case int(status) == s.documented, max(int(status), s.documented) == exitFinding && s.turnsOnTiming(args):
		return nil
	case strings.Contains(s.said.String(), "cannot tell") && strings.Contains(s.said.String(), "doubted"):
		return nil // compare, on runs that a busy machine held up
	}
	return fmt.Errorf("exit status %d, want %d", int(status), s.documented)
}

// turnsOnTiming reports whether timing can decide between no finding and a finding.
func (s *pageShell) turnsOnTiming(args []string) bool {
	if len(args) == 0 {
		return false
	}
	switch args[0] {
	case "tune", "capacity", "compare":
		return true
	case "run", "report", "merge":
		return s.documented == exitFinding // a threshold, which shortening lifts
	}
	return false
}

// simulates reports whether a command is quick as it stands, and always has the same outcome.
func simulates(command string) bool { return command == "simulate" || command == "scale" }

// shortening returns the flags that make a command brief and lift its thresholds.
func shortening(args []string) (extra []string, err error) {
	i := slices.IndexFunc(commands(), func(c command) bool { return len(args) > 0 && c.name == args[0] })
	if i < 0 {
		return nil, nil
	}
	flags := pflag.NewFlagSet(args[0], pflag.ContinueOnError)
	flags.Usage = func() {}
	commands()[i].declare(flags)
	profileFlags(flags)
	// The command itself reports flags that it cannot parse.
	if timed := flags.Lookup("duration") != nil && flags.Parse(args[1:]) == nil; !timed || simulates(args[0]) {
		return nil, nil
	}
	if flags.Changed("url") || flags.Changed("start-at") {
		return nil, errors.New("a command with --url or --start-at belongs in a text fence")
	}
	add := func(wanted bool, name, value string) {
		if wanted && flags.Lookup(name) != nil {
			extra = append(extra, "--"+name, value)
		}
	}
	// compare needs the repeats of a saved result.
	saved := flags.Changed("output") || flags.Changed("format")
	add(!saved, "repeat", "1")
	add(!flags.Changed("count"), "duration", "20ms")
	add(flags.Changed("count"), "count", "100")
	add(flags.Changed("backlog"), "backlog", "50")
	add(true, "warmup", "0s")
	add(args[0] == "run", "max-p99", "0")
	add(true, "min-rate", "0")
	add(true, "min-fairness", "0")
	return extra, nil
}
