package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/mqbench/mqbench/internal/input"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/topology/management"
	"github.com/mqbench/mqbench/workloads/dist"
)

// An Entry is one key of a scenario file. Each value stands for one use of the
// flag of that name.
type Entry struct {
	Name   string
	Values []string
	Line   int
	// Entries holds the flows or services of those two keys, and the keys of a flow or service.
	Entries []Entry
}

// sections holds the keys that are mappings of names.
var sections = map[string]scope{"flows": flowScope, "services": serviceScope}

// A File is a scenario file.
type File struct {
	Path    string
	Data    []byte
	Entries []Entry
}

// ReadFile reads a YAML scenario file, or stdin for "-". It
// does not check names, as a command may have flags besides the settings.
func ReadFile(path string, stdin io.Reader) (*File, error) {
	data, err := input.Read(path, stdin, maxFileBytes)
	if err != nil {
		return nil, err
	}
	file, err := parseFile(path, data)
	if err != nil && strings.EqualFold(filepath.Ext(path), ".json") {
		err = fmt.Errorf("%w; this is read as a scenario, while a RabbitMQ export goes after --definitions", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// Values returns empty Values, to be given the file's entries by [Values.Add].
func (f *File) Values() *Values {
	return &Values{file: input.Name(f.Path), files: &dist.Files{Folder: filepath.Dir(f.Path)}}
}

// parseDocument returns a YAML document whose content is one mapping.
func parseDocument(data []byte) (*yaml.Node, error) {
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
	return &document, nil
}

func parseFile(path string, data []byte) (*File, error) {
	document, err := parseDocument(data)
	if err != nil {
		return nil, err
	}
	entries, err := (&fileParser{folder: filepath.Dir(path)}).entries(document.Content[0], topDepth)
	return &File{path, data, entries}, err
}

type fileParser struct {
	folder string
	values int
}

// The depths of a file's mappings.
const (
	topDepth = iota
	sectionDepth
	memberDepth
)

func (p *fileParser) entries(mapping *yaml.Node, depth int) (entries []Entry, err error) {
	firstLine := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		entry, node := Entry{Name: dealias(pair[0]).Value, Line: pair[0].Line}, dealias(pair[1])
		if line, repeated := firstLine[entry.Name]; repeated {
			return nil, fmt.Errorf("line %d: %q is already set on line %d", entry.Line, entry.Name, line)
		}
		firstLine[entry.Name] = entry.Line
		switch nests := depth == sectionDepth || depth == topDepth && entry.IsSection(); {
		case entry.Name == "<<":
			err = errors.New("is a merge key, which is not read: put what is shared at the top of the file")
		case nests && node.Kind == yaml.MappingNode && (depth == sectionDepth || len(node.Content) > 0):
			if entry.Entries, err = p.entries(node, depth+1); err != nil {
				return nil, err
			}
		case nests && depth == topDepth:
			err = errors.New("needs a mapping of names to their keys, such as `NAME: {KEY: VALUE}`")
		case nests && node.Tag != "!!null":
			err = errors.New("needs a mapping of keys to values, such as `{KEY: VALUE}`")
		case node.Tag == "!!null" && mapping.Style == yaml.FlowStyle && len(entries) > 0 && !nests:
			err = errors.New("has no value; between { and }, a value with a comma needs quotes, and a list needs [ and ]")
		case !nests && depth == topDepth && node.Kind == yaml.MappingNode && Find(entry.Name) == nil:
			err = errors.New("is not a key that takes a mapping" + text.Suggestion(entry.Name, slices.Sorted(maps.Keys(sections))))
		case !nests:
			err = entry.fill(node, p.folder)
		}
		if p.values += len(entry.Values); p.values > maxFileValues {
			err = fmt.Errorf("takes the file past the limit of %d values", maxFileValues)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %q %w", entry.Line, entry.Name, err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// IsSection reports whether a top-level entry holds the flows or the services.
func (e *Entry) IsSection() bool { return sections[e.Name] != "" }

func (e *Entry) fill(node *yaml.Node, folder string) error {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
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
	case setting.Kind == Path && isRelative(e.Values[0]):
		e.Values[0] = filepath.Join(folder, e.Values[0])
	}
	return nil
}

func isRelative(path string) bool {
	return path != input.Stdin && path != "" && !filepath.IsAbs(path) && !management.IsURL(path)
}

func dealias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
