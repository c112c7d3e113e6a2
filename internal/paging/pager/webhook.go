package pager

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/rota"
)

const (
	idHeader, timeHeader, signatureHeader = "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature"

	// replayWindow is how old a signature may be before a receiver should refuse it.
	replayWindow = 5 * time.Minute
	maxPageBytes = 1 << 20
)

// Secret is the key that sender and receiver share.
type Secret string

func (s Secret) sign(id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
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
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New("must be a URL that starts with https:// or http://")
	}
	return nil
}

// Name is how delivery records know the channel.
func (Webhook) Name() escalation.Channel { return escalation.Webhook }

// Reaches is true of everyone: the receiver does the routing.
func (Webhook) Reaches(rota.Contact) bool { return true }

// A redirect could hand patient data to another host.
var webhookClient = &http.Client{
	Timeout:       sendTimeout,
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
	id, timestamp := page.ID.String(), strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	request.Header.Set(idHeader, id)
	request.Header.Set(timeHeader, timestamp)
	request.Header.Set(signatureHeader, w.Secret.sign(id, timestamp, body))
	response, err := webhookClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("call the webhook: %w", failure.Err) // the URL may hold a secret
	} else if err != nil {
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
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPageBytes))
		timestamp := r.Header.Get(timeHeader)
		seconds, _ := strconv.ParseInt(timestamp, 10, 64)
		expected := secret.sign(r.Header.Get(idHeader), timestamp, body)
		var page Page
		if err != nil || !hmac.Equal([]byte(expected), []byte(r.Header.Get(signatureHeader))) ||
			time.Since(time.Unix(seconds, 0)).Abs() > replayWindow || json.Unmarshal(body, &page) != nil {
			http.Error(w, "not a page with a valid signature", http.StatusUnauthorized)
			return
		}
		receive(page)
		w.WriteHeader(http.StatusNoContent)
	})
}
