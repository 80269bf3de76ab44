package secret

import (
	"fmt"
	"strings"
	"testing"
)

func TestStrip(t *testing.T) {
	for raw, want := range map[string]string{
		"amqp://host:5672/v":                        "amqp://host:5672/v",
		"amqp://[::1]:5672":                         "amqp://[::1]:5672",
		"amqp://ann@host:5672":                      "amqp://ann@host:5672",
		"user:42@eu":                                "user:42@eu",
		"amqps://ann:s3cret@host:1/%2f?heartbeat=5": "amqps://ann@host:1/%2f?heartbeat=5",
		"https://ann:s3@cr:et@host":                 "https://ann@host",
		"amqp://host?password=s3cret&heartbeat=5":   "amqp://host?password&heartbeat=5",
	} {
		if got := Strip(raw); got != want {
			t.Errorf("Strip(%q) = %q, want %q", raw, got, want)
		}
	}
}

func TestDiagnosticsShowNoPartOfAPassword(t *testing.T) {
	for _, value := range []string{
		"amqp://ann:ZZZ@host", "ann:ZZZ@host", "ann:ZZZ@10.0.0.1:5672", "amqp://:ZZZ@host", "amqp:/ann:ZZZ@host", "dir/http:/ann:ZZZ@host",
		"amqp://ann:Z@Z:Z@host", "amqp://ann:12/ZZZ@host", "amqp://ann:Z#Z?Z%@host", "amqp://ann:Z\nZ\"Z Z@host", "ann:Z,Z@host",
		"amqp://ann:ZZZ", "amqp://ann:1ZZ", "amqp://host?password=Z@Z", "http://host?a=1&token=ZZZ", "--rate=https://ann@corp:ZZZ@host",
		"ann:Z:/Z@host", "ann:/ZZ@host",
	} {
		// The whole value is quoted beside a part of it, or was an argument.
		messages := map[string][]string{fmt.Sprintf("open %s: no such file", value): {value}}
		for _, separator := range []string{",", ":", "/", "@"} {
			for part := range strings.SplitSeq(value, separator) {
				messages[fmt.Sprintf("rate %q: %q is no number", value, part)] = nil
				messages[fmt.Sprintf("%q is no number", part)] = []string{value}
			}
		}
		for message, given := range messages {
			if got := HideAll(message, given, ""); strings.Contains(got, "Z") {
				t.Errorf("%q became %q", message, got)
			}
		}
	}
	if got := HideAll(`--rate "ZZZ": no number`, nil, "ZZZ"); got != `--rate "***": no number` {
		t.Errorf("got %q", got)
	}
}

func TestDiagnosticsKeepAllElse(t *testing.T) {
	for _, message := range []string{
		`cannot connect to guest:5672: login as "guest" was refused`,
		`--work "exp:5ms@95%+2s@4%": the shares sum to 99%`,
		`Get "http://host:15672/api/queues": refused; try http://HOST:PORT, or http://host:15672.`,
		"expected amqp[s]://[USER[:PASSWORD]@]HOST[:PORT][/VHOST], with characters such as / ? # @ % in a part percent-encoded",
	} {
		if got := HideAll(message, []string{"amqp://guest:guest@guest:5672"}, ""); got != message {
			t.Errorf("%q became %q", message, got)
		}
	}
}

func TestWriterHidesAPasswordWhereverItIsCut(t *testing.T) {
	const text = `{"key": "user:42@eu", "at": "http://host:80", "by": "a@b", "url":"amqp://ann:s3,c@ret@host"}`
	for cut := range len(text) {
		var out strings.Builder
		w := NewWriter(&out)
		fmt.Fprint(w, text[:cut])
		fmt.Fprint(w, text[cut:])
		if err := w.Flush(); err != nil || out.String() != strings.Replace(text, "s3,c@ret", mask, 1) {
			t.Fatalf("cut at %d: got %s, %v", cut, &out, err)
		}
	}
}

func FuzzHideAll(f *testing.F) {
	f.Add(`"a:b@c": "b" is wrong`, "amqp://a:b@c?token=d")
	f.Fuzz(func(t *testing.T, message, argument string) {
		if got := HideAll(message+" amqp://ann:s3cret@host", []string{argument}, ""); strings.HasSuffix(got, ":s3cret@host") {
			t.Errorf("got %q", got)
		}
		Strip(argument)
	})
}
