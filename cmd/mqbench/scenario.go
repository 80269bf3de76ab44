package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// readScenario takes what the command line leaves open from the scenario file
// among the operands, if there is one. A file written for run serves the other
// commands too: they pass over the keys that they have no flag for.
func (f *settingFlags) readScenario(operands []string, stdin io.Reader) error {
	if len(operands) == 0 {
		return nil
	}
	if len(operands) > 1 {
		return fmt.Errorf("expected flags and at most one scenario file, but got %q and %q; a list has no spaces after its commas", operands[0], operands[1])
	}
	entries, err := scenario.ReadFile(operands[0], stdin)
	if err != nil {
		return err
	}
	var inherited scenario.Values
	for _, entry := range entries {
		if err := f.apply(entry, &inherited); err != nil {
			return fmt.Errorf("%s: line %d: %w", operands[0], entry.Line, err)
		}
	}
	f.values.Inherit(&inherited)
	return nil
}

// apply gives a setting to inherited, and sets any other flag that the command line has not.
func (f *settingFlags) apply(entry scenario.Entry, inherited *scenario.Values) error {
	flag, isSetting := f.flags.Lookup(entry.Name), scenario.Find(entry.Name) != nil
	switch {
	case flag == nil && !isSetting && entry.Name != metricsFlag:
		return f.unknownKey(entry.Name)
	case slices.Contains(profileFlagNames, entry.Name):
		return fmt.Errorf("--%s can only be given on the command line", entry.Name)
	case flag == nil || flag.Changed && !isSetting:
		return nil
	}
	set := func(value string) error { return inherited.Set(entry.Name, value) }
	if !isSetting {
		if _, repeatable := flag.Value.(pflag.SliceValue); !repeatable && len(entry.Values) > 1 {
			return errors.New(entry.Name + " takes one value, not a list")
		}
		set = flag.Value.Set
	}
	for _, value := range entry.Values {
		if err := set(value); err != nil {
			return fmt.Errorf("%s %q: %w", entry.Name, value, err)
		}
	}
	return nil
}

func (f *settingFlags) unknownKey(key string) error {
	meant := key
	if len(key) == 1 && f.flags.ShorthandLookup(key) != nil {
		meant = f.flags.ShorthandLookup(key).Name
	}
	return fmt.Errorf("unknown key %q%s", key, text.Suggestion(meant, flagNames(f.flags)))
}
