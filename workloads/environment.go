package workloads

import (
	"runtime"
	"runtime/debug"

	"github.com/mqbench/mqbench/internal/machine"
	"github.com/mqbench/mqbench/workloads/result"
)

// Environment describes this program and machine. It leaves the broker out.
func Environment() result.Environment {
	return result.Environment{
		Version: Version(), Go: runtime.Version(), OS: runtime.GOOS, Arch: runtime.GOARCH,
		CPU: machine.Processor(), Cores: runtime.NumCPU(),
	}
}

// release is set by the linker in a release build.
var release string

// Version returns mqbench's version: a release's, else what the go command recorded.
func Version() string {
	if release != "" {
		return release
	}
	if info, found := debug.ReadBuildInfo(); found && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
