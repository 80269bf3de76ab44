package main

import (
	"net/http/httptest"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	mock "github.com/mqbench/mqbench/topology/management/managementtest"
)

// TestManagementAPI runs scripts against a broker whose statistics are off, so that capture does not wait.
func TestManagementAPI(t *testing.T) {
	api := mock.With(map[string][]mock.Object{
		"queues":   {{"name": "payments", "type": "quorum", "durable": true}},
		"bindings": {{"source": "amq.topic", "destination": "payments", "destination_type": "queue", "routing_key": "order.*"}},
	})
	api.Overview = mock.Object{"disable_stats": true}
	plain, secure := httptest.NewServer(api), httptest.NewTLSServer(api)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	params := scriptParams(t, "testdata/management")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("HOST", plain.Listener.Addr().String())
		env.Setenv("API", mock.Login(plain.URL))
		env.Setenv("TLS_API", mock.Login(secure.URL))
		env.Setenv("PASSWORD", mock.Password)
		return setup(env)
	}
	testscript.Run(t, params)
}
