package pager_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/uuid"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/paging/pager"
)

func sendTo(t *testing.T, secret pager.Secret, receiver http.Handler) error {
	server := httptest.NewServer(receiver)
	defer server.Close()
	_, err := pager.Webhook{URL: server.URL, Secret: secret}.Send(t.Context(), pager.Message{Pages: []pager.Page{{ID: uuid.New()}}})
	return err
}

func checking(t *testing.T, check func(http.Header, []byte)) http.Handler {
	return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		check(r.Header, body)
	})
}

func TestAStandardSecretVerifiesWithTheStandardLibrary(t *testing.T) {
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte("a synthetic key for this test"))
	verifier, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	require.NoError(t, sendTo(t, pager.Secret(secret), checking(t, func(header http.Header, body []byte) {
		assert.NoError(t, verifier.Verify(body, header))
	})))
}

func TestAnyOtherSecretIsTheKeyAsItStands(t *testing.T) {
	for _, secret := range []string{"a synthetic secret", "bG9va3MgbGlrZSBiYXNlNjQ=", "whsec_not base64"} {
		require.NoError(t, sendTo(t, pager.Secret(secret), checking(t, func(header http.Header, body []byte) {
			mac := hmac.New(sha256.New, []byte(secret))
			mac.Write([]byte(header.Get("Webhook-Id") + "." + header.Get("Webhook-Timestamp") + "." + string(body)))
			assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), header.Get("Webhook-Signature"), secret)
		})))
	}
}

func TestTheReceiverRefusesAnotherSecret(t *testing.T) {
	receiver := pager.Receiver("ours", func(pager.Page) {})
	require.NoError(t, sendTo(t, "ours", receiver))
	assert.ErrorContains(t, sendTo(t, "theirs", receiver), "401")
}
