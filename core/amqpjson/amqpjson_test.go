package amqpjson_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
)

func TestTablesKeepTheirTypes(t *testing.T) {
	const written = `{"a":1,"b":1.0,"c":"1","d":null,"e":[true,{},[]],"f":9007199254740993,"g":1e+21,"h\"":"\u001b"}`
	want := core.Table{
		"a": int64(1), "b": 1.0, "c": "1", "d": nil, "e": []any{true, core.Table{}, []any{}},
		"f": int64(9007199254740993), "g": 1e21, `h"`: "\x1b",
	}
	r := amqpjson.NewReader("f", []byte(written))
	if got := r.Table("t"); !reflect.DeepEqual(got, want) || r.Err() != nil {
		t.Errorf("read %#v, %v", got, r.Err())
	}
	if got := amqpjson.Format(want); got != written {
		t.Errorf("wrote %s", got)
	}
}

func TestErrorsGiveLineAndCause(t *testing.T) {
	for written, want := range map[string]string{
		"{\n\"é\": 1 \"b\"}":                     `f:2: invalid JSON at column 8: invalid character '"' after object value`,
		"{\"a\": [1,\n2,\n]}":                    "f:2: invalid JSON at column 2: a comma follows the last item",
		"{\n// why\n}":                           "f:2: invalid JSON at column 1: JSON has no comments",
		"{\"a\":\n[\n\n":                         "f:2: invalid JSON at column 2: the text ends too early",
		"{\"a\":1,\n\"a\":2}":                    "f:2: invalid JSON at column 1: the same field is given twice",
		"{\"a\":\"\xe9\"}":                       "f:1: invalid JSON at column 7: invalid UTF-8",
		"\n\n7":                                  "f:3: t must be an object, not a number",
		`{"a":1e999}`:                            "f:1: t has a number that does not fit in 64 bits",
		`{"a":` + strings.Repeat("[", 1_000_000): "f:1: t is nested deeper than the limit of 32 levels",
		`{"a":[` + strings.Repeat("0,", amqpjson.MaxValues) + `0]}`: "f:1: t has more than the limit of 10000 values",
		`{"` + strings.Repeat("k", core.MaxNameBytes+1) + `":1}`:    "f:1: a key in t is 256 bytes long; AMQP allows 255",
	} {
		r := amqpjson.NewReader("f", []byte(written))
		if r.Table("t"); r.Err() == nil || !strings.HasPrefix(r.Err().Error(), want) {
			t.Errorf("%.40q: got %v, want %s", written, r.Err(), want)
		}
	}
}
