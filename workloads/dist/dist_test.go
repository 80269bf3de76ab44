package dist

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var work, size = Time(time.Hour), Bytes(16, 16<<20)

func parsed[T ~int | ~int64](t testing.TB, u Unit[T], text string) Dist[T] {
	t.Helper()
	d, err := u.Parse(text, &Files{Folder: "testdata"})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return d
}

func near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance*want }

func TestFormsGiveTheirTextbookFigures(t *testing.T) {
	for text, want := range map[string][3]float64{ // mean, p50 and p99 in ms
		"80ms":                   {80, 80, 80},
		"p50=49ms:p99=500ms":     {80.66, 49, 500},
		"p99=500ms:mean=80.66ms": {80.66, 49, 500},
		"mean=80.66ms:p50=49ms":  {80.66, 49, 500},
		"exp:80ms":               {80, 55.45, 368.4},
		"uniform:10ms:110ms":     {60, 60, 109},
		"5ms@95%+2s@5%":          {104.75, 5, 2000},
		"1s@1%+5ms@99%":          {14.95, 5, 5},
		"file:times.csv":         {25, 20, 40},
	} {
		d := parsed(t, work, text)
		for i, got := range []float64{d.Mean(), float64(d.Quantile(0.5)), float64(d.Quantile(0.99))} {
			if !near(got/1e6, want[i], 0.002) {
				t.Errorf("%s: figure %d is %v ms, want %v", text, i, got/1e6, want[i])
			}
		}
	}
	d := parsed(t, work, "p50=1ms:p90=2ms:p99=1s")
	if !near(float64(d.Quantile(0.9)), 2e6, 1e-6) || !near(float64(d.Quantile(0.99)), 1e9, 1e-6) {
		t.Errorf("the pieces miss their percentiles: %v and %v", d.Quantile(0.9), d.Quantile(0.99))
	}
}

// checkDraws compares what a Dist says of itself with evenly spread draws.
func checkDraws[T ~int | ~int64](t *testing.T, u Unit[T], text string) {
	t.Helper()
	const count = 1 << 17
	d, values, sum := parsed(t, u, text), make([]T, count), 0.0
	for i := range values {
		values[i] = d.Draw(uint64(i)<<47 + 1<<46)
		sum += float64(values[i])
	}
	slices.Sort(values)
	if !near(sum/count, d.Mean(), 0.003) {
		t.Errorf("%s: draws have mean %v, and Mean is %v", text, sum/count, d.Mean())
	}
	for _, p := range []float64{0.01, 0.33, 0.5, 0.9, 0.99} {
		if q, i := d.Quantile(p), int(p*count); q < values[i-3] || q > values[i+3] {
			t.Errorf("%s: draws have %v at %v, and Quantile is %v", text, values[i], p, q)
		}
	}
	if min(values[0], d.Draw(0)) < u.Least || max(values[count-1], d.Draw(math.MaxUint64)) > d.Max() ||
		d.Max() > u.Most || d.Quantile(1) != d.Max() {
		t.Errorf("%s: draws run from %v to %v, and Max is %v", text, values[0], values[count-1], d.Max())
	}
	if again, err := u.Parse(d.String(), &Files{}); err != nil || again.String() != d.String() || again.Mean() != d.Mean() {
		t.Errorf("%s is written %s, which reads as %s (%v)", text, d, again, err)
	}
}

func TestFiguresAreTrueOfTheDraws(t *testing.T) {
	for _, text := range []string{
		"0", "100us", "exp:30m", "p50=1m:p90=50m", "p10=1ms:p50=1ms:p90=7ms:p99.9=9ms", "p50=1us:p50.1=1s", "uniform:0s:1s",
		"exp:5ms@70% + p50=1s:p99=3s@29.5% + file:times.csv@0.5%",
	} {
		checkDraws(t, work, text)
	}
	for _, text := range []string{"4KiB", "exp:20", "uniform:0:40", "uniform:1:8", "p50=20:p99=2KB", "p50=8MB:p75=16MB", "1@50%+1KB@50%"} {
		checkDraws(t, size, text)
	}
}

func TestConstants(t *testing.T) {
	var zero Dist[time.Duration]
	if zero.Varies() || zero.Draw(7) != 0 || zero.String() != "0s" || parsed(t, size, "1KB") != Constant(1000) {
		t.Error("a constant is not plain")
	}
	if d := parsed(t, work, "p50=5ms:p99=5ms"); d != Constant(5*time.Millisecond) {
		t.Errorf("equal percentiles give %v", d)
	}
}

func TestBadFormsNameTheCause(t *testing.T) {
	for text, reason := range map[string]string{
		"5":                         "with its unit",
		"2h":                        "from 0s to 1h",
		"p50=80ms:p99=70ms":         "cannot fall, but p99=70ms is below p50=80ms",
		"p50=80ms":                  "from 2 to",
		"p50=1ms:p50=2ms":           "p50 twice",
		"p50=0s:p99=1s":             "p50 must be above 0",
		"p50=1ms:p999=1s":           "p99.9",
		"mean=1ms:p50=2ms":          "no lognormal",
		"mean=1ms:p99=1s":           "no lognormal",
		"mean=2s:p99=1s":            "no lognormal",
		"mean=2ms:p50=1ms:p99=9ms":  "exactly one",
		"5ms@95%+2s@4%":             "sum to 99%",
		"5ms@95%+2s":                "each with its share",
		"5ms@0.95+2s@0.05":          "in percent",
		"5ms@100%+2s@0%":            "part 2",
		"5@50%+1s@50%":              "part 1 of the mixture: must be a time",
		"uniform:2s:1s":             "LOW below HIGH",
		"uniform:2s":                "each end",
		"exp:0s":                    "above 0",
		"normal:5ms":                "exp:MEAN",
		"file:-":                    "stdin",
		"file:testdata/missing.csv": "missing.csv",
	} {
		if _, err := work.Parse(text, &Files{}); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v, want %q", text, err, reason)
		}
	}
}

