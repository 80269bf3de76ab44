package output

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func wantEntries(t *testing.T, want int) {
	t.Helper()
	if entries, err := os.ReadDir("."); err != nil || len(entries) != want {
		t.Errorf("the folder holds %v (%v), want %d entries", entries, err, want)
	}
}

func TestWriteCreatesAndReplaces(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, Write("r.json", []byte("a long first version")))
	must(t, Write("r.json", []byte("second")))
	wantContent(t, "r.json", "second")
	wantEntries(t, 1)
}

func TestCheckChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("old.json", []byte("old"), 0o644))
	for _, path := range []string{"old.json", "new.json"} {
		_, err := Check(path)
		must(t, err)
	}
	wantContent(t, "old.json", "old")
	wantEntries(t, 1)
}

func TestCheckResolvesSpellings(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("sub", 0o755))
	plain, err := Check("r.json")
	must(t, err)
	if other, err := Check(filepath.FromSlash("sub/../r.json")); err != nil || other != plain {
		t.Errorf("got %q (%v), want %q", other, err, plain)
	}
}

func TestErrorsNameThePathAndCause(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("folder.json", 0o755))
	for path, cause := range map[string]string{"folder.json": "it is a folder", "none/r.json": "its folder does not exist"} {
		_, checkErr := Check(path)
		for _, err := range []error{checkErr, Write(path, nil)} {
			if err == nil || !strings.HasSuffix(err.Error(), path+": "+cause) {
				t.Errorf("%s: got %v, want %q", path, err, cause)
			}
		}
	}
}
