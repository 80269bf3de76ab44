package main

import (
	"go/build"
	"slices"
	"strings"
	"testing"
)

func TestReportNamesEachMatcher(t *testing.T) {
	var report strings.Builder
	if err := compare(&report, "count=500"); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"trie", "scan", "cached-scan"} {
		if !slices.Contains(strings.Fields(report.String()), name) {
			t.Errorf("the report has no row for %s:\n%s", name, &report)
		}
	}
}

func TestImportsOnlyWhatAnotherModuleCan(t *testing.T) {
	example, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range slices.Concat(example.Imports, example.TestImports) {
		if strings.Contains(path, "/internal/") {
			t.Errorf("imports %s", path)
		}
	}
}
