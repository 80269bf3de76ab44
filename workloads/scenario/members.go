package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/internal/text"
)

// A member is a flow or a service. The zero value stands for the top level.
type member struct {
	name  string
	scope scope
	line  int
	index int // into a Scenario's Flows or Services
}

// A memberError is a fault in one flow or service.
type memberError struct {
	member
	cause error
}

func (e memberError) Error() string {
	return fmt.Sprintf("line %d: %s %q: %v", e.line, e.scope, e.name, e.cause)
}

func (m member) refuse(cause error) error {
	if m.name == "" {
		return cause
	}
	return memberError{m, cause}
}

// qualified returns NAME.KEY, or the key alone at the top level.
func qualified(name, key string) string {
	if name == "" {
		return key
	}
	return name + "." + key
}

// flagName returns how the command line names a setting or a NAME.KEY.
func flagName(name string) string {
	if strings.Contains(name, ".") {
		return "--" + SetFlag + " " + text.Printable(name)
	}
	return "--" + name
}

// findKey returns the setting of a key that one of the scopes has.
func findKey(key string, scopes ...scope) (*Setting, error) {
	setting := Find(key)
	if key == queueKey.Name {
		setting = queueKey
	}
	switch {
	case setting != nil && slices.Contains(scopes, setting.scope):
		return setting, nil
	case setting != nil && setting.scope != "":
		return nil, fmt.Errorf("%q is a key of a %s", key, setting.scope)
	case setting != nil:
		return nil, fmt.Errorf("%q holds for the whole scenario, so it goes at the top level", key)
	}
	var keys []string
	for _, s := range append(slices.Clip(Settings()), queueKey) {
		if slices.Contains(scopes, s.scope) {
			keys = append(keys, s.Name)
		}
	}
	return nil, fmt.Errorf("unknown key %q%s", key, text.Suggestion(key, keys))
}

// setMember reads NAME.KEY=VALUES. The name is checked once the file has been read.
func (v *Values) setMember(assignment string) error {
	name, value, hasValue := strings.Cut(assignment, "=")
	dot := strings.LastIndex(name, ".")
	if !hasValue || dot < 1 {
		return errors.New("must be NAME.KEY=VALUES, such as payments.prefetch=1,5,20")
	}
	setting, err := findKey(name[dot+1:], flowScope, serviceScope)
	if err != nil {
		return err
	}
	return v.set(Given{Setting: setting, Owner: name[:dot]}, value)
}

func (v *Values) addMembers(section Entry) error {
	if len(section.Entries) > MaxMembers {
		return fmt.Errorf("line %d: more than the limit of %d %s", section.Line, MaxMembers, section.Name)
	}
	for _, e := range section.Entries {
		m := member{name: e.Name, scope: sections[section.Name], line: e.Line}
		if other, taken := v.members[m.name]; taken {
			return m.refuse(fmt.Errorf("the %s on line %d has the same name; a service can name its queue with `queue`",
				other.scope, other.line))
		}
		if m.name == "" || amqpjson.CheckName("", m.name) != nil {
			return fmt.Errorf("line %d: a %s needs a name of 1 to 255 bytes", m.line, m.scope)
		}
		v.addMember(m)
		for _, key := range e.Entries {
			setting, err := findKey(key.Name, m.scope)
			if setting == queueKey && len(key.Values) > 1 {
				err = errors.New("a service has one queue: write a service for each")
			}
			if m.line = key.Line; err != nil {
				return m.refuse(err)
			}
			if err := v.add(Given{Setting: setting, Owner: m.name, Line: key.Line}, key.Values); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *Values) addMember(m member) {
	if v.members == nil {
		v.members, v.counts = map[string]member{}, map[scope]int{}
	}
	m.index = v.counts[m.scope]
	v.counts[m.scope]++
	v.members[m.name], v.order = m, append(v.order, m)
}

// HasMembers reports whether a scenario file gave flows or services.
func (v *Values) HasMembers() bool { return len(v.order) > 0 }

func (v *Values) hasMembers(of scope) bool { return v.counts[of] > 0 }

// checkOwner refuses a --set that fits no flow or service.
func (v *Values) checkOwner(g Given) error {
	switch m, found := v.members[g.Owner]; {
	case g.Owner == "" || m.scope == g.Setting.scope:
		return nil
	case found:
		return fmt.Errorf("%s: %q is a %s, and %s is a key of a %s", flagName(g.Name()), m.name, m.scope, g.Setting.Name, g.Setting.scope)
	case !v.hasMembers(g.Setting.scope):
		return fmt.Errorf("%s needs a scenario file with %ss", flagName(g.Name()), g.Setting.scope)
	}
	var names []string
	for _, m := range v.order {
		if m.scope == g.Setting.scope {
			names = append(names, m.name)
		}
	}
	return fmt.Errorf("%s: %s has no %s %q%s", flagName(g.Name()), v.file, g.Setting.scope, g.Owner, text.Suggestion(g.Owner, names))
}
