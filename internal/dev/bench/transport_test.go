package bench

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/web/client"
)

func TestTheSenderKeepsAConnectionUntilTheServerClosesIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/last" {
			w.Header().Set("Connection", "close")
		}
		_, _ = io.WriteString(w, r.RemoteAddr)
	}))
	defer server.Close()
	sender := client.Client{URL: server.URL, HTTP: NewHTTPClient()}
	connectionOf := func(path string) string {
		answer, err := sender.Send(t.Context(), client.Request{Method: http.MethodPost, Path: path})
		require.NoError(t, err)
		return string(answer)
	}
	first := connectionOf("/")
	assert.Equal(t, first, connectionOf("/last"))
	assert.NotEqual(t, first, connectionOf("/"))
}

func TestTheSenderStopsWaitingWhenTheRunEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	sender := client.Client{URL: server.URL, HTTP: NewHTTPClient()}
	_, err := sender.Send(ctx, client.Request{Method: http.MethodGet, Path: "/"})
	assert.Error(t, err)
}
