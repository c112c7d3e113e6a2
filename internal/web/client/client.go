// Package client calls Vigil's API, for the commands that work against a running system.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/web"
)

// Client is one credential at one server.
type Client struct {
	URL   string
	Token auth.Token
	// HTTP, if set, takes the place of the usual client.
	HTTP *http.Client
}

// Request is a call whose body is already encoded.
type Request struct {
	Method string
	// Path starts at the server's root.
	Path        string
	ContentType string
	Body        []byte
}

// Error is a refusal from the API.
type Error struct {
	Status int    `json:"status"`
	Detail string `json:"detail"`

	retryAfter time.Duration
}

func (e *Error) Error() string { return fmt.Sprintf("%s (HTTP %d)", e.Detail, e.Status) }

// Nothing is the body of a request that has none.
type Nothing struct{}

// timeout is how long a call keeps trying while the server asks it to wait.
const timeout = 10 * time.Minute

var httpClient = &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 512}}

// Call sends a request to a route, such as "POST /encounters", and waits out any answer that has Retry-After.
func Call[Result, Body any](ctx context.Context, c Client, route string, body Body) (Result, error) {
	return call[Result](ctx, c, route, body, uuid.NewString())
}

// CallRepeatable is for a request that does no harm when sent twice. It has no idempotency key, so the server keeps no answer.
func CallRepeatable[Result, Body any](ctx context.Context, c Client, route string, body Body) (Result, error) {
	return call[Result](ctx, c, route, body, "")
}

func call[Result, Body any](ctx context.Context, c Client, route string, body Body, key string) (Result, error) {
	var result Result
	encoded, err := json.Marshal(body)
	if err != nil {
		return result, err
	}
	answer, err := c.sendWithRetries(ctx, APIRequest(route, encoded), key)
	if err != nil || len(answer) == 0 {
		return result, err
	}
	err = json.Unmarshal(answer, &result)
	return result, err
}

// APIRequest is the request to a route, such as "POST /encounters", with a body of JSON.
func APIRequest(route string, body []byte) Request {
	method, path, _ := strings.Cut(route, " ")
	if method == http.MethodGet {
		body = nil
	}
	return Request{Method: method, Path: web.Prefix + path, ContentType: "application/json", Body: body}
}

// Send gives the body of the answer. It waits out any answer that has Retry-After, and sends again under the same idempotency key.
func (c Client) Send(ctx context.Context, request Request) ([]byte, error) {
	return c.sendWithRetries(ctx, request, uuid.NewString())
}

func (c Client) sendWithRetries(ctx context.Context, request Request, key string) ([]byte, error) {
	deadline := time.Now().Add(timeout)
	for refusals := 0; ; refusals++ {
		answer, err := c.sendOnce(ctx, request, key)
		refusal, isRefusal := errors.AsType[*Error](err)
		if !isRefusal || refusal.retryAfter <= 0 || time.Now().After(deadline) {
			return answer, err
		}
		waited := ticker.Sleep(ctx, spread(refusal.retryAfter, refusals))
		if !waited {
			return nil, err
		}
	}
}

// spread lengthens a wait at random, and more with each refusal, or many callers' retries would keep the server too busy to recover.
func spread(wait time.Duration, refusals int) time.Duration {
	return wait + rand.N(wait<<min(refusals, 5))/2 //nolint:gosec // Jitter is no secret.
}

func (c Client) sendOnce(ctx context.Context, sent Request, key string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, sent.Method, strings.TrimRight(c.URL, "/")+sent.Path, bytes.NewReader(sent.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+string(c.Token))
	request.Header.Set("Content-Type", sent.ContentType)
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := cmp.Or(c.HTTP, httpClient).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("reach Vigil at %s: %w", c.URL, failure.Err) // without the query, which may hold an MRN
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 == 2 {
		return answer, err
	}
	refusal := &Error{Status: response.StatusCode, Detail: http.StatusText(response.StatusCode)}
	_ = json.Unmarshal(answer, refusal) // a proxy's error page leaves the status to speak
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	refusal.retryAfter = time.Duration(seconds) * time.Second
	return nil, refusal
}

// Get reads one thing.
func Get[Result any](ctx context.Context, c Client, path string) (Result, error) {
	return Call[Result](ctx, c, "GET "+path, Nothing{})
}

// Download reads something that is not JSON.
func (c Client) Download(ctx context.Context, path string) ([]byte, error) {
	return c.sendOnce(ctx, APIRequest("GET "+path, nil), "")
}

// All reads every page of a list. The path may have a query.
func All[Item any](ctx context.Context, c Client, path string) ([]Item, error) {
	path, rawQuery, _ := strings.Cut(path, "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, err
	}
	query.Set("limit", "1000")
	var items []Item
	for {
		page, err := Get[web.List[Item]](ctx, c, path+"?"+query.Encode())
		if err != nil {
			return items, err
		}
		items = append(items, page.Items...)
		if page.Next == nil {
			return items, nil
		}
		query.Set("cursor", *page.Next)
	}
}
