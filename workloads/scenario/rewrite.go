package scenario

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/mqbench/mqbench/internal/input"
	"github.com/mqbench/mqbench/internal/secret"
)

// Rewrite returns a scenario file, to be saved in folder, that stands for file (which may be nil)
// under flags, with the consumers or consumer steps and the prefetch of the given services.
// A service that the file lacks is added. Comments are kept, and passwords and the clock's flag are not.
func Rewrite(file *File, flags *Values, services []NamedService, folder string) ([]byte, error) {
	if file == nil {
		file = &File{Data: []byte("{}")}
	}
	values, err := rewrittenValues(file, flags, services)
	if err != nil {
		return nil, err
	}
	document, err := parseDocument(file.Data)
	if err != nil {
		return nil, err
	}
	document = plain(document)
	root := document.Content[0]
	root.Style = 0
	prune(root, "", values)
	mappings := map[string]*yaml.Node{"": root}
	mappingOf := func(name string) *yaml.Node {
		if mappings[name] == nil {
			section := mappingAt(root, string(values.members[name].scope)+"s", 0)
			mappings[name] = mappingAt(section, name, yaml.FlowStyle)
			prune(mappings[name], name, values)
		}
		return mappings[name]
	}
	texts := portable(values, folder)
	// Top-level keys go in first, so that they stand above a section that is new.
	for _, top := range []bool{true, false} {
		for _, g := range values.given {
			if top == (g.Owner == "") && (g.Line == 0 || namesFile(g) || g.Setting.Name == "url") {
				write(valueAt(mappingOf(g.Owner), g.Setting.Name), texts(g))
			}
		}
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(document), encoder.Close())
	return out.Bytes(), err
}

// rewrittenValues lays flags over the file, and the services over both.
func rewrittenValues(file *File, flags *Values, services []NamedService) (*Values, error) {
	stored := file.Values()
	for _, e := range file.Entries {
		if e.IsSection() || Find(e.Name) != nil {
			if err := stored.Add(e); err != nil {
				return nil, fmt.Errorf("%s: %w", stored.file, err)
			}
		}
	}
	base := &Values{files: flags.files}
	for _, g := range flags.given {
		if g.Line == 0 && !g.supposed && g.Setting.Name != "clock" {
			base.put(g)
		}
	}
	base.Inherit(stored)

	changed := &Values{}
	var err error
	set := func(owner string, setting *Setting, value string) {
		err = cmp.Or(err, changed.set(Given{Setting: setting, Owner: owner}, value))
	}
	if workload := base.cell(0).Workload; workload != "" && !base.Has("workload") {
		set("", Find("workload"), workload) // services alone would declare queues of their own
	}
	for _, s := range services {
		name := cmp.Or(s.Name, s.Queue)
		if base.members[name].scope != serviceScope {
			if base.members[name].scope == flowScope {
				name += "-consumers"
			}
			changed.addMember(member{name: name, scope: serviceScope})
			if queue := cmp.Or(s.Queue, s.Name); queue != name {
				set(name, queueKey, queue)
			}
		}
		if s.ConsumerSteps != nil {
			set(name, Find("consumer-steps"), joined(consumerStep, ",").format(s.ConsumerSteps))
		} else {
			set(name, Find("consumers"), strconv.Itoa(s.Consumers))
		}
		set(name, Find("prefetch"), strconv.Itoa(s.Prefetch))
	}
	changed.Inherit(base)
	return changed, err
}

func namesFile(g Given) bool {
	return g.Setting.Kind == Path || g.Setting.Kind == Sweep && strings.Contains(strings.Join(g.Values, ""), "file:")
}

// portable returns a function that gives a setting's values as a file in folder must write them.
func portable(values *Values, folder string) func(Given) []string {
	moved := func(path string) string {
		if path == input.Stdin || filepath.IsAbs(path) {
			return path
		}
		from, _ := filepath.Abs(folder) // without a current folder, Rel fails
		to, _ := filepath.Abs(path)
		if relative, err := filepath.Rel(from, to); err == nil {
			return filepath.ToSlash(relative)
		}
		return to
	}
	paths := values.Files()
	slices.SortFunc(paths, func(a, b string) int { return len(b) - len(a) }) // one path may start another
	var pairs []string
	for _, path := range paths {
		pairs = append(pairs, "file:"+path, "file:"+moved(path))
	}
	samples := strings.NewReplacer(pairs...)
	return func(g Given) (texts []string) {
		for _, value := range g.Values {
			switch {
			case g.Setting.Kind == Path:
				value = moved(value)
			case g.Setting.Name == "url" && !strings.Contains(value, "://"):
				value = secret.HideAll(value, nil, "")
			case namesFile(g):
				value = samples.Replace(value)
			}
			texts = append(texts, value)
		}
		return texts
	}
}

// plain returns a copy of a node without passwords, and with its aliases spelled out so that each can be changed alone.
func plain(node *yaml.Node) *yaml.Node {
	c := *dealias(node)
	hide := func(comment string) string { return secret.HideAll(comment, nil, "") }
	c.HeadComment, c.LineComment, c.FootComment = hide(node.HeadComment), hide(node.LineComment), hide(node.FootComment)
	c.Anchor, c.Value, c.Content = "", secret.Strip(c.Value), slices.Clone(c.Content)
	for i, child := range c.Content {
		c.Content[i] = plain(child)
	}
	return &c
}

// prune removes the settings that values no longer has. The comment above one goes to the next key.
func prune(mapping *yaml.Node, owner string, values *Values) {
	var kept []*yaml.Node
	comment := ""
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := pair[0]
		comment = strings.TrimSpace(comment + "\n" + key.HeadComment)
		if Find(key.Value) == nil || values.Has(qualified(owner, key.Value)) {
			key.HeadComment, comment, kept = comment, "", append(kept, pair...)
		}
	}
	mapping.Content, mapping.HeadComment = kept, strings.TrimSpace(mapping.HeadComment+"\n"+comment)
}

// valueAt returns the value of a key, which it adds if need be.
func valueAt(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	mapping.Content = append(mapping.Content, scalar(key), &yaml.Node{})
	return mapping.Content[len(mapping.Content)-1]
}

// mappingAt is valueAt for a mapping. A new one gets the given style.
func mappingAt(mapping *yaml.Node, key string, style yaml.Style) *yaml.Node {
	node := valueAt(mapping, key)
	if node.Kind != yaml.MappingNode {
		*node = yaml.Node{Kind: yaml.MappingNode, Style: style, LineComment: node.LineComment}
	}
	return node
}

// write gives a node one value or a list, and keeps its comments.
func write(node *yaml.Node, values []string) {
	next := scalar(values[0])
	if len(values) > 1 {
		next = &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, value := range values {
			next.Content = append(next.Content, scalar(value))
		}
	}
	next.HeadComment, next.LineComment, next.FootComment = node.HeadComment, node.LineComment, node.FootComment
	*node = *next
}

// scalar returns a node that reads back as the text, and never as null.
func scalar(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: secret.Strip(text)}
	if slices.Contains([]string{"", "~", "null"}, strings.ToLower(text)) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
