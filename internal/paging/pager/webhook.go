package pager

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

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.opentelemetry.io/otel/propagation"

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

// Reaches is true of everyone: the receiver does the routing.
func (Webhook) Reaches(rota.Contact) bool { return true }

// Send succeeds on any 2xx answer. A webhook's message holds one page.
func (w Webhook) Send(ctx context.Context, message Message) (Sent, error) {
	page := message.Pages[0]
	body, err := json.Marshal(page)
	if err != nil {
		return Sent{}, err
	}
	header := http.Header{}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	if err := w.Secret.sign(header, page.ID.String(), body); err != nil {
		return Sent{}, fmt.Errorf("sign the page: %w", err)
	}
	if err := Post(ctx, "the webhook", w.URL, header, body); err != nil {
		// A hospital's own gateway may answer anything while it restarts, so no status is taken at its word.
		return Sent{}, errors.New(err.Error())
	}
	return Sent{}, nil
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
