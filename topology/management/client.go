// Package management reads one virtual host through RabbitMQ's management API.
//
// It sends only GET requests, needs no more than the monitoring tag, and sends
// its credentials only to the host that it was given. No error holds a password.
package management

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/secret"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/tlsfiles"
)

const (
	// DefaultTimeout bounds a request and its answer.
	DefaultTimeout = 30 * time.Second
	// MaxAnswerBytes limits one answer.
	MaxAnswerBytes = definitions.MaxFileBytes
	// MaxPages limits one list.
	MaxPages = definitions.MaxEntries / pageSize

	pageSize = 500 // the most that RabbitMQ allows
)

// Options say where the API is and how to reach it.
type Options struct {
	// URL is http[s]://[USER[:PASSWORD]@]HOST[:PORT][/PREFIX], and may go on into /api. The default user is guest.
	URL string
	// Password is used if the URL has none.
	Password string
	// Vhost is the virtual host. Empty means the one in a URL such as /api/definitions/NAME, else "/" or the only one.
	Vhost   string
	TLS     tlsfiles.Options
	Timeout time.Duration // 0 for DefaultTimeout
	// Transport, if set, replaces the network.
	Transport http.RoundTripper
}

// A Client reads one virtual host. Close it after use.
type Client struct {
	// Address is the API's URL without credentials.
	Address string
	Vhost   string
	// OtherVhosts are those that were passed over for the default one.
	OtherVhosts []string
	Overview

	user, password string
	http           http.Client
}

// An Overview tells what the broker is, and which statistics it keeps.
type Overview struct {
	Version      string `json:"rabbitmq_version"`
	DisableStats bool   `json:"disable_stats"` // there are no rates, depths or consumers
	RatesMode    string `json:"rates_mode"`    // "none" if there are no rates
}

var (
	scheme  = regexp.MustCompile(`(?i)^https?://`)
	apiPath = regexp.MustCompile(`/api(?:/definitions/([^/]+)|/.*)?$`)
)

// IsURL reports whether a source of definitions names the API, not a file.
func IsURL(source string) bool { return scheme.MatchString(source) }

// Validate checks the URL and reads the TLS files, without connecting.
func (o Options) Validate() error {
	_, err := newClient(o)
	return err
}

// Connect logs in and chooses the virtual host.
func Connect(ctx context.Context, o Options) (*Client, error) {
	c, err := newClient(o)
	if err != nil {
		return nil, err
	}
	if err = c.get(ctx, "overview", nil, &c.Overview); err == nil {
		err = c.chooseVhost(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func newClient(o Options) (*Client, error) {
	u, err := url.Parse(o.URL) // its error would quote the password
	if err != nil || !IsURL(o.URL) || u.Hostname() == "" || secret.Misparsed(u) {
		return nil, errors.New("expected the management API's URL, http[s]://[USER[:PASSWORD]@]HOST[:PORT] (the port is usually 15672), " +
			"with characters such as / ? # @ % in a password percent-encoded")
	}
	path := strings.TrimRight(u.EscapedPath(), "/")
	c := &Client{
		Address: u.Scheme + "://" + u.Host + apiPath.ReplaceAllString(path, ""), Vhost: o.Vhost,
		user: cmp.Or(u.User.Username(), "guest"), password: cmp.Or(o.Password, "guest"),
	}
	if password, given := u.User.Password(); given {
		c.password = password
	}
	if match := apiPath.FindStringSubmatch(path); match != nil && c.Vhost == "" {
		c.Vhost, _ = url.PathUnescape(match[1]) // EscapedPath is valid
	}
	// There is no proxy for http, as it would see the password.
	transport := &http.Transport{}
	if u.Scheme == "https" {
		transport.Proxy = http.ProxyFromEnvironment
		if transport.TLSClientConfig, err = o.TLS.Config(u.Hostname()); err != nil {
			return nil, err
		}
	} else if o.TLS != (tlsfiles.Options{}) {
		return nil, errors.New("the TLS flags need an https:// URL")
	}
	c.http = http.Client{
		Transport: cmp.Or[http.RoundTripper](o.Transport, transport), Timeout: cmp.Or(o.Timeout, DefaultTimeout),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, nil
}

// Close ends the client's connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

func (c *Client) chooseVhost(ctx context.Context) error {
	vhosts, err := list[struct{ Name string }](ctx, c, "vhosts", "name")
	if err != nil {
		return err
	}
	var names []string
	for _, vhost := range vhosts {
		names = append(names, vhost.Name)
	}
	switch choices := text.Some(names, strconv.Quote); {
	case len(names) == 0:
		return fmt.Errorf("%s: user %q sees no vhost; %s", c.Address, c.user, c.grant())
	case slices.Contains(names, c.Vhost):
	case c.Vhost != "":
		return fmt.Errorf("%s: no vhost %q; user %q sees %s%s", c.Address, c.Vhost, c.user, choices, text.Suggestion(c.Vhost, names))
	case len(names) == 1:
		c.Vhost = names[0]
	case slices.Contains(names, definitions.DefaultVhost):
		c.Vhost = definitions.DefaultVhost
		c.OtherVhosts = slices.DeleteFunc(names, func(name string) bool { return name == c.Vhost })
	default:
		return fmt.Errorf("%s: choose a vhost with --vhost: %s", c.Address, choices)
	}
	return nil
}

// grant says how to let the user list a vhost, and do nothing else in it.
func (c *Client) grant() string {
	advice := fmt.Sprintf(`grant the right to look with: rabbitmqctl set_permissions -p %q %q '^$' '^$' '^$'`, cmp.Or(c.Vhost, "/"), c.user)
	if c.OtherVhosts != nil {
		return fmt.Sprintf("choose %s with --vhost, or %s", text.Some(c.OtherVhosts, strconv.Quote), advice)
	}
	return advice
}

// inVhost returns the path of one of the vhost's lists.
func (c *Client) inVhost(list string) string { return list + "/" + url.PathEscape(c.Vhost) }

// A StatusError is an answer other than 200.
type StatusError struct {
	Status  int
	message string
}

func (e *StatusError) Error() string { return e.message }

// ErrUnreachable is wrapped by the error of a request that got no whole answer.
var ErrUnreachable = errors.New("cannot reach the management API")

// get decodes the answer for a path under /api into result.
func (c *Client) get(ctx context.Context, path string, query url.Values, result any) error {
	where := c.Address + "/api/" + path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, where, nil)
	if err != nil {
		return err
	}
	request.URL.RawQuery = query.Encode()
	request.SetBasicAuth(c.user, c.password)
	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxAnswerBytes+1))
	switch {
	case err != nil:
		return c.unreachable(err)
	case len(body) > MaxAnswerBytes:
		return fmt.Errorf("%s: the answer is larger than the limit of %s", where, humanize.IBytes(MaxAnswerBytes))
	case response.StatusCode != http.StatusOK:
		return &StatusError{response.StatusCode, where + ": " + c.explain(response, string(body))}
	}
	err = json.Unmarshal(body, result)
	// Erlang writes an empty object as [], which Unmarshal reports but passes over.
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" && mismatch.Type.Kind() == reflect.Struct {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: not an answer of RabbitMQ's management API: %w", where, err)
	}
	return nil
}

