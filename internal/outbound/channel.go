package outbound

import (
	"errors"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/net/http/httpguts"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/outbound/outbounddb"
	"github.com/vigil-health/vigil/internal/platform/seal"
	"github.com/vigil-health/vigil/internal/problem"
)

const mostHeaders, longestHeader = 20, 8 << 10

var (
	errEndpoint = problem.Invalid("channel.endpoint", "must be an https:// URL, or an http:// one on loopback")

	// framingHeaders are for HTTP itself to write.
	framingHeaders = []string{"Host", "Connection", "Content-Length", "Transfer-Encoding", "Upgrade"}
)

// checkChannel quotes no endpoint and no header, since either may hold a secret.
func checkChannel(channel fhir.Channel) error {
	if channel.Type != fhir.RestHook {
		return problem.Invalid("channel.type", "Vigil has only %s", fhir.RestHook)
	}
	endpoint, err := url.Parse(channel.Endpoint)
	if err != nil || endpoint.Hostname() == "" {
		return errEndpoint
	}
	isPrivate := endpoint.Scheme == "https" || endpoint.Scheme == "http" && isLoopback(endpoint.Hostname())
	if !isPrivate {
		return errEndpoint
	}
	if endpoint.User != nil {
		return problem.Invalid("channel.endpoint", "give a password in channel.header, which is kept secret")
	}
	payload, _, err := mime.ParseMediaType(channel.Payload)
	isJSON := err == nil && (payload == fhir.MediaType || payload == "application/json")
	if channel.Payload != "" && !isJSON {
		return problem.Invalid("channel.payload", "must be %s, or left out for an empty POST", fhir.MediaType)
	}
	_, err = parseHeaders(channel.Header)
	return err
}

func parseHeaders(lines []string) (http.Header, error) {
	if len(lines) > mostHeaders || slices.ContainsFunc(lines, func(line string) bool { return len(line) > longestHeader }) {
		return nil, problem.TooLarge("channel.header", "there can be %d, of at most %d bytes each", mostHeaders, longestHeader)
	}
	header := http.Header{}
	for _, line := range lines {
		name, value, hasColon := strings.Cut(line, ":")
		if !hasColon || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, problem.Invalid("channel.header", "each must be one line, as NAME: VALUE")
		}
		if slices.Contains(framingHeaders, http.CanonicalHeaderKey(name)) {
			return nil, problem.Invalid("channel.header", "Vigil sets %s itself", name)
		}
		header.Add(name, strings.TrimSpace(value))
	}
	return header, nil
}

func sealHeaders(key string, id uuid.UUID, lines []string) ([]byte, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	if key == "" {
		return nil, problem.Invalid("channel.header", "Vigil cannot keep a secret, as it was started without --report-key")
	}
	return seal.With(key).Seal(nil, nil, []byte(strings.Join(lines, "\n")), id[:]), nil
}

func openHeaders(key string, receiver outbounddb.Receiver) (http.Header, error) {
	if receiver.SealedHeaders == nil {
		return http.Header{}, nil
	}
	text, err := seal.With(key).Open(nil, nil, receiver.SealedHeaders, receiver.ID[:])
	if err != nil {
		return nil, errors.New("its headers were sealed under another --report-key; give them again")
	}
	return parseHeaders(strings.Split(string(text), "\n"))
}
