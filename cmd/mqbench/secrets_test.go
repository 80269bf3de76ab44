package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/workloads/scenario"
)

func TestNoSettingShowsAPassword(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	login := "ann:s3cret@" + server.Listener.Addr().String()
	file := filepath.Join(t.TempDir(), "scenario.yaml")
	for _, setting := range scenario.Settings() {
		for _, value := range []string{login, "http://" + login + "/api/definitions"} {
			if err := os.WriteFile(file, fmt.Appendf(nil, "%s: %s\n", setting.Name, value), 0o600); err != nil {
				t.Fatal(err)
			}
			// The output's folder is missing, so that nothing runs even where the value is allowed.
			for _, arg := range []string{file, "--" + setting.Name + "=" + value} {
				var said strings.Builder
				status := execute(t.Context(), streams{out: &said, err: &said, args: []string{"run", arg, "-o", file + "/a.json"}})
				if status == 0 || strings.Contains(said.String(), "s3cret") {
					t.Errorf("%s: %s: status %d: %s", setting.Name, value, status, &said)
				}
			}
		}
	}
}

func TestMetricsShowNoPassword(t *testing.T) {
	answer := httptest.NewRecorder()
	withoutPasswords(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `info{definitions="http://ann:s3`)
		fmt.Fprint(w, `cret@host"} 1`)
	})).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if got := answer.Body.String(); got != `info{definitions="http://ann:***@host"} 1` {
		t.Errorf("got %s", got)
	}
}
