package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/mqbench/mqbench/internal/input"
)

// An Entry is one key of a scenario file. Each value stands for one use of the
// flag of that name.
type Entry struct {
	Name   string
	Values []string
	Line   int
}

// ReadFile returns the entries of a YAML scenario file, or of stdin for "-". It
// does not check names, as a command may have flags besides the settings.
func ReadFile(path string, stdin io.Reader) ([]Entry, error) {
	data, err := input.Read(path, stdin, maxFileBytes)
	if err != nil {
		return nil, err
	}
	entries, err := parseFile(data, filepath.Dir(path))
	if err != nil && strings.EqualFold(filepath.Ext(path), ".json") {
		err = fmt.Errorf("%w; this is read as a scenario, while a RabbitMQ export goes after --definitions", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return entries, nil
}

func parseFile(data []byte, folder string) ([]Entry, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var document, another yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("the scenario file is empty")
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&another); !errors.Is(err, io.EOF) && (err != nil || another.Content[0].Tag != "!!null") {
		return nil, errors.New("a scenario file holds one YAML document")
	}
	root := document.Content[0]
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: a scenario is a mapping of flags' names to values, such as `prefetch: [1, 10]`", root.Line)
	}
	var entries []Entry
	firstLine := map[string]int{}
	for pair := range slices.Chunk(root.Content, 2) {
		entry := Entry{Name: pair[0].Value, Line: pair[0].Line}
		if line, repeated := firstLine[entry.Name]; repeated {
			return nil, fmt.Errorf("line %d: %q is already set on line %d", entry.Line, entry.Name, line)
		}
		firstLine[entry.Name] = entry.Line
		if err := entry.fill(pair[1], folder); err != nil {
			return nil, fmt.Errorf("line %d: %q %w", entry.Line, entry.Name, err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (e *Entry) fill(node *yaml.Node, folder string) error {
	items := []*yaml.Node{node}
	if node = dealias(node); node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	if len(items) == 0 || len(items) > MaxCells {
		return fmt.Errorf("needs from 1 to %d values", MaxCells)
	}
	for _, item := range items {
		if item = dealias(item); item.Kind != yaml.ScalarNode || item.Tag == "!!null" {
			return errors.New("needs a plain value, or a list of them")
		}
		e.Values = append(e.Values, item.Value)
	}
	setting := Find(e.Name)
	switch {
	case setting == nil || setting.Kind == Sweep || setting.Kind == List:
	case setting.Kind == Joined:
		e.Values = []string{strings.Join(e.Values, ",")}
	case len(e.Values) > 1:
		return errors.New("takes one value, not a list")
	case setting.Kind == Path && e.Values[0] != "-" && e.Values[0] != "" && !filepath.IsAbs(e.Values[0]):
		e.Values[0] = filepath.Join(folder, e.Values[0])
	}
	return nil
}

func dealias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