func (c *Client) unreachable(err error) error {
	if timeout, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err); ok && timeout.Timeout() {
		return fmt.Errorf("%w at %s: no answer within %v", ErrUnreachable, c.Address, c.http.Timeout)
	}
	advice := ""
	if strings.Contains(err.Error(), "AMQP") { // the port greets a stranger with the protocol's name
		advice = "; that is the AMQP port, and the API's is usually 15672"
	}
	return fmt.Errorf("%w at %s: %w%s", ErrUnreachable, c.Address, cmp.Or(errors.Unwrap(err), err), advice)
}

// explain words a refusal. It quotes nothing of the body, which could repeat the request.
func (c *Client) explain(response *http.Response, body string) string {
	status := fmt.Sprintf("%d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if to, err := response.Location(); err == nil {
		return fmt.Sprintf("%s, to %s://%s; redirects are not followed, so give that address if you trust it", status, to.Scheme, to.Host)
	}
	switch {
	case response.StatusCode == http.StatusNotFound:
		return status + "; is this the address of RabbitMQ's management plugin?"
	case response.StatusCode != http.StatusUnauthorized:
		return status
	case strings.Contains(body, "Not management user"):
		return fmt.Sprintf("user %q needs the monitoring tag", c.user)
	case strings.Contains(body, "virtual host"):
		return fmt.Sprintf("user %q has no access to vhost %q; %s", c.user, c.Vhost, c.grant())
	}
	return fmt.Sprintf("the login of user %q was refused; give USER:PASSWORD@ in the URL, or the password in MQBENCH_PASSWORD", c.user)
}

// list returns a list that the API does not page, with only the columns named.
func list[T any](ctx context.Context, c *Client, path, columns string) (items []T, err error) {
	err = c.get(ctx, path, url.Values{"columns": {columns}}, &items)
	return items, err
}

// paged is list for the lists that the API pages. If the list changes meanwhile, an item may be missed or come twice.
func paged[T any](ctx context.Context, c *Client, path, columns string) ([]T, error) {
	var items []T
	for number := 1; number <= MaxPages; number++ {
		var page struct {
			Items []T
			Count int `json:"page_count"`
		}
		query := url.Values{"columns": {columns}, "page": {strconv.Itoa(number)}, "page_size": {strconv.Itoa(pageSize)}}
		err := c.get(ctx, path, query, &page)
		if refusal, ok := errors.AsType[*StatusError](err); ok && refusal.Status == http.StatusBadRequest && number > 1 {
			return items, nil // the list has shrunk
		} else if err != nil {
			return nil, err
		}
		if items = append(items, page.Items...); number >= page.Count {
			return items, nil
		}
	}
	return nil, fmt.Errorf("%s/api/%s: more than the limit of %d pages", c.Address, path, MaxPages)
}