func TestSplitKeepsPathsWhole(t *testing.T) {
	for _, c := range []struct{ list, separator, want string }{
		{"1ms/exp:2ms/file:runs/5ms/a.txt", "/", "1ms|exp:2ms|file:runs/5ms/a.txt"},
		{"file:a/b/file:/c/d", "/", "file:a/b|file:/c/d"},
		{"file:a/b@90%+2s@10%/1ms", "/", "file:a/b@90%+2s@10%|1ms"},
		{"file:Jan, Feb.csv,80ms,file:b,p50=1s:p99=2s,file:c,4KiB", ",", "file:Jan, Feb.csv|80ms|file:b|p50=1s:p99=2s|file:c|4KiB"},
	} {
		if got := strings.Join(Split(c.list, c.separator), "|"); got != c.want {
			t.Errorf("%s: got %s", c.list, got)
		}
	}
}

func TestSamplesAsPeopleSaveThem(t *testing.T) {
	for _, content := range []string{
		"1.5ms\n1.2345s", "# times\n\n1500 us\r1234.5 ms\r", "duration (ms)\r\n1.5\r\n\r\n1234.5\r\n", "work_ms\n1.5,\n\"1,234.5\",\n,",
		"\"Dauer [ms]\";\n1,5;\n1234,5;", "elapsedSeconds\n1.5E-03\n1.2345", "time (µs)\n1500\n\"1,234,500\"", "duration\n1.5ms\n1234.5ms",
	} {
		if got, err := work.parseSamples(content); err != nil || !slices.Equal(got, samples{1.5e6, 1234.5e6}) {
			t.Errorf("%q: got %v, %v", content, got, err)
		}
	}
	for _, content := range []string{"2048\n1KiB", "size\n1024\n2048", "Body (KiB)\n1\n2", "payload_bytes\n1024\n2 KiB"} {
		if got, err := size.parseSamples(content); err != nil || !slices.Equal(got, samples{1024, 2048}) {
			t.Errorf("%q: got %v, %v", content, got, err)
		}
	}
}

func TestBadSamplesAreNamedByLine(t *testing.T) {
	for content, reason := range map[string]string{
		"":                    "no values",
		"ms":                  "no values",
		"1ms\n\nslow\n":       `line 3: "slow" must be a time`,
		"<1ms\n2ms":           "line 1",
		"duration\n5":         `line 2: "5" has no unit`,
		"ms\n5\n\"1,234\"":    `line 3: "1,234" can be read in more than one way`,
		"ms\n1.5\n2,5":        "line 3",
		"12,5\n13,7":          "line 1",
		"id,ms\n1,5":          "line 1: the header names several columns",
		"ms or s\n1":          "more than one unit",
		"size (KB)\n1":        "not one of this setting's",
		"time (ticks)\n1":     "no known unit",
		"ms\n1\n#DIV/0!":      `line 3: "#DIV/0!" is not a number`,
		"ms\n-1":              "line 2",
		"ms\n1\nNaN":          "line 3",
		"seconds\n1\n3600.01": "line 3",
	} {
		if _, err := work.parseSamples(content); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%q: got %v, want %q", content, err, reason)
		}
	}
	if got, err := size.parseSamples("bytes\n2.048"); err == nil {
		t.Errorf("a point between thousands gives %v", got)
	}
}

func TestAFileIsReadOnce(t *testing.T) {
	files := &Files{Folder: t.TempDir()}
	path := filepath.Join(files.Folder, "a.txt")
	for _, content := range []string{"\xef\xbb\xbf1ms\n3ms", "broken"} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if d, err := work.Parse("file:a.txt", files); err != nil || d.Mean() != 2e6 || !slices.Equal(files.Paths(), []string{path}) {
			t.Errorf("got %v, %v from %v", d, err, files.Paths())
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"1ms", "mean=2ms:p99=9ms", "p1=1ns:p2=1h:p99=1h", "exp:1s@1%+uniform:0:1s@99%"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, filePrefix) {
			return
		}
		d, err := work.Parse(text, nil)
		if err != nil {
			return
		}
		if mean := d.Mean(); !(mean >= float64(d.Quantile(0))*0.999-1 && mean <= float64(d.Max())*1.001+1) {
			t.Errorf("mean %v is not from %v to %v", mean, d.Quantile(0), d.Max())
		}
		if again, err := work.Parse(d.String(), nil); err != nil || again.String() != d.String() {
			t.Errorf("%s reads as %s (%v)", d, again, err)
		}
	})
}

func FuzzSamples(f *testing.F) {
	f.Add("work (ms)\r\n1,5\r\n\"2,500\"\r\n3 s")
	f.Fuzz(func(t *testing.T, content string) {
		if values, err := work.parseSamples(content); err == nil && !(values[0] >= 0 && values[len(values)-1] <= float64(work.Most)) {
			t.Errorf("got %v", values)
		}
	})
}

func BenchmarkDraw(b *testing.B) {
	for _, text := range []string{"80ms", "exp:80ms", "p50=49ms:p99=500ms", "5ms@95%+2s@5%"} {
		b.Run(text, func(b *testing.B) {
			d, bits := parsed(b, work, text), rand.NewPCG(1, 2)
			b.ReportAllocs()
			for b.Loop() {
				d.Draw(bits.Uint64())
			}
		})
	}
}
