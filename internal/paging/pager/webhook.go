package pager

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.opentelemetry.io/otel/propagation"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/rota"
)

const maxPageBytes = 1 << 20

// Secret is the key that sender and receiver share.
type Secret string

// signer reads a secret in the Standard Webhooks form, whsec_ and then base64, as those libraries do. Any other is the key as it stands.
func (s Secret) signer() (*standardwebhooks.Webhook, error) {
	if strings.HasPrefix(string(s), "whsec_") {
		signer, err := standardwebhooks.NewWebhook(string(s))
		if err == nil {
			return signer, nil
		}
	}
	return standardwebhooks.NewWebhookRaw([]byte(s))
}

func (s Secret) sign(header http.Header, id string, body []byte) error {
	signer, err := s.signer()
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return nil
}

// Webhook delivers pages as signed JSON.
type Webhook struct {
	URL    string
	Secret Secret
}

// NewWebhook checks the URL.
func NewWebhook(address string, secret Secret) (Webhook, error) {
	return Webhook{URL: address, Secret: secret}, checkWebURL(address)
}

// checkWebURL does not quote the URL, which may hold a secret.
func checkWebURL(address string) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return errors.New("must be a URL that starts with https:// or http://")
	}
	return nil
}

// Name is how delivery records know the channel.
func (Webhook) Name() escalation.Channel { return escalation.Webhook }

// Reaches is true of everyone: the receiver does the routing.
func (Webhook) Reaches(rota.Contact) bool { return true }

// connectTimeout is short, since a page that has not left can be tried again without being repeated.
const connectTimeout = 5 * time.Second

var webhookClient = &http.Client{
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

// Send succeeds on any 2xx answer.
func (w Webhook) Send(ctx context.Context, page Page) error {
	body, err := json.Marshal(page)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("the webhook URL cannot be used")
	}
	request.Header.Set("Content-Type", "application/json")
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	if err := w.Secret.sign(request.Header, page.ID.String(), body); err != nil {
		return fmt.Errorf("sign the page: %w", err)
	}
	response, err := webhookClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("call the webhook: %w", failure.Err) // the URL may hold a secret
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %d", response.StatusCode)
	}
	return nil
}

// Receiver is the other end of a webhook: it passes on the pages whose signature holds.
func Receiver(secret Secret, receive func(Page)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, err := secret.readPage(r.Header, http.MaxBytesReader(w, r.Body, maxPageBytes))
		if err != nil {
			http.Error(w, "not a page with a valid signature", http.StatusUnauthorized)
			return
		}
		receive(page)
		w.WriteHeader(http.StatusNoContent)
	})
}

func (s Secret) readPage(header http.Header, content io.Reader) (Page, error) {
	signer, err := s.signer()
	if err != nil {
		return Page{}, err
	}
	body, err := io.ReadAll(content)
	if err != nil {
		return Page{}, err
	}
	if err := signer.Verify(body, header); err != nil {
		return Page{}, err
	}
	var page Page
	err = json.Unmarshal(body, &page)
	return page, err
}
