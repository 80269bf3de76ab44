package input_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/internal/input"
)

func TestReadDecodes(t *testing.T) {
	for name, saved := range map[string]string{
		"UTF-8": "é\n", "UTF-8 with a mark": "\xef\xbb\xbfé\n", "UTF-16LE": "\xff\xfe\xe9\x00\n\x00", "UTF-16BE": "\xfe\xff\x00\xe9\x00\n",
	} {
		if data, err := input.Read(input.Stdin, strings.NewReader(saved), 3); string(data) != "é\n" || err != nil {
			t.Errorf("%s: got %q, %v", name, data, err)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestReadNamesFileAndCause(t *testing.T) {
	folder := t.TempDir()
	large := filepath.Join(folder, "large")
	if err := os.WriteFile(large, make([]byte, 1025), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		input.Stdin:   "standard input: larger than the limit of 1.0 KiB",
		large:         large + ": larger than the limit of 1.0 KiB",
		folder:        folder + ": ",
		"missing\x1b": `missing\x1b: `,
	} {
		if _, err := input.Read(path, endless{}, 1024); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", path, err, want)
		}
	}
}
