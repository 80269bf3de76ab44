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

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
)

// A field moves one setting between its text and a Scenario.
type field struct {
	set func(s *Scenario, value string) error
	get func(s *Scenario) result.Value
}

// A syntax reads and writes the values of one type.
type syntax[T any] struct {
	parse  func(string) (T, error)
	format func(T) string
	bare   bool // JSON writes it without quotes
}

// one is a field that holds a single value.
func one[T any](x syntax[T], at func(*Scenario) *T) field {
	return field{
		set: func(s *Scenario, value string) (err error) {
			*at(s), err = x.parse(value)
			return err
		},
		get: func(s *Scenario) result.Value { return result.Value{Text: x.format(*at(s)), Bare: x.bare} },
	}
}

// many is a field that gains a value each time that it is set.
func many[T any](x syntax[T], at func(*Scenario) *[]T) field {
	return field{
		set: func(s *Scenario, value string) error {
			parsed, err := x.parse(value)
			*at(s) = append(*at(s), parsed)
			return err
		},
		get: func(s *Scenario) result.Value { return result.Value{Text: joined(x, ",").format(*at(s))} },
	}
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

func choice(choices ...string) syntax[string] {
	return syntax[string]{format: identity, parse: func(value string) (string, error) {
		if !slices.Contains(choices, value) {
			return "", fmt.Errorf("must be one of %s%s", strings.Join(choices, ", "), text.Suggestion(value, choices))
		}
		return value, nil
	}}
}

var matcherName = syntax[string]{format: identity, parse: func(value string) (string, error) {
	if _, err := matchers.New(value); err != nil {
		return choice(matchers.Names()...).parse(value)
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
		format: func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) },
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

var bodySize = syntax[int]{bare: true, format: strconv.Itoa, parse: func(value string) (int, error) {
	n, err := humanize.ParseBytes(value)
	if err != nil || n < target.StampSize || n > MaxSize {
		return 0, fmt.Errorf("must be a size from %d bytes, which the audit's stamp needs, to %s, such as 1024 or 4KiB",
			target.StampSize, humanize.IBytes(MaxSize))
	}
	return int(n), nil
}}

func span(least, most time.Duration) syntax[time.Duration] {
	format := func(d time.Duration) string { return strings.Replace(d.String(), "µ", "u", 1) }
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

var step = syntax[Step]{
	format: func(s Step) string { return rate.format(s.Rate) + ":" + runTime.format(s.Duration) },
	parse: func(value string) (s Step, err error) {
		perSecond, length, found := strings.Cut(value, ":")
		if !found {
			return s, errors.New("each step must be RATE:TIME, such as 1000:10s")
		}
		if s.Rate, err = rate.parse(perSecond); err != nil {
			return s, fmt.Errorf("a step's rate %w", err)
		}
		if s.Duration, err = runTime.parse(length); err != nil {
			return s, fmt.Errorf("a step's time %w", err)
		}
		return s, nil
	},
}

// share reads I/N. Share 0 is share N, so that Kubernetes' job indexes, which
// count from 0, can be passed as they are.
var share = syntax[result.Instance]{
	format: func(i result.Instance) string { return fmt.Sprintf("%d/%d", i.Index, i.Count) },
	parse: func(value string) (result.Instance, error) {
		n, err := joined(whole(0, MaxInstances), "/").parse(value)
		if err != nil || len(n) != 2 || n[1] == 0 || n[0] > n[1] {
			return result.Instance{}, fmt.Errorf("must be I/N, such as 2/3, with I from 1 to N (0 stands for N) and N at most %d", MaxInstances)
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
