// Package search projects Vigil's records into Elasticsearch or OpenSearch, and
// finds them there. The indices are only ever a copy: Postgres can rebuild them.
package search

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vigil-health/vigil/internal/platform/serverurl"
)

// ErrUnavailable marks a failure that is the server's, and says nothing about what was sent.
var ErrUnavailable = errors.New("the search server is unavailable")

// errUnreadable leaves out the decoder's own error, which could quote a document.
var errUnreadable = fmt.Errorf("%w: its answer cannot be read", ErrUnavailable)

const requestTimeout = 20 * time.Second

var validPrefix = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

// Server is Vigil's indices on one cluster.
type Server struct {
	// The stock client refuses OpenSearch, so requests go straight to its transport.
	transport *elastictransport.Client
	// connections are those that the transport uses.
	connections *http.Transport
	prefix      string
}

// Open takes the cluster as http(s)://USER:PASSWORD@HOST, and the start of every index name. It does not connect.
func Open(address, prefix string) (*Server, error) {
	parsed, err := serverurl.Parse(strings.TrimRight(address, "/"))
	if err != nil {
		return nil, fmt.Errorf("the search server: %w", err)
	}
	if parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("the search server must be given as http(s)://HOST:PORT, with USER:PASSWORD@ if it needs them")
	}
	if !validPrefix.MatchString(prefix) {
		return nil, fmt.Errorf("%q cannot start an index name: use small letters and digits, then also '.', '_' and '-'", prefix)
	}
	connections := http.DefaultTransport.(*http.Transport).Clone()
	// HTTP/2 shares one connection, and would keep it for good if it fell silent.
	connections.HTTP2 = &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 10 * time.Second}
	// Callers retry, and know better than the client how long they can wait.
	transport, err := elastictransport.NewClient(
		elastictransport.WithURLs(parsed), elastictransport.WithTransport(connections), elastictransport.WithDisableRetry(),
	)
	if err != nil {
		return nil, fmt.Errorf("set up the search client: %w", err)
	}
	return &Server{transport: transport, connections: connections, prefix: prefix}, nil
}

// object is a piece of the server's JSON language. Users' text is only ever a value in one.
type object = map[string]any

type nothing struct{}

func body(content object) io.Reader {
	encoded, _ := json.Marshal(content, jsontext.AllowInvalidUTF8(true)) // it holds only strings, finite numbers and more of itself
	return bytes.NewReader(encoded)
}

// refusal is an error from the server, without its reason, which quotes documents and queries.
type refusal struct {
	Status int `json:"status"`
	Cause  struct {
		Type string `json:"type"`
	} `json:"error"`
}

func (r refusal) Error() string { return fmt.Sprintf("HTTP %d %s", r.Status, r.Cause.Type) }

// Is blames the server for all but a bad request: for overload, a full disk, a refused password and a missing or closed index too.
func (r refusal) Is(target error) bool {
	isBadRequest := r.Status == http.StatusBadRequest || r.Status == http.StatusRequestEntityTooLarge
	return target == ErrUnavailable && (!isBadRequest || r.Cause.Type == "index_closed_exception")
}

func call[Reply any](ctx context.Context, s *Server, request esapi.Request) (reply Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := request.Do(ctx, s.transport)
	if err != nil {
		// What silenced one connection has silenced the idle ones, each of which would cost another wait.
		s.connections.CloseIdleConnections()
		return reply, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return reply, errUnreadable
	}
	if response.IsError() {
		refused := refusal{Status: response.StatusCode}
		_ = json.Unmarshal(content, &refused) // a proxy's error page leaves the status to speak
		return reply, fmt.Errorf("the search server answered %w", refused)
	}
	if err := json.Unmarshal(content, &reply, json.MatchCaseInsensitiveNames(true)); err != nil {
		return reply, errUnreadable
	}
	return reply, nil
}
