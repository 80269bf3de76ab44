package main

import (
	"io"
	"net/http"
	"os"

	"github.com/mqbench/mqbench/internal/secret"
)

// A diagnosticWriter is stderr without passwords. Each write must be a whole message.
type diagnosticWriter struct {
	to   io.Writer
	args []string
}

func (w diagnosticWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.to, secret.HideAll(string(p), w.args, os.Getenv(secret.Variable)))
	return len(p), err
}

// Fd lets progress lines tell whether stderr is a terminal.
func (w diagnosticWriter) Fd() uintptr {
	file, _ := w.to.(*os.File)
	return file.Fd() // of a nil file, an invalid one
}

// withoutPasswords serves a handler's answers as plain text, in which passwords can be found.
func withoutPasswords(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.Header.Del("Accept")
		r.Header.Del("Accept-Encoding")
		body := secret.NewWriter(w)
		handler.ServeHTTP(filteredResponse{w, body}, r)
		_ = body.Flush() // the client has gone
	})
}

type filteredResponse struct {
	http.ResponseWriter
	body io.Writer
}

func (r filteredResponse) Write(p []byte) (int, error) { return r.body.Write(p) }
