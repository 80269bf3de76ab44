// Package output writes files so that a reader finds the old content or all of
// the new, never a part.
//
// A symbolic link is followed, and a file that is replaced keeps its permissions.
// A device or named pipe cannot be replaced, so it is written directly.
package output

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mqbench/mqbench/internal/secret"
)

// maxLinks bounds a chain of symbolic links.
const maxLinks = 40

// Check reports whether Write could write to path, and changes nothing. It
// returns a name that is equal for any two paths that lead to one file.
func Check(path string) (resolved string, err error) {
	to, err := locate(path)
	if err != nil || to.special() {
		return to.path, describe(path, err)
	}
	temporary, err := to.createTemporary()
	if err != nil {
		return "", describe(path, err)
	}
	return to.path, describe(path, errors.Join(temporary.Close(), os.Remove(temporary.Name())))
}

// Write makes data the content of path, with any URL's password hidden. After an error the file is as it was.
func Write(path string, data []byte) error {
	data = secret.Hide(data)
	to, err := locate(path)
	switch {
	case err != nil:
	case to.special():
		err = os.WriteFile(path, data, 0o666)
	default:
		err = to.replace(data)
	}
	return describe(path, err)
}

// A destination is where a path leads.
type destination struct {
	path     string      // absolute and without links, unless special
	existing fs.FileInfo // nil for a new file
}

func (d destination) special() bool { return d.existing != nil && !d.existing.Mode().IsRegular() }

func locate(path string) (destination, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return destination{}, err
	case info.IsDir():
		return destination{}, errors.New("it is a folder")
	case !info.Mode().IsRegular():
		return destination{path, info}, nil
	default:
		// Renaming would replace even a file that its owner made read-only.
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return destination{}, err
		}
		file.Close()
	}
	path, err = followLinks(path)
	return destination{path, info}, err
}

// followLinks is filepath.EvalSymlinks for a file that need not exist yet.
func followLinks(path string) (string, error) {
	for range maxLinks {
		folder, name := filepath.Split(path)
		folder, err := filepath.EvalSymlinks(folder + ".")
		if errors.Is(err, fs.ErrNotExist) {
			return "", errors.New("its folder does not exist")
		} else if err != nil {
			return "", err
		}
		target, err := os.Readlink(filepath.Join(folder, name))
		if err != nil {
			return filepath.Abs(filepath.Join(folder, name))
		}
		path = target
		if !filepath.IsAbs(target) { // not filepath.Join, which would resolve ".." without following links
			path = folder + string(filepath.Separator) + target
		}
	}
	return "", errors.New("too many symbolic links")
}

func (d destination) createTemporary() (*os.File, error) {
	mode := fs.FileMode(0o666)
	if d.existing != nil {
		mode = d.existing.Mode().Perm()
	}
	// Not os.CreateTemp, whose mode ignores the umask.
	name := filepath.Join(filepath.Dir(d.path), ".mqbench-"+rand.Text())
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
}

func (d destination) replace(data []byte) error {
	temporary, err := d.createTemporary()
	if err != nil {
		return err
	}
	if d.existing != nil {
		// This only restores what the umask took, which some file systems cannot.
		_ = temporary.Chmod(d.existing.Mode().Perm())
	}
	if _, err = temporary.Write(data); err == nil {
		err = temporary.Sync()
	}
	if closeErr := temporary.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(temporary.Name(), d.path)
	}
	if err != nil {
		os.Remove(temporary.Name())
	}
	return err
}

// describe names the user's path in place of a temporary one.
func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
