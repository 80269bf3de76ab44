package scenario

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/internal/secret"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/topology/traffic"
	"github.com/mqbench/mqbench/workloads/dist"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
)

// A field moves one setting between its text and a Scenario.
type field struct {
	parse func(value string, files *dist.Files) (assignment, error)
	get   func(s *Scenario) result.Value
	clear func(s *Scenario)
}

// An assignment gives a Scenario a value that has been read and checked.
type assignment func(*Scenario)

// A syntax reads and writes the values of one type.
type syntax[T any] struct {
	parse  func(string) (T, error)
	format func(T) string
	bare   bool // JSON writes it without quotes
}

// one is a field that holds a single value.
func one[T any](x syntax[T], at func(*Scenario) *T) field {
	return field{
		parse: func(value string, _ *dist.Files) (assignment, error) {
			parsed, err := x.parse(value)
			return func(s *Scenario) { *at(s) = parsed }, err
		},
		get:   func(s *Scenario) result.Value { return result.Value{Text: x.format(*at(s)), Bare: x.bare} },
		clear: func(s *Scenario) { *at(s) = *new(T) },
	}
}

// many is a field that gains a value with each assignment.
func many[T any](x syntax[T], at func(*Scenario) *[]T) field {
	f := one(joined(x, ","), at)
	f.parse = func(value string, _ *dist.Files) (assignment, error) {
		parsed, err := x.parse(value)
		return func(s *Scenario) { *at(s) = append(*at(s), parsed) }, err
	}
	return f
}

var sizeUnit, workUnit = dist.Bytes(target.StampSize, MaxSize), dist.Time(MaxWork)

var sizeField = field{
	parse: func(value string, files *dist.Files) (assignment, error) {
		size, err := sizeUnit.Parse(value, files)
		return func(s *Scenario) { s.Size = size }, err
	},
	get:   func(s *Scenario) result.Value { return result.Value{Text: s.Size.String(), Bare: !s.Size.Varies()} },
	clear: func(s *Scenario) { s.Size = dist.Dist[int]{} },
}

var workField = field{
	parse: func(value string, files *dist.Files) (assignment, error) {
		var speeds []dist.Dist[time.Duration]
		for _, item := range dist.Split(value, "/") {
			work, err := workUnit.Parse(item, files)
			if err != nil {
				return nil, err
			}
			speeds = append(speeds, work)
		}
		return func(s *Scenario) { s.Work = speeds }, nil
	},
	get: func(s *Scenario) result.Value {
		return result.Value{Text: joined(syntax[dist.Dist[time.Duration]]{format: dist.Dist[time.Duration].String}, "/").format(s.Work)}
	},
	clear: func(s *Scenario) { s.Work = nil },
}

// tableField is a field that gains a name and its value with each assignment.
func tableField(parse func(string) (string, any, error), at func(*Scenario) *core.Table) field {
	return field{
		parse: func(item string, _ *dist.Files) (assignment, error) {
			name, value, err := parse(item)
			return func(s *Scenario) {
				if *at(s) == nil {
					*at(s) = core.Table{}
				}
				(*at(s))[name] = value
			}, err
		},
		get: func(s *Scenario) result.Value {
			if *at(s) == nil {
				return result.Value{}
			}
			return result.Value{Text: amqpjson.Format(*at(s))}
		},
		clear: func(s *Scenario) { *at(s) = nil },
	}
}

// parseQueueArg reads NAME:=JSON, or NAME=VALUE where an integer or a boolean is no string.
func parseQueueArg(argument string) (name string, value any, err error) {
	name, value, err = traffic.ParseField(argument)
	if written, isText := strings.CutPrefix(argument, name+"="); isText {
		if n, notWhole := strconv.ParseInt(written, 10, 64); notWhole == nil {
			value = n
		} else if written == "true" || written == "false" {
			value = written == "true"
		}
	}
	return name, value, err
}

func joined[T any](x syntax[T], separator string) syntax[[]T] {
	return syntax[[]T]{
		parse: func(value string) (items []T, err error) {
			for part := range strings.SplitSeq(value, separator) {
				item, err := x.parse(strings.TrimSpace(part))
				if err != nil {
					return nil, err
				}
				items = append(items, item)
			}
			return items, nil
		},
		format: func(items []T) string {
			parts := make([]string, len(items))
			for i, item := range items {
				parts[i] = x.format(item)
			}
			return strings.Join(parts, separator)
		},
	}
}

func identity(value string) string { return value }

var anyText = syntax[string]{parse: func(value string) (string, error) { return value, nil }, format: identity}

var someText = syntax[string]{format: identity, parse: func(value string) (string, error) {
	if value == "" {
		return "", errors.New("must not be empty")
	}
	return value, nil
}}

// fileOrURL keeps a URL's password out of a result's params.
var fileOrURL = syntax[string]{format: secret.Strip, parse: someText.parse}

var routingKey = syntax[string]{format: identity, parse: func(value string) (string, error) {
	return value, amqpjson.CheckName("a routing key", value)
}}

func choice[T ~string](choices ...string) syntax[T] {
	return syntax[T]{format: func(value T) string { return string(value) }, parse: func(value string) (T, error) {
		if !slices.Contains(choices, value) {
			return "", fmt.Errorf("must be one of %s%s", strings.Join(choices, ", "), text.Suggestion(value, choices))
		}
		return T(value), nil
	}}
}

