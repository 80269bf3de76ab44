package definitions

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/internal/input"
	"github.com/mqbench/mqbench/internal/text"
)

// A yamlReader finds the definitions in a stream of YAML documents. It hands each to the JSON
// parser, in a text whose lines are those of the file.
type yamlReader struct {
	*document
	name     string
	lines    []string
	room     int             // bytes of JSON that may still be made, as aliases could multiply it without end
	clusters map[string]bool // that the operator's resources refer to
}

func (d *document) readYAML(name string, data []byte) error {
	if len(data) > MaxYAMLBytes {
		return fmt.Errorf("%s: not JSON, and larger than the limit of %d MiB for YAML", name, MaxYAMLBytes>>20)
	}
	y := &yamlReader{document: d, name: name, clusters: map[string]bool{}}
	for _, line := range input.Lines(string(data)) {
		y.lines = append(y.lines, line)
	}
	y.room = 1<<20 + maxExpansion*len(data)
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var root yaml.Node
		err := decoder.Decode(&root)
		if failure, ok := errors.AsType[*yaml.LoadError](err); ok {
			cause, _, _ := strings.Cut(failure.Message, " anchor '") // the name may be a password that starts with *
			line := min(max(failure.Mark.Line, 1), len(y.lines))
			switch near := strings.Join(y.lines[max(line-2, 0):line], "\n"); {
			case strings.HasPrefix(strings.TrimLeft(y.lines[line-1], " "), "\t"):
				cause = "indent with spaces, not tabs"
			case strings.Contains(near, "```"):
				cause = "remove the ``` around it"
			case strings.Contains(near, "\u00a0"):
				cause = "this line or the one before has a no-break space"
			}
			return fmt.Errorf("%s:%d: invalid YAML: %s", name, line, text.Printable(cause))
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: invalid YAML", name)
		}
		if err := y.search(&root, false); err != nil {
			return err
		}
	}
}

func (y *yamlReader) fail(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", y.name, n.Line, text.Printable(fmt.Sprintf(format, args...)))
}

// search reads what it finds in and below n. It leaves aliases alone, having met their anchors.
func (y *yamlReader) search(n *yaml.Node, inBase64 bool) error {
	if n.Kind == yaml.ScalarNode {
		return y.embedded(n, inBase64)
	}
	api, kind := scalar(field(n, "apiVersion")), scalar(field(n, "kind"))
	switch {
	case strings.HasPrefix(api, "rabbitmq.com/"):
		return y.resource(n, kind)
	case kind != "" && field(field(n, "spec"), "rabbitmqClusterReference") != nil:
		y.hasDefinitions = true
		return y.fail(n, `the apiVersion of the topology operator's resources is "rabbitmq.com/v1beta1", not %q`, api)
	case kind == "HelmRelease" && field(field(n, "spec"), "values") != nil:
		return y.search(field(field(n, "spec"), "values"), false)
	case api != "" && kind != "":
		return y.manifest(n, kind)
	case isListOfMappings(field(n, "exchanges")), isListOfMappings(field(n, "queues")), isListOfMappings(field(n, "bindings")):
		text := y.newJSON(n)
		if text.value(n, 0); chartsOwnField.Match(text.text) {
			y.hasDefinitions = true
			return y.fail(n, "these lists have a chart's own field names, not those of a definitions file; %s", howToRender)
		}
		return text.parse()
	}
	for _, child := range n.Content {
		if err := y.search(child, inBase64); err != nil {
			return err
		}
	}
	return nil
}

var chartsOwnField = regexp.MustCompile(`"(routingKeys?|destinationType|autoDelete|applyTo)":`)

// manifest searches a Kubernetes object, except its metadata, where kubectl keeps an earlier copy.
func (y *yamlReader) manifest(n *yaml.Node, kind string) error {
	for _, name := range []string{"items", "data", "stringData", "binaryData"} {
		if part := field(n, name); part != nil {
			if err := y.search(part, name == "binaryData" || name == "data" && kind == "Secret"); err != nil {
				return err
			}
		}
	}
	return nil
}

var looksLikeDefinitions = regexp.MustCompile(`(?s)\A\s*\{.*"(exchanges|queues|bindings|policies|vhosts)"\s*:\s*\[`)

// embedded reads a string that holds a definitions file.
func (y *yamlReader) embedded(n *yaml.Node, inBase64 bool) error {
	content, place := n.Value, func(int) int { return n.Line }
	if inBase64 {
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(content), ""))
		if err == nil {
			content = string(decoded)
		} else if looksLikeDefinitions.MatchString(content) {
			return y.fail(n, `the definitions are not in base64; as plain text they belong in a Secret's "stringData"`)
		}
	}
	if content = strings.TrimPrefix(content, "\ufeff"); !looksLikeDefinitions.MatchString(content) {
		return nil
	}
	if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && !inBase64 {
		content, place = y.block(n.Line), func(line int) int { return n.Line + line }
	}
	r := amqpjson.NewReader(y.name, []byte(content))
	r.Place = place
	return y.read(r)
}

