package dist

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mqbench/mqbench/internal/units"
)

// A Unit reads the distributions of one setting. Get one from [Time] or [Bytes].
type Unit[T ~int | ~int64] struct {
	Least, Most T // every draw is within these

	read    func(string) (float64, error) // one value, which is not negative
	scales  map[string]float64            // by the names that a samples file may give a unit
	bare    float64                       // the scale of a number without a unit; 0 if it needs one
	bounds  string                        // the range, as an error words it
	usual   string                        // some names of units
	example string                        // two percentiles
}

// Time returns the Unit of times up to most.
func Time(most time.Duration) Unit[time.Duration] {
	return Unit[time.Duration]{
		Most: most, scales: timeScales, usual: "us, ms or s", bounds: "from 0s to " + format(most), example: "p50=80ms:p99=900ms",
		read: func(value string) (float64, error) {
			d, err := time.ParseDuration(value)
			if err != nil || d < 0 {
				return 0, errors.New("must be a time with its unit, such as 100us, 5ms or 2s")
			}
			return float64(d), nil
		},
	}
}

// Bytes returns the Unit of body sizes. The least is what the audit's stamp needs.
func Bytes(least, most int) Unit[int] {
	return Unit[int]{
		Least: least, Most: most, scales: byteScales, bare: 1, usual: "bytes, KB or KiB", example: "p50=1KB:p99=200KB",
		bounds: fmt.Sprintf("a size from %d bytes, which the audit's stamp needs, to %s", least, humanize.IBytes(uint64(most))),
		read: func(value string) (float64, error) {
			n, err := humanize.ParseBytes(value)
			if err != nil || strings.Contains(value, ",") {
				return 0, errors.New("must be a size, such as 1024 or 4KiB")
			}
			return float64(n), nil
		},
	}
}

const (
	filePrefix = "file:"
	maxParts   = 100 // of a mixture, and percentiles of a form
	minPercent = 1e-6
)

// shareMark ends one part of a mixture.
var shareMark = regexp.MustCompile(`@\s*([\d.]+)\s*%\s*(\+|$)`)

// Parse reads one distribution. Samples files are read through files.
func (u Unit[T]) Parse(text string, files *Files) (Dist[T], error) {
	if strings.ContainsAny(text, "@+") && shareMark.MatchString(text) {
		return u.parseMixture(text, files)
	}
	s, canonical, err := u.parseSimple(text, files)
	if err != nil {
		return Dist[T]{}, err
	}
	if constant, is := s.(samples); is && !strings.HasPrefix(canonical, filePrefix) && constant[0] < float64(u.Least) {
		return Dist[T]{}, errors.New("must be " + u.bounds)
	}
	return u.mix([]shape{s}, []float64{1}, canonical), nil
}

func (u Unit[T]) parseMixture(text string, files *Files) (Dist[T], error) {
	marks := shareMark.FindAllStringSubmatchIndex(text, maxParts)
	if marks[len(marks)-1][1] < len(text) || strings.HasSuffix(text, "+") {
		return Dist[T]{}, fmt.Errorf("a mixture has up to %d parts, each with its share, as in A@95%%+B@5%%", maxParts)
	}
	var shapes []shape
	var shares []float64
	var texts []string
	start, sum := 0, 0.0
	for _, mark := range marks {
		s, canonical, err := u.parseSimple(text[start:mark[0]], files)
		if err != nil {
			return Dist[T]{}, fmt.Errorf("part %d of the mixture: %w", len(shapes)+1, err)
		}
		percent, err := strconv.ParseFloat(text[mark[2]:mark[3]], 64)
		if err != nil || percent < minPercent {
			return Dist[T]{}, fmt.Errorf("part %d of the mixture needs a share of at least %s%%", len(shapes)+1, units.Decimal(minPercent))
		}
		shapes, shares, texts = append(shapes, s), append(shares, percent/100), append(texts, canonical+"@"+units.Decimal(percent)+"%")
		start, sum = mark[1], sum+percent
	}
	if math.Abs(sum-100) > minPercent/10 {
		return Dist[T]{}, fmt.Errorf("the shares sum to %.10g%%, not 100%%", sum)
	}
	return u.mix(shapes, shares, strings.Join(texts, "+")), nil
}

// parseSimple reads any form but a mixture, and returns its canonical text too.
func (u Unit[T]) parseSimple(text string, files *Files) (shape, string, error) {
	text = strings.TrimSpace(text)
	name, rest, hasName := strings.Cut(text, ":")
	switch {
	case hasName && name == "file":
		return u.parseFile(strings.TrimSpace(rest), files)
	case strings.Contains(text, "@"):
		return nil, "", errors.New("a mixture gives each part's share in percent, as in A@95%+B@5%")
	case strings.Contains(name, "="):
		return u.parsePercentiles(text)
	case !hasName:
		value, err := u.value(text)
		return samples{value}, format(T(value)), err
	case name == "exp":
		mean, err := u.positive(rest)
		if err != nil {
			return nil, "", fmt.Errorf("the mean of exp:MEAN %w", err)
		}
		return exponential(mean), "exp:" + format(T(mean)), nil
	case name == "uniform":
		low, high, _ := strings.Cut(rest, ":")
		from, fromErr := u.value(low)
		to, toErr := u.value(high)
		if err := cmp.Or(fromErr, toErr); err != nil {
			return nil, "", fmt.Errorf("each end of uniform:LOW:HIGH %w", err)
		}
		if from >= to {
			return nil, "", errors.New("uniform:LOW:HIGH needs LOW below HIGH")
		}
		return uniform{from, to}, "uniform:" + format(T(from)) + ":" + format(T(to)), nil
	}
	return nil, "", fmt.Errorf("must be a value, percentiles such as %s, exp:MEAN, uniform:LOW:HIGH, A@95%%+B@5%% or file:PATH", u.example)
}

