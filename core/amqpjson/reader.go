// Package amqpjson reads and writes AMQP's names and field tables as JSON.
//
// In a table, 1 is an integer, 1.0 a double, "1" a string and null is void.
// Errors give file, line and cause, and quote at most one character of text that
// the caller skips, since that may hold passwords.
package amqpjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
)

const (
	// maxDepth limits the nesting of arrays and tables in one table.
	maxDepth = 32
	// MaxValues limits the values in one table, nested ones included.
	MaxValues = 10_000
	// maxTotalValues limits the values in all of a file's tables, and so their memory.
	maxTotalValues = 10_000_000
)

// A Reader walks JSON text. After the first error its methods return zero
// values and its loops end, so a caller checks Err once.
type Reader struct {
	// OnNull, if set, is told of each field that Fields passes over.
	OnNull func(field []byte)
	// Place, if set, turns a line of the text into that of a file which holds the text.
	Place func(line int) int

	file    string
	data    []byte
	decoder *jsontext.Decoder
	err     error

	line, counted int // data[counted] is on this line
	values, limit int // table values read, and the count at which the current table is too large
}

// NewReader returns a Reader of data, whose errors name file.
func NewReader(file string, data []byte) *Reader {
	return &Reader{file: file, data: data, decoder: jsontext.NewDecoder(bytes.NewBuffer(data)), line: 1}
}

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// More reports whether any text is left after the last top-level value.
func (r *Reader) More() bool {
	return r.err == nil && len(bytes.TrimLeft(r.data[r.decoder.InputOffset():], " \t\r\n")) > 0
}

// Peek returns the kind of the next value.
func (r *Reader) Peek() jsontext.Kind { return r.decoder.PeekKind() }

// Line returns the line on which the next value starts.
func (r *Reader) Line() int {
	return r.lineAt(len(r.data) - len(bytes.TrimLeft(r.data[r.decoder.InputOffset():], " \t\r\n,:")))
}

func (r *Reader) lineAt(offset int) int {
	if offset < r.counted {
		r.line, r.counted = 1, 0
	}
	r.line += bytes.Count(r.data[r.counted:offset], []byte("\n"))
	r.counted = offset
	if r.Place != nil {
		return r.Place(r.line)
	}
	return r.line
}

// FailAt records an error at a line, unless there is one already.
func (r *Reader) FailAt(line int, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s:%d: %s", r.file, line, text.Printable(fmt.Sprintf(format, args...)))
	}
}

// Fail records an error at the value last read, unless there is one already.
func (r *Reader) Fail(format string, args ...any) {
	r.FailAt(r.lineAt(int(r.decoder.InputOffset())), format, args...)
}

// excerpt matches the stretches of input that jsontext quotes in its errors.
var excerpt = regexp.MustCompile(" (`.*`|\".*\") in string")

// check records the decoder's error, and reports whether reading may go on.
func (r *Reader) check(err error) bool {
	if err == nil || r.err != nil {
		return r.err == nil
	}
	offset := len(r.data)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = min(offset, int(syntax.ByteOffset)), syntax.Err
	}
	cause := excerpt.ReplaceAllString(err.Error(), " in string")
	rest := r.data[offset:]
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		cause, offset = "the text ends too early", len(bytes.TrimRight(r.data, " \t\r\n"))
	case errors.Is(err, jsontext.ErrDuplicateName):
		cause = "the same field is given twice"
	case bytes.HasPrefix(rest, []byte("//")), bytes.HasPrefix(rest, []byte("/*")), bytes.HasPrefix(rest, []byte("#")):
		cause = "JSON has no comments"
	case trailingComma.Match(rest):
		cause = "a comma follows the last item"
	}
	column := utf8.RuneCount(r.data[bytes.LastIndexByte(r.data[:offset], '\n')+1:offset]) + 1
	r.FailAt(r.lineAt(offset), "invalid JSON at column %d: %s", column, cause)
	return false
}

var trailingComma = regexp.MustCompile(`^,\s*[\]}]`)

// token reads the next token; it is null after an error.
func (r *Reader) token() jsontext.Token {
	if r.err == nil {
		if token, err := r.decoder.ReadToken(); r.check(err) {
			return token
		}
	}
	return jsontext.Null
}

// Skip passes over the next value.
func (r *Reader) Skip() {
	if r.err == nil {
		r.check(r.decoder.SkipValue())
	}
}

// Raw returns a copy of the next value's JSON, as it is written.
func (r *Reader) Raw() []byte {
	if r.err != nil {
		return nil
	}
	value, err := r.decoder.ReadValue()
	r.check(err)
	return value.Clone()
}

var kindNames = map[jsontext.Kind]string{
	'n': "null", 't': "true", 'f': "false", '"': "a string", '0': "a number", '{': "an object", '[': "an array",
}

func (r *Reader) mismatch(what, want string, got jsontext.Kind) {
	r.Fail("%s must be %s, not %s", what, want, kindNames[got])
}

