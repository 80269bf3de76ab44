// Package traffic supplies the messages to send through a user's topology:
// [Load] reads them from a file, and [Derive] makes them from the bindings.
package traffic

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/input"
	"github.com/mqbench/mqbench/internal/text"
)

// The limits on a traffic file.
const (
	MaxFileBytes = 512 << 20
	MaxLines     = 2_000_000
	MaxWeight    = 1e15
	MaxSize      = core.MaxBodyBytes // of one body
)

// A Line is one message of the traffic.
type Line struct {
	Message core.Message // without a body
	Size    int          // of its body in bytes, also where Body gives it, and then at least 1; 0 if not said
	Body    []byte       // nil if not said
	Weight  float64      // its share of a run, relative to the other lines; above 0
	Queues  []string     // where it is expected, sorted: nil if not said, empty if nowhere
	Number  int          // its line in the file; 0 if it has none
	Bare    bool         // read from a file of keys, which cannot name an exchange
}

// An Identity is equal for messages that are routed alike on any topology.
type Identity struct{ exchange, key, headers string }

// Identify returns m's Identity.
func Identify(m *core.Message) Identity {
	id := Identity{exchange: m.Exchange, key: m.RoutingKey}
	if len(m.Headers) > 0 {
		id.headers = amqpjson.Format(m.Headers)
	}
	return id
}

// Load reads the file at path, or stdin if path is "-". The file is JSON Lines,
// or one routing key per line if it is a .txt file or stdin and does not start
// as JSON does. Lines that name no exchange get the given one.
func Load(path, exchange string, stdin io.Reader) ([]Line, error) {
	data, err := input.Read(path, stdin, MaxFileBytes)
	if err != nil {
		return nil, err
	}
	parse := parseJSON
	if mayBeKeys := path == input.Stdin || strings.EqualFold(filepath.Ext(path), ".txt"); mayBeKeys && !startsAsJSON.Match(data) {
		parse = parseKeys
	}
	lines, err := parse(input.Name(path), data, exchange)
	if err == nil && len(lines) == 0 {
		err = fmt.Errorf("%s: the file has no messages", input.Name(path))
	}
	return lines, err
}

var startsAsJSON = regexp.MustCompile(`^\s*(\[\s*)?\{`)

var errTooManyLines = fmt.Errorf("more than the limit of %d messages", MaxLines)

// roomFor returns an empty list that holds a message for each line of data.
func roomFor(data []byte) []Line {
	return make([]Line, 0, min(bytes.Count(data, []byte("\n"))+1, MaxLines))
}

func parseJSON(file string, data []byte, exchange string) ([]Line, error) {
	p := parser{Reader: amqpjson.NewReader(file, data), exchange: exchange, lines: roomFor(data), ignored: map[string]bool{}}
	for p.More() {
		if p.Peek() != '[' {
			p.message()
			continue
		}
		for range p.Array("the traffic") {
			p.message()
		}
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	return p.lines, nil
}

type parser struct {
	*amqpjson.Reader
	exchange string
	lines    []Line
	ignored  map[string]bool // unknown fields that are not misspellings
}

// fields leaves out size and body, which are too short to tell a misspelling from another word, such as time.
var fields = []string{"exchange", "routing_key", "headers", "weight", "queues", "expiration", "priority"}

// unread says what to write in place of the fields that would change a run if they were read.
// Its names are in lower case, without - and _.
var unread = func() map[string]string {
	byName := map[string]string{}
	for names, advice := range map[string]string{
		"properties props": `put its "headers", "priority" and "expiration" beside "routing_key"`,
		"body payload":     `write "body"`,
		"size bytes payloadbytes payloadsize bodysize messagesize sizebytes contentlength": `write "size"`,
		"ttl expires xmessagettl": `write "expiration", in milliseconds`,
		"delay xdelay":            `put "x-delay" in "headers"`,
		"cc bcc":                  `put "CC" or "BCC" in "headers"`,
		"count rate":              `write "weight" for the line's share of a run`,
		"deliverymode persistent": "remove it, and give --persistent for all messages",
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = advice
		}
	}
	return byName
}()

