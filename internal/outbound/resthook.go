package outbound

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/outbound/outbounddb"
)

// aboutTheMessage are the statuses with which a server refuses a resource, as against a caller.
var aboutTheMessage = []int{
	http.StatusBadRequest, http.StatusConflict, http.StatusGone, http.StatusPreconditionFailed,
	http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity,
}

// restHook notifies a Subscription's endpoint.
type restHook struct {
	client *http.Client
	key    string
}

func newRestHook(security *tls.Config, key string) *restHook {
	return &restHook{key: key, client: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: security},
		// A redirect could hand patient data to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (h *restHook) close() { h.client.CloseIdleConnections() }

func (h *restHook) send(ctx context.Context, to outbounddb.Receiver, m message) error {
	const longestAnswer = 1 << 20
	request, err := h.request(ctx, to, m)
	if err != nil {
		return fmt.Errorf("%w: %w", errUnreachable, err)
	}
	response, err := h.client.Do(request)
	if err != nil {
		return explainCall(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, longestAnswer) // only so that the connection can be used again
	switch {
	case response.StatusCode/100 == 2:
		return nil
	case slices.Contains(aboutTheMessage, response.StatusCode):
		return fmt.Errorf("%w: %d", errRejected, response.StatusCode)
	default:
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
}

// explainCall quotes neither the URL, which may hold a secret, nor what the server sent.
func explainCall(err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: %w", errUnreachable, untrusted)
	}
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case isNetwork && network.Op == "dial":
		return fmt.Errorf("%w: %w", errUnreachable, network)
	case isNetwork:
		return network
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("it did not answer in time")
	default:
		return errors.New("it gave no answer in the protocol of its URL")
	}
}

// request is an empty POST or, with a payload, an update that takes the endpoint as a FHIR server's base.
func (h *restHook) request(ctx context.Context, to outbounddb.Receiver, m message) (*http.Request, error) {
	header, err := openHeaders(h.key, to)
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(to.Endpoint)
	if err != nil {
		return nil, errEndpoint
	}
	method := http.MethodPost
	var body []byte
	if to.Payload != "" {
		kind, id := m.resource()
		method = http.MethodPut
		address = address.JoinPath(string(kind), id)
		header.Set("Content-Type", to.Payload)
		body, err = json.Marshal(resourceOf(m))
		if err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errEndpoint
	}
	request.Header = header
	return request, nil
}

func resourceOf(m message) fhir.Resource {
	patient := fhir.Refer(fhir.TypePatient, m.patient.ID.String())
	stay := fhir.Refer(fhir.TypeEncounter, m.stay.ID.String())
	if m.Alert != nil {
		flag := fhir.NewFlag(*m.Alert)
		flag.Subject = patient
		flag.Encounter = stay
		return flag
	}
	_, id := m.resource()
	observation := fhir.NewScore(id, m.Score)
	switch {
	case m.Withdrawn:
		observation = fhir.NewRemovedScore(id, m.Score.Name, m.Score.At)
	case m.Corrects && m.Score.Complete:
		observation.Status = fhir.Corrected
	}
	observation.Subject = patient
	observation.Encounter = stay
	return observation
}