var matcherName = syntax[string]{format: identity, parse: func(value string) (string, error) {
	if _, err := matchers.New(value); err != nil {
		return choice[string](matchers.Names()...).parse(value)
	}
	return value, nil
}}

var boolean = syntax[bool]{bare: true, format: strconv.FormatBool, parse: func(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("must be true or false")
}}

// thousandsGroup is what "5,000" leaves once it has been split as a list.
var thousandsGroup = regexp.MustCompile(`^0\d\d$`)

func number(least, most float64) syntax[float64] {
	return syntax[float64]{
		bare:   true,
		format: units.Decimal,
		parse: func(value string) (float64, error) {
			if thousandsGroup.MatchString(value) {
				return 0, errors.New("a comma makes a list, so write numbers without thousands separators")
			}
			n, err := strconv.ParseFloat(value, 64)
			if err != nil || !(n >= least && n <= most) {
				return 0, fmt.Errorf("must be a number from %s to %s", humanize.Commaf(least), humanize.Commaf(most))
			}
			return math.Abs(n), nil // no negative zero
		},
	}
}

func whole[T int | int64](least, most T) syntax[T] {
	return syntax[T]{
		bare:   true,
		format: func(n T) string { return strconv.FormatInt(int64(n), 10) },
		parse: func(value string) (T, error) {
			n, err := number(float64(least), float64(most)).parse(value)
			if err == nil && n != math.Trunc(n) {
				err = errors.New("must be a whole number")
			}
			return T(n), err
		},
	}
}

// minRate keeps the gap between two messages within what a time.Duration holds.
const minRate = 0.001

var rate = syntax[float64]{bare: true, format: number(0, MaxRate).format, parse: func(value string) (float64, error) {
	n, err := number(0, MaxRate).parse(value)
	if n > 0 && n < minRate {
		err = fmt.Errorf("must be 0 or at least %v", minRate)
	}
	return n, err
}}

// percent reads a share from 0 to 1. It needs its sign, as 0.5 could mean a half or half a percent.
var percent = syntax[float64]{
	format: func(share float64) string { return number(0, 100).format(math.Round(share*1e14)/1e12) + "%" },
	parse: func(value string) (float64, error) {
		digits, signed := strings.CutSuffix(value, "%")
		n, err := number(0, 100).parse(strings.TrimSpace(digits))
		if err != nil || !signed && n != 0 {
			return 0, errors.New("must be a share from 0% to 100%, with its sign, such as 2%")
		}
		return n / 100, nil
	},
}

func span(least, most time.Duration) syntax[time.Duration] {
	format := func(d time.Duration) string { return dist.Constant(d).String() }
	return syntax[time.Duration]{format: format, parse: func(value string) (time.Duration, error) {
		d, err := time.ParseDuration(value)
		if err != nil {
			return 0, errors.New("must be a time with its unit, such as 100us, 5ms or 2s")
		}
		if d < least || d > most {
			return 0, fmt.Errorf("must be from %s to %s", format(least), format(most))
		}
		return d, nil
	}}
}

var runTime = span(time.Millisecond, MaxDuration)

var rateStep = syntax[Step]{
	format: func(s Step) string { return rate.format(s.Rate) + ":" + runTime.format(s.Duration) },
	parse: func(value string) (s Step, err error) {
		s.Rate, s.Duration, err = parseStep(value, rate, "rate", "RATE:TIME, such as 1000:10s")
		return s, err
	},
}

var consumerStep = syntax[ConsumerStep]{
	format: func(s ConsumerStep) string { return strconv.Itoa(s.Consumers) + ":" + runTime.format(s.Duration) },
	parse: func(value string) (s ConsumerStep, err error) {
		s.Consumers, s.Duration, err = parseStep(value, whole(0, MaxConsumers), "count", "COUNT:TIME, such as 12:10m")
		return s, err
	},
}

func parseStep[T any](value string, x syntax[T], what, form string) (level T, length time.Duration, err error) {
	before, after, found := strings.Cut(value, ":")
	if !found {
		return level, 0, errors.New("each step must be " + form)
	}
	if level, err = x.parse(before); err != nil {
		return level, 0, fmt.Errorf("a step's %s %w", what, err)
	}
	if length, err = runTime.parse(after); err != nil {
		return level, 0, fmt.Errorf("a step's time %w", err)
	}
	return level, length, nil
}

// share reads I/N. Share 0 is share N, so that Kubernetes' job indexes, which
// count from 0, can be passed as they are.
var share = syntax[result.Instance]{
	format: func(i result.Instance) string { return fmt.Sprintf("%d/%d", i.Index, i.Count) },
	parse: func(value string) (result.Instance, error) {
		n, err := joined(whole(0, MaxInstances), "/").parse(value)
		if err != nil || len(n) != 2 || n[1] == 0 || n[0] > n[1] {
			return result.Instance{}, fmt.Errorf("must be I/N, such as 2/3, with I from 1 to N (0 stands for N) and N at most %d",
				MaxInstances)
		}
		return result.Instance{Index: (n[0]+n[1]-1)%n[1] + 1, Count: n[1]}, nil
	},
}

var moment = syntax[time.Time]{
	format: func(t time.Time) string { return t.Format(time.RFC3339Nano) },
	parse: func(value string) (time.Time, error) {
		t, err := time.Parse(time.RFC3339, value)
		if err != nil {
			return t, errors.New("must be an RFC 3339 time with its zone, such as 2030-01-31T12:00:00Z")
		}
		return t, nil
	},
}
