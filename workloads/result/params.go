package result

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Params holds a cell's settings under their flags' names.
type Params map[string]Value

// Key returns a string that is the same for equal Params, and for no others.
func (p Params) Key() string {
	var key []byte
	for _, name := range slices.Sorted(maps.Keys(p)) {
		if value := p[name]; value != (Value{}) {
			key = strconv.AppendQuote(strconv.AppendQuote(key, name), value.Text)
		}
	}
	return string(key)
}

// Only returns a copy that has just the named settings.
func (p Params) Only(names []string) Params {
	some := Params{}
	for _, name := range names {
		if value, ok := p[name]; ok {
			some[name] = value
		}
	}
	return some
}

// Differing returns the sorted names of the settings that p and other do not share.
func (p Params) Differing(other Params) []string {
	var names []string
	for name, value := range p {
		if value.Text != other[name].Text {
			names = append(names, name)
		}
	}
	for name, value := range other {
		if _, shared := p[name]; !shared && value.Text != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Label writes those of the named settings that p has, as "matcher=trie prefetch=10".
func (p Params) Label(names []string) string {
	var words []string
	for _, name := range names {
		if value := p[name]; value != (Value{}) {
			words = append(words, name+"="+value.Text)
		}
	}
	return strings.Join(words, " ")
}

// A Value is a setting as it is written on the command line. The zero Value is
// an absent setting.
type Value struct {
	Text string
	Bare bool // a number or a boolean, which JSON writes without quotes
}

// Number returns the value as a number, if it is one.
func (v Value) Number() (float64, bool) {
	number, err := strconv.ParseFloat(v.Text, 64)
	return number, v.Bare && err == nil
}

// MarshalJSON writes a JSON number, boolean or string.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.Bare {
		return []byte(v.Text), nil
	}
	return json.Marshal(v.Text)
}

// UnmarshalJSON reads a JSON number, boolean or string.
func (v *Value) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		*v = Value{}
		return json.Unmarshal(data, &v.Text)
	case '[', '{', 'n':
		return errors.New("a param must be a string, a number or a boolean")
	}
	*v = Value{Text: string(data), Bare: true}
	return nil
}