// block returns the lines of the block scalar whose header is on a line, as the file has them.
func (y *yamlReader) block(header int) string {
	rest, indent := y.lines[min(header, len(y.lines)):], 0
	for i, line := range rest {
		own := len(line) - len(strings.TrimLeft(line, " "))
		switch {
		case strings.TrimSpace(line) == "":
		case indent == 0:
			indent = own
		case own < indent:
			return strings.Join(rest[:i], "\n")
		}
	}
	return strings.Join(rest, "\n")
}

func dealias(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// A keyValue is a key of a mapping, and its value.
type keyValue struct{ key, value *yaml.Node }

// keyValues returns those of a mapping, followed by those that it merges in and does not replace.
func keyValues(n *yaml.Node) (all []keyValue) {
	const mostMerged = 64
	known := map[string]bool{}
	sources := []*yaml.Node{n}
	for i := 0; i < len(sources) && i < mostMerged; i++ {
		source := dealias(sources[i])
		if source == nil || source.Kind != yaml.MappingNode {
			continue
		}
		for pair := range slices.Chunk(source.Content, 2) {
			switch key, value := pair[0], pair[1]; {
			case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
				sources = append(sources, value.Content...)
			case key.Tag == "!!merge":
				sources = append(sources, value)
			case i == 0 || !known[key.Value]:
				all, known[key.Value] = append(all, keyValue{key, dealias(value)}), true
			}
		}
	}
	return all
}

// field returns the value of a key, or nil if n is no mapping or lacks it.
func field(n *yaml.Node, name string) *yaml.Node {
	for _, m := range keyValues(n) {
		if m.key.Value == name && m.value.Tag != "!!null" {
			return m.value
		}
	}
	return nil
}

func scalar(n *yaml.Node) string {
	if n == nil {
		return ""
	}
	return n.Value
}

func isListOfMappings(n *yaml.Node) bool {
	return n != nil && n.Kind == yaml.SequenceNode && len(n.Content) > 0 && dealias(n.Content[0]).Kind == yaml.MappingNode
}

// A jsonText is YAML being rewritten as JSON, with a line for each value.
type jsonText struct {
	*yamlReader
	text    []byte
	origins []int // the file's line for each line of text
}

func (y *yamlReader) newJSON(n *yaml.Node) *jsonText {
	return &jsonText{yamlReader: y, origins: []int{n.Line}}
}

func (j *jsonText) write(parts ...string) {
	for _, part := range parts {
		j.text = append(j.text, part...)
		j.room -= len(part)
	}
}

// at starts a line that stands for n's.
func (j *jsonText) at(n *yaml.Node) {
	j.write("\n")
	j.origins = append(j.origins, n.Line)
}

func quote(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // the YAML parser has refused invalid UTF-8
	return string(quoted)
}

// The bounds on what aliases may expand to.
const (
	maxExpansion = 8 // times the file's size, and a mebibyte more
	maxDepth     = 64
)

func (j *jsonText) value(n *yaml.Node, depth int) {
	if n = dealias(n); depth > maxDepth {
		j.room = 0
	}
	if j.room <= 0 {
		return
	}
	j.at(n)
	switch n.Kind {
	case yaml.MappingNode:
		j.write("{")
		for i, m := range keyValues(n) {
			j.write(","[:min(i, 1)])
			j.at(m.key)
			j.write(quote(m.key.Value), ":")
			j.value(m.value, depth+1)
		}
		j.write("}")
	case yaml.SequenceNode:
		j.write("[")
		for i, item := range n.Content {
			j.write(","[:min(i, 1)])
			j.value(item, depth+1)
		}
		j.write("]")
	default:
		j.write(jsonScalar(n))
	}
}

// jsonScalar types a value as Kubernetes does: yes and no are booleans, and 1e3 is an integer.
func jsonScalar(n *yaml.Node) string {
	var flag bool
	var number float64
	var integer int64
	switch {
	case n.Tag == "!!null":
		return "null"
	case n.Style == 0 && (n.Tag == "!!bool" || len(n.Value) > 1) && n.Decode(&flag) == nil:
		return strconv.FormatBool(flag)
	case n.Tag == "!!int" && n.Decode(&integer) == nil:
		return strconv.FormatInt(integer, 10)
	case n.Tag == "!!float" && n.Decode(&number) == nil && number-number == 0:
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return quote(n.Value)
}

// parse adds the text, which is a definitions file, to the document.
func (j *jsonText) parse() error {
	if j.room <= 0 {
		return fmt.Errorf("%s:%d: the YAML is nested too deeply, or its aliases expand too far", j.name, j.origins[0])
	}
	r := amqpjson.NewReader(j.name, j.text)
	r.Place = func(line int) int { return j.origins[line-1] }
	return j.read(r)
}
