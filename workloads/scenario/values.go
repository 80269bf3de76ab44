package scenario

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/text"
)

// Values are settings as a user wrote them, in the order first given. The zero
// value has none, and expands to the default scenario.
type Values struct {
	given []Given
}

// Given is what a user wrote for one setting.
type Given struct {
	Setting *Setting
	Values  []string
}

// Parse returns the Values of name=value pairs, such as "prefetch=1,10".
func Parse(pairs ...string) (*Values, error) {
	var v Values
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if err := v.Set(name, value); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return &v, nil
}

// Set checks a value and gives it to a setting, as one use of its flag would.
// The error names neither the setting nor, as it may be secret, a single value.
func (v *Values) Set(name, value string) error {
	setting := Find(name)
	if setting == nil {
		return fmt.Errorf("no such setting%s", text.Suggestion(name, Names()))
	}
	items := []string{value}
	if setting.Kind == Sweep {
		items = strings.Split(value, ",")
	}
	var kept []string
	if setting.Kind == Sweep || setting.Kind == List {
		kept = slices.Clone(v.Get(name))
	}
	if len(kept)+len(items) > MaxCells {
		return fmt.Errorf("has more than %d values", MaxCells)
	}
	for _, item := range items {
		if setting.Kind == Sweep {
			item = strings.TrimSpace(item)
		}
		var parsed Scenario
		if err := setting.field.set(&parsed, item); err != nil {
			if len(items) > 1 {
				return fmt.Errorf("%q: %w", item, err)
			}
			return err
		}
		if setting.Kind == Sweep {
			if item = setting.field.get(&parsed).Text; slices.Contains(kept, item) {
				return repeatError(name, item)
			}
		}
		kept = append(kept, item)
	}
	if i := v.index(name); i >= 0 {
		v.given[i].Values = kept
	} else {
		v.given = append(v.given, Given{setting, kept})
	}
	return nil
}

func repeatError(name, item string) error {
	if name == "work" {
		return fmt.Errorf("lists %s twice; a list makes a matrix, while 1ms/1ms/10ms gives consumers different speeds", item)
	}
	return fmt.Errorf("lists %s twice; to run a cell again, use --repeat", item)
}

// Get returns what was given for a setting, or nil.
func (v *Values) Get(name string) []string {
	if i := v.index(name); i >= 0 {
		return v.given[i].Values
	}
	return nil
}

// Has reports whether a setting was given.
func (v *Values) Has(name string) bool { return v.index(name) >= 0 }

// Clone returns a copy that can be set without changing v.
func (v *Values) Clone() *Values { return &Values{given: slices.Clone(v.given)} }

// Inherit adds the settings of a scenario file that v does not override: by
// giving them, by ruling them out, or by leaving them without effect.
func (v *Values) Inherit(file *Values) {
	own := len(v.given)
	for _, inherited := range file.given {
		if !slices.ContainsFunc(v.given[:own], func(g Given) bool { return g.Setting == inherited.Setting || exclusive(g.Setting, inherited.Setting) }) {
			v.given = append(v.given, inherited)
		}
	}
	before, after := file.cells(), v.cells()
	kept := slices.DeleteFunc(v.given[own:], func(g Given) bool { return g.Setting.usedBy(before) && !g.Setting.usedBy(after) })
	v.given = v.given[:own+len(kept)]
}

// All returns everything that was given.
func (v *Values) All() []Given { return v.given }

func (v *Values) index(name string) int {
	return slices.IndexFunc(v.given, func(g Given) bool { return g.Setting.Name == name })
}

// Names returns the names of all settings.
func Names() []string {
	var names []string
	for _, s := range Settings() {
		names = append(names, s.Name)
	}
	return names
}

// Uses returns the values as the fewest uses of the setting's flag would give them.
func (g Given) Uses() []string {
	if g.Setting.Kind == Sweep {
		return []string{strings.Join(g.Values, ",")}
	}
	return g.Values
}
