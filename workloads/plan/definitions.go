package plan

import (
	"context"
	"io"
	"os"

	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/secret"
	"github.com/mqbench/mqbench/internal/tlsfiles"
	"github.com/mqbench/mqbench/topology/management"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// loadDefinitions reads a scenario's definitions from their file, or from the management API.
func loadDefinitions(s *scenario.Scenario, stdin io.Reader) (*definitions.File, error) {
	if !management.IsURL(s.Definitions) {
		return definitions.Load(s.Definitions, s.Vhost, stdin)
	}
	api := management.Options{URL: s.Definitions, Password: os.Getenv(secret.Variable), Vhost: s.Vhost}
	if s.DefinitionsOverTLS() {
		api.TLS = tlsfiles.Options{CAFile: s.CAFile, CertFile: s.CertFile, KeyFile: s.KeyFile, Insecure: s.Insecure}
	}
	return management.Load(context.Background(), api)
}
