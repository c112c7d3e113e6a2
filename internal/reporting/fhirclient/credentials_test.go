package fhirclient_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/fhirclient"
)

func issueToken(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, `{"access_token": "token"}`)
}

func TestCredentialsGoOnlyWhereTheSettingsSay(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	require.NoError(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	secret := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))

	var strayed atomic.Int64
	other := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		strayed.Add(1)
		issueToken(w)
	}).Base.Host
	facility := func(scheme fhirclient.Scheme, endpoint string) *fhirclient.Client {
		client := serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/r4/.well-known/smart-configuration":
				fmt.Fprintf(w, `{"token_endpoint": %q}`, strings.ReplaceAll(endpoint, "OWN", r.Host))
			case "/moved":
				http.Redirect(w, r, "http://"+other+"/token", http.StatusTemporaryRedirect)
			case "/token":
				issueToken(w)
			default:
				fmt.Fprint(w, one)
			}
		})
		client.Credentials = fhirclient.Credentials{Scheme: scheme, ClientID: "vigil", Secret: secret, KeyID: "k1"}
		return client
	}
	read := func(client *fhirclient.Client) error {
		_, err := client.Read(t.Context(), "Observation", "1")
		return err
	}

	for _, scheme := range []fhirclient.Scheme{fhirclient.OAuth, fhirclient.SignedJWT} {
		strayed.Store(0)
		for _, endpoint := range []string{"http://" + other + "/token", "//" + other + "/token", "http://OWN@" + other + "/token", "http://OWN/moved", ""} {
			err := read(facility(scheme, endpoint))
			if assert.ErrorContains(t, err, "authentication.token_url", endpoint) {
				assert.True(t, problem.FaultOf(err).Permanent, endpoint)
			}
		}
		behindProxy := facility(scheme, "http://"+other+"/token")
		behindProxy.Aliases = []string{"http://" + other}
		require.NoError(t, read(behindProxy))
		assert.Zero(t, strayed.Swap(0))

		told := facility(scheme, "")
		told.TokenURL = "http://" + other + "/token"
		require.NoError(t, read(told))
		assert.EqualValues(t, 1, strayed.Load())
	}
}
