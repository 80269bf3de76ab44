package units

import (
	"testing"
	"time"
)

func TestFigures(t *testing.T) {
	for _, c := range [][2]string{
		{Count(0), "0"}, {Count(999), "999"}, {Count(-123456), "-123,456"}, {Count(int64(1234567)), "1,234,567"},
		{Plural(1, "copy", "copies"), "1 copy"}, {Plural(2000, "copy", "copies"), "2,000 copies"},
		{Number(0), "0"}, {Number(1.234), "1.23"}, {Number(9.996), "10.0"}, {Number(99.96), "100"}, {Number(1234.5678), "1,235"},
		{Rate(40), "40.0 msg/s"},
		{Duration(999), "999 ns"}, {Duration(999_600), "1.00 ms"}, {Duration(1500 * time.Microsecond), "1.50 ms"},
		{Duration(time.Hour), "3,600 s"}, {Seconds(0.25), "250 ms"},
		{Percent(0), "0%"}, {Percent(0.0001), "<0.1%"}, {Percent(0.038), "3.8%"}, {Percent(0.05), "5%"}, {Percent(0.996), "100%"},
		{Factor(2.44), "2.4×"}, {Factor(9.96), "10×"}, {Factor(1500), "1,500×"}, {Index(0.5), "0.500"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