// members is Fields with the null ones. [] has no members.
func (r *Reader) members(what string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		switch kind := r.token().Kind(); {
		case kind == '[' && r.Peek() == ']':
		case kind != '{':
			r.mismatch(what, "an object", kind)
		default:
			for r.err == nil && r.Peek() != '}' {
				quoted, err := r.decoder.ReadValue()
				if !r.check(err) || !yield(unquote(quoted)) {
					return
				}
			}
		}
		r.token()
	}
}

// Fields yields the name of each field of the next object, which the caller must
// then read or skip; the name is valid until it does. A null field counts as missing.
func (r *Reader) Fields(what string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for name := range r.members(what) {
			if !r.nullFollows() {
				if !yield(name) {
					return
				}
				continue
			}
			if r.OnNull != nil {
				r.OnNull(name)
			}
			r.Skip()
		}
	}
}

// nullFollows looks past a member's name without Peek, which would invalidate the name.
func (r *Reader) nullFollows() bool {
	for _, b := range r.data[r.decoder.InputOffset():] {
		if b > ' ' && b != ':' {
			return b == 'n'
		}
	}
	return false
}

// unquote returns the text of a valid JSON string, without a copy if it can.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	plain, _ := jsontext.AppendUnquote(nil, quoted)
	return plain
}

// Array yields the index of each element of the next value, which the caller
// must then read or skip.
func (r *Reader) Array(what string) iter.Seq[int] {
	return func(yield func(int) bool) {
		if kind := r.token().Kind(); kind != '[' {
			r.mismatch(what, "an array", kind)
		}
		for i := 0; r.err == nil && r.Peek() != ']'; i++ {
			if !yield(i) {
				return
			}
		}
		r.token()
	}
}

// Text reads a string, or a number as it is written.
func (r *Reader) Text(what string) string {
	token := r.token()
	switch kind := token.Kind(); kind {
	case '"', '0':
		return token.String()
	default:
		r.mismatch(what, "a string", kind)
	}
	return ""
}

// Name is Text for what AMQP limits to core.MaxNameBytes bytes.
func (r *Reader) Name(what string) string {
	name := r.Text(what)
	if err := CheckName(what, name); err != nil {
		r.Fail("%v", err)
	}
	return name
}

// CheckName refuses a name or key that AMQP cannot carry.
func CheckName(what, name string) error {
	if len(name) > core.MaxNameBytes {
		return fmt.Errorf("%s is %d bytes long; AMQP allows %d", what, len(name), core.MaxNameBytes)
	}
	return nil
}

// Bool reads true or false, also in quotes.
func (r *Reader) Bool(what string) bool {
	token := r.token()
	value, err := strconv.ParseBool(token.String())
	if err != nil {
		r.mismatch(what, "true or false", token.Kind())
	}
	return value
}

// Number reads a number, also in quotes.
func (r *Reader) Number(what string) float64 {
	value, err := strconv.ParseFloat(r.token().String(), 64)
	if err != nil {
		r.Fail("%s must be a number", what)
	}
	return value
}

// Table reads a field table, which is nil if it is empty or [].
func (r *Reader) Table(what string) core.Table {
	r.limit = r.values + MaxValues
	return r.table(what, 0)
}

// Value reads one value of a field table.
func (r *Reader) Value(what string) any {
	r.limit = r.values + MaxValues
	return r.value(what, 1)
}

func (r *Reader) table(what string, depth int) (table core.Table) {
	for name := range r.members(what) {
		key := string(name)
		if len(key) > core.MaxNameBytes {
			r.Fail("%v", CheckName("a key in "+what, key))
		}
		if table == nil {
			table = core.Table{}
		}
		table[key] = r.value(what, depth+1)
	}
	return table
}

func (r *Reader) value(what string, depth int) any {
	switch r.values++; {
	case depth > maxDepth:
		r.Fail("%s is nested deeper than the limit of %d levels", what, maxDepth)
	case r.values > r.limit:
		r.Fail("%s has more than the limit of %d values", what, MaxValues)
	case r.values > maxTotalValues:
		r.Fail("more than the limit of %d arguments and headers in one file", maxTotalValues)
	}
	switch r.Peek() {
	case '{':
		if table := r.table(what, depth); table != nil {
			return table
		}
		return core.Table{}
	case '[':
		list := []any{}
		for range r.Array(what) {
			list = append(list, r.value(what, depth+1))
		}
		return list
	}
	switch token := r.token(); token.Kind() {
	case '"':
		return token.String()
	case '0':
		return r.number(what, token.String())
	case 't', 'f':
		return token.Bool()
	}
	return nil
}

func (r *Reader) number(what, digits string) (value any) {
	var err error
	if strings.ContainsAny(digits, ".eE") {
		value, err = strconv.ParseFloat(digits, 64)
	} else {
		value, err = strconv.ParseInt(digits, 10, 64)
	}
	if err != nil {
		r.Fail("%s has a number that does not fit in 64 bits", what)
	}
	return value
}