// value reads a value within a form. One below the least is clamped when drawn.
func (u Unit[T]) value(text string) (float64, error) {
	value, err := u.read(strings.TrimSpace(text))
	if value > float64(u.Most) {
		return 0, errors.New("must be " + u.bounds)
	}
	return value, err
}

func (u Unit[T]) positive(text string) (float64, error) {
	value, err := u.value(text)
	if err == nil && value == 0 {
		err = errors.New("must be above 0")
	}
	return value, err
}

// A point is a percentile with its value. The mean is written as percentile 0.
type point struct{ percent, value float64 }

func (p point) name() string {
	if p.percent == 0 {
		return "mean"
	}
	return "p" + units.Decimal(p.percent)
}

func (u Unit[T]) parsePoint(text string) (p point, err error) {
	name, value, _ := strings.Cut(text, "=")
	if name = strings.ToLower(strings.TrimSpace(name)); name != "mean" {
		digits, isPercentile := strings.CutPrefix(name, "p")
		p.percent, err = strconv.ParseFloat(digits, 64)
		if !isPercentile || err != nil || !(p.percent >= minPercent && p.percent <= 100-minPercent) {
			return p, fmt.Errorf("%q must be mean, or a percentile above 0 and below 100 such as p50 or p99.9", name)
		}
	}
	if p.value, err = u.positive(value); err != nil {
		return p, fmt.Errorf("%s %w", name, err)
	}
	return p, nil
}

func (u Unit[T]) parsePercentiles(text string) (shape, string, error) {
	var points []point
	for item := range strings.SplitSeq(text, ":") {
		p, err := u.parsePoint(item)
		if err != nil {
			return nil, "", err
		}
		points = append(points, p)
	}
	if len(points) < 2 || len(points) > maxParts {
		return nil, "", fmt.Errorf("needs from 2 to %d percentiles joined by colons, such as %s", maxParts, u.example)
	}
	slices.SortStableFunc(points, func(a, b point) int { return cmp.Compare(a.percent, b.percent) })
	texts := make([]string, len(points))
	for i, p := range points {
		texts[i] = p.name() + "=" + format(T(p.value))
		switch before := points[max(i-1, 0)]; {
		case i > 0 && p.percent-before.percent < minPercent:
			return nil, "", fmt.Errorf("gives %s twice", p.name())
		case before.percent > 0 && p.value < before.value:
			return nil, "", fmt.Errorf("percentiles cannot fall, but %s is below %s", texts[i], texts[i-1])
		}
	}
	canonical := strings.Join(texts, ":")
	if points[0].percent > 0 {
		return through(points), canonical, nil
	}
	if len(points) > 2 {
		return nil, "", errors.New("mean goes with exactly one percentile: two percentiles already decide it")
	}
	l, err := withMean(points[0].value, points[1], float64(u.Most))
	return l, canonical, err
}

// through joins percentiles by lognormal pieces. The first and last go on into the tails.
func through(points []point) (l lognormal) {
	for i, high := range points[1:] {
		low := points[i]
		start, end := score(low.percent/100), score(high.percent/100)
		sigma := math.Log(high.value/low.value) / (end - start)
		l = append(l, lognormalPiece{math.Log(low.value) - sigma*start, sigma, end})
	}
	l[len(l)-1].end = math.Inf(1)
	return l
}

// withMean returns the lognormal with a mean and a percentile; of two, the one with the lighter tail.
func withMean(mean float64, p point, most float64) (lognormal, error) {
	z := score(p.percent / 100)
	root := math.Sqrt(z*z - 2*math.Log(p.value/mean))
	sigma := z - root
	if sigma < 0 {
		sigma = z + root
	}
	l := lognormal{{math.Log(p.value) - sigma*z, sigma, math.Inf(1)}}
	// A tail that lies mostly beyond the range would not give the mean that was asked for.
	if !(sigma >= 0 && l.mean(0, most) >= 0.95*mean) {
		return nil, fmt.Errorf("no lognormal within the range has this mean and this %s: give two percentiles, or a mixture", p.name())
	}
	return l, nil
}

// wholeItem matches what can follow a comma as a value of its own, rather than as more of a path.
var wholeItem = regexp.MustCompile(`^\s*([\d.]+\s*(?i:[hmnuµ]?s|[hm]|[kmg]?i?b|k)?\s*($|[@/\d])|(p[\d.]+|mean)=|(exp|uniform|file):)`)

// Split cuts a list of distributions at a separator, "," or "/", but not within
// a file's path. A path ends at its share, at the next file, or at a comma before a value.
func Split(list, separator string) (items []string) {
	inPath := false
	for item := range strings.SplitSeq(list, separator) {
		if inPath && !strings.HasPrefix(strings.TrimSpace(item), filePrefix) && (separator == "/" || !wholeItem.MatchString(item)) {
			items[len(items)-1] += separator + item
		} else {
			items, inPath = append(items, item), false
		}
		if at := strings.LastIndex(item, filePrefix); at >= 0 || inPath {
			inPath = !shareMark.MatchString(item[max(at, 0):])
		}
	}
	return items
}
