package core

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
)

// Validate returns the error that declaring q would give for its arguments.
func (q Queue) Validate() error {
	if q.Name == "" {
		return invalid("a queue has no name")
	}
	if _, err := RabbitMQ42.RefusedArgument(q); err != nil {
		return err
	}
	return checkName("queue name", q.Name)
}

// RefusedArgument returns an argument for which v refuses to declare q, and why.
// The error is nil if there is none.
func (v Version) RefusedArgument(q Queue) (argument string, err error) {
	if len(q.Arguments) == 0 {
		return "", nil
	}
	// The type goes first, as the others depend on it.
	for _, name := range slices.Concat([]string{argQueueType}, slices.Sorted(maps.Keys(q.Arguments))) {
		value, given := q.Arguments[name]
		setting, known := v.ArgumentSetting(name)
		if !given || !known {
			continue
		}
		check := setting.argument
		if setting.Name == "stream-filter-size-bytes" && q.Type() == Stream {
			check = setting.policy // only a stream reads it
		}
		if name != argQueueType && !slices.Contains(setting.Argument, q.Type()) {
			return name, invalid("queue %q: a %s queue takes no %s", q.Name, q.Type(), name)
		}
		if err := check.apply("queue", q.Name, name, value); err != nil {
			return name, err
		}
		if name == argDeadLetterKey && q.Arguments[argDeadLetterExchange] == nil {
			return name, invalid("queue %q: %s needs %s", q.Name, name, argDeadLetterExchange)
		}
	}
	return "", nil
}

// RefusedKey returns a key for which v refuses to set p, and why. The error is nil if there is none.
func (v Version) RefusedKey(p Policy) (key string, err error) {
	for _, key := range slices.Sorted(maps.Keys(p.Definition)) {
		setting, _ := v.Setting(key)
		switch {
		case setting.Policy == nil:
			return key, invalid("%s %q: RabbitMQ %v has no policy key %q", p.Kind(), p.Name, v, key)
		case p.Operator && !setting.Operator:
			return key, invalid("%s %q: only an ordinary policy can set %s", p.Kind(), p.Name, key)
		}
		if err := setting.policy.apply(p.Kind(), p.Name, key, p.Definition[key]); err != nil {
			return key, err
		}
		if strings.HasPrefix(key, "ha-") && !validMirroring(p.Definition) {
			return key, invalid(`%s %q: ha-mode must be "all", "exactly" with a count in ha-params, or "nodes" with a list`,
				p.Kind(), p.Name)
		}
	}
	return "", nil
}

func validMirroring(definition Table) bool {
	params := definition["ha-params"]
	count, _ := asInteger(params)
	nodes, _ := params.([]any)
	mode, _ := asText(definition["ha-mode"])
	return mode == "all" && params == nil || mode == "exactly" && count > 0 || mode == "nodes" && len(nodes) > 0
}

// A valueCheck returns what a value should have been, or "" if it is right.
type valueCheck func(value any) (want string)

func (check valueCheck) apply(kind, name, key string, value any) error {
	if check != nil {
		if want := check(value); want != "" {
			return invalid("%s %q: %s must be %s, not %s", kind, name, key, want, describe(value))
		}
	}
	return nil
}

func unless(ok bool, want string) string {
	if ok {
		return ""
	}
	return want
}

func integer(least, most int64) valueCheck {
	return func(value any) string {
		switch n, ok := asInteger(value); {
		case ok && n >= least && n <= most:
			return ""
		case least == math.MinInt64:
			return "an integer"
		case most == math.MaxInt64:
			return fmt.Sprintf("an integer of at least %d", least)
		case least == most:
			return fmt.Sprint(least)
		}
		return fmt.Sprintf("an integer from %d to %d", least, most)
	}
}

func oneOf(choices ...string) valueCheck {
	return func(value any) string {
		if text, _ := asText(value); slices.Contains(choices, text) {
			return ""
		}
		return "one of " + strings.Join(choices, ", ")
	}
}

func anyText(value any) string {
	_, ok := asText(value)
	return unless(ok, "a string")
}

func boolean(value any) string {
	_, ok := value.(bool)
	return unless(ok, "true or false")
}

var agePattern = regexp.MustCompile(`^0*[1-9][0-9]*[YMDhms]$`)

func age(value any) string {
	text, _ := asText(value)
	return unless(agePattern.MatchString(text), "a count of Y, M, D, h, m or s, such as 7D")
}

// An argumentReader reads the arguments of one object, and keeps the first fault.
type argumentReader struct {
	kind, name string
	table      Table
	err        error
}

func (r *argumentReader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = invalid("%s %q: "+format, append([]any{r.kind, r.name}, args...)...)
	}
}

// value returns an argument if it is present and passes the check.
func (r *argumentReader) value(name string, check valueCheck) any {
	value, present := r.table[name]
	if !present {
		return nil
	}
	if err := check.apply(r.kind, r.name, name, value); err != nil {
		r.err = cmp.Or(r.err, err)
		return nil
	}
	return value
}

// count returns -1 if the argument is absent.
func (r *argumentReader) count(name string, most int64) int64 {
	if n, ok := asInteger(r.value(name, integer(0, most))); ok {
		return n
	}
	return -1
}

func (r *argumentReader) text(name string) (string, bool) { return asText(r.value(name, anyText)) }

// choice returns the first of the choices if the argument is absent.
func (r *argumentReader) choice(name string, choices ...string) string {
	if text, ok := asText(r.value(name, oneOf(choices...))); ok {
		return text
	}
	return choices[0]
}
