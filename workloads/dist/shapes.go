package dist

import "math"

// A shape is a simple form, before its values are clamped and rounded.
type shape interface {
	// quantile takes a share strictly between 0 and 1.
	quantile(p float64) float64
	// mean returns the mean of the values once they are clamped.
	mean(least, most float64) float64
}

// samples are equally likely values, sorted. A constant is one sample.
type samples []float64

func (s samples) quantile(p float64) float64 { return s[min(int(p*float64(len(s))), len(s)-1)] }

func (s samples) mean(least, most float64) (sum float64) {
	for _, value := range s {
		sum += min(max(value, least), most)
	}
	return sum / float64(len(s))
}

// An exponential is given by its mean.
type exponential float64

func (e exponential) quantile(p float64) float64 { return -float64(e) * math.Log(1-p) }

func (e exponential) mean(least, most float64) float64 {
	scale := float64(e)
	return least + scale*(math.Exp(-least/scale)-math.Exp(-most/scale))
}

// A uniform has from below to, and to within the setting's range.
type uniform struct{ from, to float64 }

func (u uniform) quantile(p float64) float64 { return u.from + p*(u.to-u.from) }

func (u uniform) mean(least, _ float64) float64 {
	raised := min(max(least, u.from), u.to)
	return (least*(raised-u.from) + (u.to-raised)*(u.to+raised)/2) / (u.to - u.from)
}

// A lognormal is made of pieces, in order of the standard normal score z.
type lognormal []lognormalPiece

// A lognormalPiece has the value exp(mu + sigma·z), up to z = end. The last one has no end.
type lognormalPiece struct{ mu, sigma, end float64 }

func (l lognormal) quantile(p float64) float64 {
	z, i := score(p), 0
	for z > l[i].end {
		i++
	}
	return math.Exp(l[i].mu + l[i].sigma*z)
}

func (l lognormal) mean(least, most float64) (sum float64) {
	start := math.Inf(-1)
	for _, p := range l {
		if p.sigma == 0 {
			sum += min(max(math.Exp(p.mu), least), most) * between(start, p.end)
		} else {
			reaches := func(value float64) float64 { return min(max((math.Log(value)-p.mu)/p.sigma, start), p.end) }
			low, high := reaches(least), reaches(most)
			sum += least*between(start, low) + p.integral(low, high) + most*between(high, p.end)
		}
		start = p.end
	}
	return sum
}

// integral returns what the scores from low to high add to the mean.
func (p lognormalPiece) integral(low, high float64) float64 {
	// Beyond this slope the exact formula overflows, and the first term of its series is as good.
	const steep = 25
	upTo := func(z float64) float64 {
		if p.sigma > steep {
			return math.Exp(p.mu+z*(p.sigma-z/2)) / (math.Sqrt(2*math.Pi) * (p.sigma - z))
		}
		return math.Exp(p.mu+p.sigma*p.sigma/2) * between(math.Inf(-1), z-p.sigma)
	}
	if low == high {
		return 0
	}
	return upTo(high) - upTo(low)
}

// score returns the standard normal quantile.
func score(p float64) float64 { return math.Sqrt2 * math.Erfinv(2*p-1) }

// between returns the chance that a standard normal score lies from low to high.
func between(low, high float64) float64 {
	return (math.Erfc(-high/math.Sqrt2) - math.Erfc(-low/math.Sqrt2)) / 2
}
