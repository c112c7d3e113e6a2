package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/vigil-health/vigil/internal/problem"
)

// Get reads a JSON route for whoever is making the current request, under that route's own roles, checks and audit.
func Get[Result any](ctx context.Context, router *Router, path string) (result Result, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, Prefix+path, http.NoBody)
	if err != nil {
		return result, problem.Invalid("", "the address is malformed")
	}
	answer := &heldAnswer{header: http.Header{}, status: http.StatusOK}
	router.mux.ServeHTTP(answer, request)
	if answer.status == http.StatusOK {
		err = json.Unmarshal(answer.Bytes(), &result)
		return result, err
	}
	var document struct{ Detail string }
	_ = json.Unmarshal(answer.Bytes(), &document) // the status is enough
	for kind, status := range statuses {
		if status == answer.status {
			return result, &problem.Error{Kind: kind, Cause: document.Detail}
		}
	}
	return result, fmt.Errorf("%s answered %d: %s", request.Pattern, answer.status, document.Detail)
}

type heldAnswer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *heldAnswer) Header() http.Header { return a.header }

func (a *heldAnswer) WriteHeader(status int) { a.status = status }
