package pager

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// connectTimeout is short, since a page that has not left can be tried again without being repeated.
const connectTimeout = 5 * time.Second

// HTTPClient is for every channel's requests.
var HTTPClient = &http.Client{
	Transport: &http.Transport{
		Proxy:       http.ProxyFromEnvironment,
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		// An idle connection that a firewall has forgotten would pass for a slow receiver.
		DisableKeepAlives: true,
		ForceAttemptHTTP2: true,
	},
	// A redirect could hand patient data to another host.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Post sends a body, which is JSON unless the header says otherwise. Its error is StatusError's, or says why there was no answer.
func Post(ctx context.Context, service, address string, header http.Header, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return Refused(fmt.Errorf("the URL of %s cannot be used", service))
	}
	request.Header.Set("Content-Type", "application/json")
	maps.Copy(request.Header, header)
	response, err := HTTPClient.Do(request)
	if err != nil {
		return fmt.Errorf("call %s: %w", service, WithoutURL(err))
	}
	defer response.Body.Close()
	return StatusError(service, response)
}

// WithoutURL takes the URL, which may hold a secret, out of an HTTP client's error.
func WithoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// StatusError is nil for any 2xx. It leaves out the body, which may quote the page.
func StatusError(service string, response *http.Response) error {
	code := response.StatusCode
	failure := fmt.Errorf("%s answered %d", service, code)
	switch {
	case code/100 == 2:
		return nil
	case code == http.StatusTooManyRequests:
		return Throttled(failure, retryAfter(response.Header.Get("Retry-After")))
	case code == http.StatusRequestTimeout, code/100 == 5:
		return failure
	default:
		return Refused(failure)
	}
}

// retryAfter reads seconds or a date.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}
