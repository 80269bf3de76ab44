// Package secret keeps passwords out of everything that mqbench writes.
//
// Results hold users' keys and names, which must stay as they are, so [Hide]
// masks only the password of a well-formed URL. Diagnostics quote whatever was
// given in the wrong place, so [HideAll] masks all that could be a password.
package secret

import (
	"bytes"
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Variable names the environment variable with the password for URLs that have none.
const Variable = "MQBENCH_PASSWORD"

const mask = "***"

var (
	urlPassword = regexp.MustCompile(`(://[^\s:/"<>\[]*:)[^\s/"<>]+@`)
	// scheme takes one slash too, which is what a URL has once it is cleaned as a path.
	scheme = regexp.MustCompile(`(?i)^[^:]*?(?:[a-z]://+|(?:amqp|http)s?:/+)`)
	// host tells user:password@host from a mixture such as exp:5ms@95%.
	host = regexp.MustCompile(`^@(?:[\pL\[]|\d+\.\d+\.)`)
	// In a URL without an @, what follows the colon and is no port can only be a password.
	hostless       = regexp.MustCompile(`^[^:/\[]*:(?s:(.+))`)
	port           = regexp.MustCompile(`^(?:\d{1,5}|PORT)(?:$|[/?]|\W+$)`)
	queryParameter = regexp.MustCompile(`(?i)[?&][^=&?]*(?:pass|pwd|secret|token)[^=&]*=([^&]+)`)
	quoted         = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// Hide masks the password of every URL in data. It leaves JSON, HTML and the like well-formed.
func Hide(data []byte) []byte {
	if !bytes.Contains(data, []byte("://")) {
		return data
	}
	return urlPassword.ReplaceAll(data, []byte("${1}"+mask+"@"))
}

// Misparsed reports whether a URL has an @ after its host. That happens when a password holds a bare / ? or #,
// which makes a host of the user's name, and a path of the rest of the password.
func Misparsed(u *url.URL) bool {
	return strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@")
}

// A password is value[from:to]. A separator lies before it, unless it is all of value.
type password struct {
	value    string
	from, to int
}

// passwords returns those in one value, such as a URL, however malformed.
func passwords(value string) (found []password) {
	for _, m := range queryParameter.FindAllStringSubmatchIndex(value, -1) {
		found = append(found, password{value, m[2], m[3]})
	}
	start, at := len(scheme.FindString(value)), strings.LastIndexByte(value, '@')
	if colon := start + strings.IndexByte(value[start:], ':'); start <= colon && colon+1 < at {
		if start > 0 || host.MatchString(value[at:]) {
			found = append(found, password{value, colon + 1, at})
		}
	} else if m := hostless.FindStringSubmatch(value[start:]); start > 0 && at < 0 && m != nil && !port.MatchString(m[1]) {
		found = append(found, password{value, len(value) - len(m[1]), len(value)})
	}
	return found
}

// Strip returns a URL without its password, so that it works with one from the environment.
// Any other value is returned as it is.
func Strip(value string) string {
	if !strings.Contains(value, "://") {
		return value
	}
	stripped := value
	for _, p := range passwords(value) {
		stripped = strings.Replace(stripped, value[p.from-1:p.to]+p.after(), p.after(), 1)
	}
	return stripped
}

// after returns the separator that ends the password, if there is one.
func (p password) after() string { return p.value[p.to:min(p.to+1, len(p.value))] }

// HideAll masks all that could be a password in a diagnostic: in a URL, in user:password@host, and
// in a quoted part of either. given are the command line's arguments, and bare is a password by itself.
func HideAll(message string, given []string, bare string) string {
	values := slices.Clone(given)
	for _, q := range quoted.FindAllString(message, -1) {
		if value, err := strconv.Unquote(q); err == nil {
			values = append(values, value)
		}
	}
	values = append(values, strings.Fields(quoted.ReplaceAllString(message, " "))...)
	var found []password
	for _, value := range values {
		found = append(found, passwords(value)...)
	}
	slices.SortStableFunc(found, func(a, b password) int { return cmp.Compare(b.to-b.from, a.to-a.from) })

	message = quoted.ReplaceAllStringFunc(message, func(q string) string {
		part, err := strconv.Unquote(q)
		if err != nil || part == "" {
			return q
		}
		if part == bare {
			return `"` + mask + `"`
		}
		for _, p := range found {
			// The first place counts, so that a user's name is kept even where it equals the password.
			if at := strings.Index(p.value, part); at >= 0 && at < p.to && at+len(part) > p.from {
				return strconv.Quote(part[:max(p.from-at, 0)] + mask + part[min(p.to-at, len(part)):])
			}
		}
		return q
	})
	for _, p := range found {
		before := p.value[p.from-1 : p.from]
		for _, text := range spellings(p.value[p.from:p.to]) {
			message = strings.ReplaceAll(message, before+text+p.after(), before+mask+p.after())
		}
	}
	return string(Hide([]byte(message)))
}

// spellings returns a text as it is and as %q writes it.
func spellings(text string) [2]string {
	escaped := strconv.Quote(text)
	return [2]string{text, escaped[1 : len(escaped)-1]}
}
