package result

import (
	"encoding/json"
	"errors"
	"strconv"
)

// Params holds a cell's settings under their flags' names.
type Params map[string]Value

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
