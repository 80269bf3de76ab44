package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"

	"github.com/spf13/pflag"
)

// mutexSampling is one in how many lock waits a mutex profile records.
const mutexSampling = 10

// profileFlagNames are flags of every command. They act before a scenario file is read.
var profileFlagNames = []string{"cpuprofile", "memprofile", "mutexprofile"}

// profiles are the files that profiles of this process go to.
type profiles struct{ cpu, memory, mutex string }

func profileFlags(flags *pflag.FlagSet) *profiles {
	p := &profiles{}
	flags.StringVar(&p.cpu, "cpuprofile", "", "write a CPU profile of mqbench to `FILE`, for go tool pprof")
	flags.StringVar(&p.memory, "memprofile", "", "write a profile of its allocations to `FILE`")
	flags.StringVar(&p.mutex, "mutexprofile", "", "write a profile of its lock contention to `FILE`")
	for _, name := range profileFlagNames {
		flags.Lookup(name).Annotations = map[string][]string{groupAnnotation: {"Profiling"}}
	}
	return p
}

// around runs a job under the profiles that were asked for.
func (p *profiles) around(job func() error) (err error) {
	for kind, path := range map[string]string{"cpu": p.cpu, "allocs": p.memory, "mutex": p.mutex} {
		if path == "" {
			continue
		}
		finish, startErr := startProfile(kind, path)
		if startErr != nil {
			return fmt.Errorf("cannot write a profile: %w", startErr)
		}
		defer func() { err = errors.Join(err, unfinished(finish())) }()
	}
	return job()
}

func startProfile(kind, path string) (finish func() error, err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	switch kind {
	case "cpu":
		return func() error {
			pprof.StopCPUProfile()
			return file.Close()
		}, pprof.StartCPUProfile(file)
	case "mutex":
		runtime.SetMutexProfileFraction(mutexSampling)
	}
	return func() error {
		runtime.GC() // a profile of allocations is as of the last collection
		return errors.Join(pprof.Lookup(kind).WriteTo(file, 0), file.Close())
	}, nil
}
