package capture

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/mqbench/mqbench/internal/output"
	"github.com/mqbench/mqbench/topology/management"
)

// Files are where a capture goes.
type Files struct{ Scenario, Definitions string }

// FilesAt returns the files for a scenario's path, once it has checked that they can be written.
// The user did not name the definitions, so those replace only what mqbench wrote.
func FilesAt(path string) (Files, error) {
	extension := filepath.Ext(path)
	if !strings.EqualFold(extension, ".yaml") && !strings.EqualFold(extension, ".yml") {
		return Files{}, fmt.Errorf("-o %s: the extension must be .yaml or .yml", path)
	}
	files := Files{path, strings.TrimSuffix(path, extension) + ".definitions.json"}
	for _, file := range []string{files.Scenario, files.Definitions} {
		if _, err := output.Check(file); err != nil {
			return Files{}, err
		}
	}
	if existing, err := os.Open(files.Definitions); err == nil {
		defer existing.Close()
		if start, _ := io.ReadAll(io.LimitReader(existing, int64(len(management.ExportStart)))); string(start) != management.ExportStart {
			return Files{}, fmt.Errorf("-o %s would replace %s, which is not from a capture; move it, or choose another name",
				path, files.Definitions)
		}
	}
	return files, nil
}

// Save writes the topology, and then the scenario that names it.
func (s *System) Save(files Files) error {
	if err := output.Write(files.Definitions, s.Topology.JSON); err != nil {
		return err
	}
	return output.Write(files.Scenario, s.Scenario(filepath.Base(files.Definitions)))
}
