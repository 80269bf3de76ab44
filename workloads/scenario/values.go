package scenario

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/dist"
	"github.com/mqbench/mqbench/workloads/result"
)

// Values are settings as a user wrote them, in the order first given. The zero
// value has none, and expands to the default scenario.
type Values struct {
	// Side is set for publish and consume.
	Side result.Side

	given []Given
	index map[string]int // into given, by Given.Name

	order   []member // flows and services, as the file lists them
	members map[string]member
	counts  map[scope]int

	file      string      // what errors call the scenario file
	files     *dist.Files // reads the samples of the values that are set here
	inherited []string    // the samples files that the scenario file named
}

// Given is what a user wrote for one setting.
type Given struct {
	Setting *Setting
	Owner   string // the flow or service; empty at the top level
	Values  []string
	Line    int // in the scenario file; 0 for a flag

	assignments []assignment // one for each value
	supposed    bool
}

// Name returns the setting's name, or NAME.KEY for a flow or service.
func (g Given) Name() string { return qualified(g.Owner, g.Setting.Name) }

func (g Given) swept() bool { return g.Setting.Kind == Sweep && len(g.Values) > 1 }

// Uses returns the values as the fewest uses of the setting's flag would give them.
func (g Given) Uses() []string {
	if list := strings.Join(g.Values, ","); g.Setting.Kind == Sweep && !g.Setting.ambiguous(list) {
		return []string{list}
	}
	return g.Values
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
	switch setting := Find(name); {
	case setting == nil:
		return fmt.Errorf("no such setting%s", text.Suggestion(name, Names()))
	case name == SetFlag:
		return v.setMember(value)
	default:
		return v.set(Given{Setting: setting}, value)
	}
}

// Suppose gives a setting a value that no user wrote, such as a search's stand-in,
// unless it or an alternative has one. The value need not have any effect.
func (v *Values) Suppose(name, value string) error {
	g := Given{Setting: Find(name), supposed: true}
	if v.overrides(g) {
		return nil
	}
	return v.set(g, value)
}

// oneNumber matches a number with thousands separators, alone or within a value that varies. No setting runs to billions.
var oneNumber = regexp.MustCompile(`(^|[:=+])\s*[1-9]\d{0,2}(,\d{3}){1,2}(\.\d+)?\s*\pL*\s*($|[:@])`)

func (s *Setting) ambiguous(list string) bool {
	return s.thousands && strings.Contains(list, ",") && oneNumber.MatchString(list)
}

func ambiguity(g Given, list string) error {
	items := strings.Split(strings.TrimSpace(list), ",")
	asList := "[" + strings.Join(items, ", ") + "]"
	if g.Line == 0 {
		flag := "--" + g.Setting.Name + " "
		if g.Owner != "" {
			flag = flagName(g.Name()) + "="
		}
		asList = flag + strings.Join(items, " "+flag)
	}
	if slices.ContainsFunc(items, thousandsGroup.MatchString) {
		return fmt.Errorf("a comma makes a list, so write %s, without thousands separators", strings.Join(items, ""))
	}
	return fmt.Errorf("could be one number or a list: write %s for the number, or %s for the list", strings.Join(items, ""), asList)
}

// set adds one use of a flag to g, which has no values yet.
func (v *Values) set(g Given, value string) error {
	setting, items := g.Setting, []string{value}
	if setting.ambiguous(value) {
		return ambiguity(g, value)
	}
	if setting.Kind == Sweep {
		items = dist.Split(value, ",")
	}
	if before, found := v.find(g.Name()); found && (setting.Kind == Sweep || setting.Kind == List) {
		g.Values, g.assignments = slices.Clip(before.Values), slices.Clip(before.assignments)
	}
	if len(g.Values)+len(items) > MaxCells {
		return fmt.Errorf("has more than %d values", MaxCells)
	}
	if v.files == nil {
		v.files = &dist.Files{}
	}
	for _, item := range items {
		if setting.Kind == Sweep {
			item = strings.TrimSpace(item)
		}
		assign, err := setting.field.parse(item, v.files)
		if err != nil && len(items) > 1 {
			return fmt.Errorf("%.200q: %w", item, err)
		} else if err != nil {
			return err
		}
		if setting.Kind == Sweep {
			var parsed Scenario
			assign(&parsed)
			if item = setting.field.get(&parsed).Text; slices.Contains(g.Values, item) {
				return repeatError(setting.Name, item)
			}
		}
		g.Values, g.assignments = append(g.Values, item), append(g.assignments, assign)
	}
	v.put(g)
	return nil
}

func repeatError(name, item string) error {
	if name == "work" {
		return fmt.Errorf("lists %s twice; a list makes a matrix, while 1ms/1ms/10ms gives consumers different speeds", item)
	}
	return fmt.Errorf("lists %s twice; to run a cell again, use --repeat", item)
}

func (v *Values) put(g Given) {
	if i, found := v.index[g.Name()]; found {
		v.given[i] = g
		return
	}
	if v.index == nil {
		v.index = map[string]int{}
	}
	v.index[g.Name()], v.given = len(v.given), append(v.given, g)
}

func (v *Values) find(name string) (Given, bool) {
	if i, found := v.index[name]; found {
		return v.given[i], true
	}
	return Given{}, false
}

