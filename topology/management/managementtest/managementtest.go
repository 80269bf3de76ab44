// Package managementtest imitates RabbitMQ's management API, with a single virtual host.
package managementtest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
)

// The only login that an API accepts.
const (
	User     = "monitor"
	Password = "s3cret-word"
)

// An Object is an item of a list, or any other answer.
type Object = map[string]any

// An API answers as RabbitMQ 4.2 does, but ignores the choice of columns.
type API struct {
	Overview Object
	// List returns "queues", "exchanges", "bindings", "policies", "consumers", "channels", "vhosts" or the queues' live "totals".
	// Nil stands for the list of a new broker. It is also asked for "queues/NAME", whose consumers it returns.
	List func(name string) []Object
	// Intercept, if set, sees each request first, and may answer it.
	Intercept func(w http.ResponseWriter, r *http.Request) (answered bool)
}

// RoundTrip answers without a network, so that it works on a fake clock.
func (a *API) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	a.ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if a.Intercept != nil && a.Intercept(w, r) {
		return
	}
	path := strings.Split(strings.TrimPrefix(r.URL.EscapedPath(), "/api/"), "/")
	var answer any
	switch user, password, _ := r.BasicAuth(); {
	case user != User || password != Password || path[0] == "definitions":
		http.Error(w, `{"error":"not_authorized","reason":"Not_Authorized"}`, http.StatusUnauthorized)
		return
	case r.Method != http.MethodGet:
		panic("a request that could change the broker: " + r.Method)
	case path[0] == "overview":
		answer = a.Overview
	case path[0] == "vhosts":
		answer = a.list(path[len(path)-1])
	case r.FormValue("enable_queue_totals") != "":
		answer = a.list("totals")
	case len(path) == 3:
		queue, _ := url.PathUnescape(path[2])
		answer = Object{"consumer_details": a.list("queues/" + queue)}
	case path[0] == "queues" || path[0] == "exchanges":
		items := a.list(path[0])
		page, _ := strconv.Atoi(r.FormValue("page"))
		size, _ := strconv.Atoi(r.FormValue("page_size"))
		if size < 1 || size > 500 || page < 1 || page > 1 && (page-1)*size >= len(items) {
			http.Error(w, `{"error":"bad_request"}`, http.StatusBadRequest)
			return
		}
		answer = Object{"items": items[(page-1)*size : min(page*size, len(items))], "page_count": (len(items) + size - 1) / size}
	default:
		answer = a.list(path[0])
	}
	if err := json.NewEncoder(w).Encode(answer); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (a *API) list(name string) []Object {
	switch items := a.List(name); {
	case items != nil:
		return items
	case name == "vhosts":
		return []Object{{"name": "/"}}
	case name == "exchanges":
		return []Object{{"name": "", "type": "direct"}}
	}
	return []Object{}
}

// With returns an API whose lists never change.
func With(lists map[string][]Object) *API {
	return &API{List: func(name string) []Object { return lists[name] }}
}

// Login returns a server's address with the user and the password.
func Login(address string) string {
	return strings.Replace(address, "://", "://"+User+":"+Password+"@", 1)
}
