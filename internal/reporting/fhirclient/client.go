// Package fhirclient reads from a facility's FHIR server. Its errors say what should happen next, and hold no patient data.
package fhirclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/problem"
)

// The causes of failure.
const (
	CauseServer      problem.CauseCode = "fhir_server_failed"
	CauseRefused     problem.CauseCode = "fhir_request_refused"
	CauseCredentials problem.CauseCode = "fhir_credentials_refused"
	CauseForeignLink problem.CauseCode = "fhir_link_to_another_host"
	CausePaging      problem.CauseCode = "fhir_paging_never_ends"
)

const (
	requestTimeout    = 30 * time.Second
	maxBody           = 32 << 20
	maxRedirects      = 5
	defaultRetryAfter = time.Minute
)

// ErrGone is a 404 or a 410.
var ErrGone = errors.New("the server has no such resource")

// Throttled asks for no requests until a time.
type Throttled struct{ Until time.Time }

func (t Throttled) Error() string {
	return "the server asks for no requests until " + t.Until.UTC().Format(time.RFC3339)
}

// Redirects are followed by hand, so that neither a request nor a token goes to another host.
var httpClient = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Client is safe for concurrent use, and keeps its token.
type Client struct {
	Base *url.URL
	// Aliases are other origins that stand for the base's, such as a server's name behind its proxy.
	Aliases []string
	Credentials

	tokens tokenCache
}

// Read fetches one resource.
func (c *Client) Read(ctx context.Context, kind fhir.Type, id string) (json.RawMessage, error) {
	body, err := c.get(ctx, c.Base.JoinPath(string(kind), url.PathEscape(id)))
	if err != nil {
		return nil, err
	}
	var head fhir.Base
	err = fhir.Parse(body, &head)
	if problem.Is(err, problem.KindTooLarge) {
		return nil, tooLarge(err)
	}
	if err != nil || head.ResourceType != kind {
		return nil, problem.Retryable(CauseServer, fmt.Errorf("the answer is not a whole %s in JSON", kind))
	}
	return body, nil
}

// resolveLink refuses a link that leaves the server.
func (c *Client) resolveLink(from *url.URL, link string) (*url.URL, error) {
	target, err := from.Parse(link)
	if err != nil {
		return nil, problem.Permanent(CauseForeignLink, errors.New("the server gave a link that is no URL"))
	}
	origin := originOf(target)
	for _, alias := range append([]string{originOf(c.Base)}, c.Aliases...) {
		named, err := url.Parse(alias)
		if err == nil && originOf(named) == origin {
			target.Scheme = c.Base.Scheme
			target.Host = c.Base.Host
			target.User = nil
			return target, nil
		}
	}
	foreign := fmt.Errorf("the server gave a link to %.100s; if that is its own, add it to the facility's fhir.aliases", origin)
	return nil, problem.Permanent(CauseForeignLink, foreign)
}

func originOf(address *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[address.Scheme]
	return strings.ToLower(address.Scheme + "://" + strings.TrimSuffix(address.Host, defaultPort))
}

func (c *Client) get(ctx context.Context, address *url.URL) ([]byte, error) {
	var refused string
	redirects := 0
	for {
		authorization, err := c.authorization(ctx, refused)
		if err != nil {
			return nil, err
		}
		answer, err := send(ctx, address, authorization)
		if err != nil {
			return nil, err
		}
		switch {
		case answer.status == http.StatusUnauthorized && refused == "" && c.usesTokens():
			refused = authorization // try once more, with a new token
		case answer.status/100 == 3 && redirects < maxRedirects:
			address, err = c.resolveLink(address, answer.header.Get("Location"))
			if err != nil {
				return nil, err
			}
			redirects++
		default:
			return answer.body, answer.failure()
		}
	}
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func send(ctx context.Context, address *url.URL, authorization string) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), http.NoBody)
	if err != nil {
		return answer{}, unreachable(err)
	}
	request.Header.Set("Accept", fhir.MediaType)
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return answer{}, unreachable(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBody+1))
	if err != nil {
		return answer{}, unreachable(err)
	}
	if len(body) > maxBody {
		tooLarge := fmt.Errorf("an answer is over the limit of %d MiB; ask for smaller pages with _count", maxBody>>20)
		return answer{}, problem.Permanent(CauseRefused, tooLarge)
	}
	return answer{response.StatusCode, response.Header, body}, nil
}

// unreachable keeps only the text of the cause. The address names a patient, and a network error would pass for an outage of Postgres.
func unreachable(err error) error {
	if failure, hasAddress := errors.AsType[*url.Error](err); hasAddress {
		err = failure.Err
	}
	return problem.Retryable(CauseServer, errors.New("no whole answer from the server: "+err.Error()))
}

func (a answer) failure() error {
	refusal := fmt.Errorf("the server answered %d %s", a.status, http.StatusText(a.status))
	wait := a.header.Get("Retry-After")
	switch {
	case a.status/100 == 2:
		return nil
	case a.status == http.StatusTooManyRequests, a.status == http.StatusServiceUnavailable && wait != "":
		return Throttled{retryTime(wait, time.Now())}
	case a.status == http.StatusNotFound, a.status == http.StatusGone:
		return problem.Permanent(CauseRefused, ErrGone)
	case a.status == http.StatusUnauthorized, a.status == http.StatusForbidden:
		return problem.Permanent(CauseCredentials, refusal)
	case a.status/100 == 5:
		return problem.Retryable(CauseServer, refusal)
	default:
		return problem.Permanent(CauseRefused, refusal)
	}
}

func retryTime(header string, now time.Time) time.Time {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return now.Add(time.Duration(max(seconds, 1)) * time.Second)
	}
	if at, err := http.ParseTime(header); err == nil && at.After(now) {
		return at
	}
	return now.Add(defaultRetryAfter)
}
