//go:build unix

package output

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"
)

func TestWriteFollowsLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("sub", 0o755))
	must(t, os.Symlink("../target.json", "sub/inner.json"))
	must(t, os.Symlink("sub/inner.json", "link.json"))
	for _, content := range []string{"the target is new", "the target exists"} {
		must(t, Write("link.json", []byte(content)))
		wantContent(t, "target.json", content)
	}
	if info, err := os.Lstat("link.json"); err != nil || info.Mode()&fs.ModeSymlink == 0 {
		t.Errorf("the link was replaced (%v)", err)
	}
	viaLink, _ := Check("link.json")
	if direct, err := Check("target.json"); err != nil || direct != viaLink {
		t.Errorf("resolved to %q and %q (%v)", direct, viaLink, err)
	}
	must(t, os.Symlink("loop.json", "loop.json"))
	if Write("loop.json", nil) == nil {
		t.Error("wrote through a link to itself")
	}
}

func TestPermissions(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0o027))
	wantMode := func(want fs.FileMode) {
		t.Helper()
		must(t, Write("r.json", nil))
		info, err := os.Stat("r.json")
		must(t, err)
		if info.Mode() != want {
			t.Errorf("mode %v, want %v", info.Mode(), want)
		}
	}
	wantMode(0o640)
	for _, mode := range []fs.FileMode{0o600, 0o666} {
		must(t, os.Chmod("r.json", mode))
		wantMode(mode)
	}
	must(t, os.Chmod("r.json", 0o444))
	if err := Write("r.json", nil); os.Geteuid() != 0 && !errors.Is(err, fs.ErrPermission) {
		t.Errorf("writing a read-only file gave %v", err)
	}
}

func TestFailedWriteKeepsTheOldFile(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("r.json", []byte("old"), 0o644))
	// A limit on file size cuts a write short, as a full disk does.
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}))
	err := Write("r.json", make([]byte, 2<<20))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if !errors.Is(err, syscall.EFBIG) {
		t.Errorf("got %v, want a file too large", err)
	}
	wantContent(t, "r.json", "old")
	wantEntries(t, 1)
}

func TestPipeIsWrittenInPlace(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, syscall.Mkfifo("pipe.json", 0o600))
	_, err := Check("pipe.json") // with no reader yet
	must(t, err)
	written := make(chan error)
	go func() { written <- Write("pipe.json", []byte("through")) }()
	wantContent(t, "pipe.json", "through")
	must(t, <-written)
	if info, err := os.Stat("pipe.json"); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		t.Errorf("the pipe was replaced (%v)", err)
	}
}