// Add gives v an entry of a scenario file: a setting, the flows or the services.
// The error starts with the line.
func (v *Values) Add(e Entry) error {
	switch setting := Find(e.Name); {
	case e.IsSection():
		return v.addMembers(e)
	case setting == nil:
		return fmt.Errorf("line %d: unknown key %q%s", e.Line, e.Name, text.Suggestion(e.Name, Names()))
	case e.Name == SetFlag:
		return fmt.Errorf("line %d: --%s can only be given on the command line", e.Line, e.Name)
	default:
		return v.add(Given{Setting: setting, Line: e.Line}, e.Values)
	}
}

func (v *Values) add(g Given, values []string) error {
	for _, value := range values {
		if err := v.set(g, value); err != nil {
			return fmt.Errorf("line %d: %s %.200q: %w", g.Line, text.Printable(g.Name()), value, err)
		}
	}
	return nil
}

// Get returns what was given for a setting or a NAME.KEY, or nil.
func (v *Values) Get(name string) []string {
	g, _ := v.find(name)
	return g.Values
}

// Has reports whether a setting or a NAME.KEY was given.
func (v *Values) Has(name string) bool { return v.Get(name) != nil }

// All returns everything that was given.
func (v *Values) All() []Given { return v.given }

// Files returns the input files that the values name.
func (v *Values) Files() []string {
	paths := slices.Clone(v.inherited)
	if v.files != nil {
		paths = append(paths, v.files.Paths()...)
	}
	for _, g := range v.given {
		if g.Setting.Kind == Path {
			paths = append(paths, g.Values...)
		}
	}
	return paths
}

// Clone returns a copy that can be set without changing v.
func (v *Values) Clone() *Values {
	c := *v
	c.given, c.index = slices.Clone(v.given), maps.Clone(v.index)
	c.order, c.members, c.counts = slices.Clone(v.order), maps.Clone(v.members), maps.Clone(v.counts)
	return &c
}

// rival returns something given that cannot stand beside g.
func (v *Values) rival(g Given) (Given, bool) {
	for _, setting := range Settings() {
		if exclusive(setting, g.Setting) {
			if other, found := v.find(qualified(g.Owner, setting.Name)); found {
				return other, true
			}
		}
	}
	return Given{}, false
}

// overrides reports whether v gives the same setting as g, or rules it out.
func (v *Values) overrides(g Given) bool {
	_, ruledOut := v.rival(g)
	return ruledOut || v.Has(g.Name()) || needsRealClock(g) && v.virtual() || g.virtual() && slices.ContainsFunc(v.given, needsRealClock)
}

// Inherit adds the flows and services of a scenario file, and the settings that v does
// not override: by giving them, by ruling them out, or by leaving them without effect.
func (v *Values) Inherit(file *Values) {
	v.file, v.inherited = file.file, file.Files()
	for _, m := range file.order {
		v.addMember(m)
	}
	flags := v.Clone()
	for _, g := range file.given {
		if !flags.overrides(g) {
			v.put(g)
		}
	}
	if len(flags.given) == 0 {
		return
	}
	before, after := file.cells(), v.cells()
	kept := slices.DeleteFunc(slices.Clone(v.given), func(g Given) bool {
		return !flags.Has(g.Name()) && v.unused(g, after) != "" && file.unused(g, before) == ""
	})
	if len(kept) < len(v.given) {
		v.given, v.index = nil, nil
		for _, g := range kept {
			v.put(g)
		}
	}
}

// unused says why no cell has a use for g, or returns "".
func (v *Values) unused(g Given, cells []Scenario) (reason string) {
	if g.Owner != "" && v.Side != "" && g.Setting.scope != halfOf(v.Side) {
		if g.Line > 0 {
			return "" // one file serves both sides
		}
		return fmt.Sprintf("%s runs no %s", v.Side, g.Setting.scope)
	}
	if g.supposed || g.Owner != "" && g.Setting.unused == nil {
		return ""
	}
	// A file may keep a default that nothing inherits, and max-p99 also holds for the whole run.
	mustBeInherited := (g.Line == 0 || g.swept()) && !g.Setting.notParam
	for i := range cells {
		if g.Owner != "" {
			view := cells[i]
			view.show(g.Setting.scope, v.members[g.Owner].index)
			if reason = g.Setting.unusedBy(&view); reason == "" {
				return ""
			}
			continue
		}
		for m, view := range cells[i].views(g.Setting.scope) {
			switch {
			case mustBeInherited && m.name != "" && v.overrides(Given{Setting: g.Setting, Owner: m.name}):
				if reason == "" {
					reason = fmt.Sprintf("every %s has its own; change one with %s=...",
						m.scope, flagName(qualified(m.name, g.Setting.Name)))
				}
			case g.Setting.unusedBy(view) == "":
				return ""
			default:
				reason = g.Setting.unusedBy(view)
			}
		}
	}
	return reason
}

// Names returns the names of all settings.
func Names() []string {
	var names []string
	for _, s := range Settings() {
		names = append(names, s.Name)
	}
	return names
}

// located puts the file's name before an error about one of its flows or services.
func (v *Values) located(err error) error {
	if _, is := errors.AsType[memberError](err); is && v.file != "" {
		return fmt.Errorf("%s: %w", v.file, err)
	}
	return err
}
