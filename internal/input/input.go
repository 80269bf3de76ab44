// Package input reads the files that users name on the command line.
package input

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mqbench/mqbench/internal/text"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Name returns what messages call path.
func Name(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return text.Printable(path)
}

// Read returns a file's text as UTF-8, following and removing a byte order mark.
// It refuses more than limit bytes. Errors name the file.
func Read(path string, stdin io.Reader, limit int64) ([]byte, error) {
	return named(path, stdin, limit, unicode.BOMOverride(transform.Nop))
}

// ReadBytes is Read for a file that is not text, or must stay as it is.
func ReadBytes(path string, stdin io.Reader, limit int64) ([]byte, error) {
	return named(path, stdin, limit, transform.Nop)
}

func named(path string, stdin io.Reader, limit int64, decoder transform.Transformer) ([]byte, error) {
	data, err := read(path, stdin, limit, decoder)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Name(path), err)
	}
	return data, nil
}

func read(path string, source io.Reader, limit int64, decoder transform.Transformer) ([]byte, error) {
	tooLarge := fmt.Errorf("larger than the limit of %s", humanize.IBytes(uint64(limit)))
	if path != Stdin {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > limit {
			return nil, tooLarge
		}
		source = file
	}
	decoded := transform.NewReader(bufio.NewReaderSize(source, 1<<16), decoder)
	data, err := io.ReadAll(io.LimitReader(decoded, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Lines yields each line of a text, without its end, and its number from 1. A line ends in LF, CRLF or CR.
func Lines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.SplitSeq(lineEnds.Replace(text), "\n") {
			if number++; !yield(number, line) {
				return
			}
		}
	}
}