func (p *parser) message() {
	line := Line{Message: core.Message{Exchange: p.exchange}, Weight: 1, Number: p.Line()}
	hasKey, hasAny, hasUnknown := false, false, false
	for field := range p.Fields("a message") {
		hasAny = true
		switch string(field) {
		case "exchange":
			line.Message.Exchange = p.Name(`"exchange"`)
		case "routing_key":
			line.Message.RoutingKey, hasKey = p.Name(`"routing_key"`), true
		case "headers":
			line.Message.Headers = p.Table(`"headers"`)
		case "expiration":
			line.Message.Expiration = p.expiration()
		case "priority":
			line.Message.Priority = uint8(p.whole(`"priority"`, math.MaxUint8))
		case "size":
			line.Size = max(p.whole(`"size"`, MaxSize), 1)
		case "body":
			line.Body = p.body()
		case "weight":
			if line.Weight = p.Number(`"weight"`); !(line.Weight > 0 && line.Weight <= MaxWeight) {
				p.Fail(`"weight" must be above 0 and at most %g`, MaxWeight)
			}
		case "queues":
			line.Queues = p.queues()
		default:
			hasUnknown = true
			p.ignore(field)
		}
	}
	if !hasKey && (hasUnknown || !hasAny) {
		p.FailAt(line.Number, `the message has no "routing_key"`)
	}
	if size := max(len(line.Body), 1); line.Body != nil {
		if line.Size != 0 && line.Size != size {
			p.FailAt(line.Number, `"size" is %d, but "body" has %d bytes: give one of them`, line.Size, len(line.Body))
		}
		line.Size = size
	}
	if len(p.lines) == MaxLines {
		p.Fail("%v", errTooManyLines)
	}
	p.lines = append(p.lines, line)
}

// ignore skips a field that means nothing here, such as a log's timestamp,
// unless it would change a run or looks like a misspelling of one that does.
func (p *parser) ignore(field []byte) {
	if !p.ignored[string(field)] {
		name := string(field)
		if advice, matters := unread[strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(name))]; matters {
			p.Fail("the field %q would change the run, but is not read: %s", name, advice)
		}
		if suggestion := text.Suggestion(name, fields); suggestion != "" {
			p.Fail("unknown field %q%s", name, suggestion)
		}
		if p.ignored[name] = true; len(p.ignored) > amqpjson.MaxValues {
			p.Fail("more than the limit of %d different field names", amqpjson.MaxValues)
		}
	}
	p.Skip()
}

func (p *parser) whole(what string, most int) int {
	n := p.Number(what)
	if !(n >= 0 && n <= float64(most)) || n != math.Trunc(n) {
		p.Fail("%s must be a whole number from 0 to %d", what, most)
	}
	return int(n)
}

// body reads a string as it is, and any other value as its JSON.
func (p *parser) body() []byte {
	var body []byte
	if p.Peek() == '"' {
		body = []byte(p.Text(`"body"`))
	} else {
		body = p.Raw()
	}
	if len(body) > MaxSize {
		p.Fail(`"body" has more than the limit of %d bytes`, MaxSize)
	}
	return body
}

func (p *parser) expiration() string {
	milliseconds := p.Name(`"expiration"`)
	if n, err := strconv.ParseUint(milliseconds, 10, 63); milliseconds != "" && (err != nil || int64(n) > core.MaxTTL.Milliseconds()) {
		p.Fail(`"expiration" must be a whole number of milliseconds, up to ten years, not %q`, milliseconds)
	}
	return milliseconds
}

func (p *parser) queues() []string {
	names := []string{}
	for i := range p.Array(`"queues"`) {
		if i == definitions.MaxEntries {
			p.Fail("more than the limit of %d queues", definitions.MaxEntries)
		}
		names = append(names, p.Name("a queue's name"))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
