package fhirclient_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/fhirclient"
)

func serve(t *testing.T, handler http.HandlerFunc) *fhirclient.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	base, err := url.Parse(server.URL + "/r4")
	require.NoError(t, err)
	return &fhirclient.Client{Base: base}
}

// scripted gives its answers in turn. Each is a status, an optional header, and a body, with bars between.
func scripted(t *testing.T, answers ...string) *fhirclient.Client {
	var asked atomic.Int64
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		parts := append(strings.Split(answers[min(int(asked.Add(1)), len(answers))-1], "|"), "", "")
		if name, value, given := strings.Cut(parts[1], ": "); given {
			w.Header().Set(name, value)
		}
		status, _ := strconv.Atoi(parts[0])
		w.WriteHeader(status)
		fmt.Fprint(w, parts[2])
	})
}

func page(next string, resources ...string) string {
	var entries []string
	for _, resource := range resources {
		entries = append(entries, `{"resource": `+resource+`}`)
	}
	link := ""
	if next != "" {
		link = fmt.Sprintf(`{"relation": "next", "url": %q}`, next)
	}
	return fmt.Sprintf(`200||{"resourceType": "Bundle", "total": 1, "link": [%s], "entry": [%s]}`, link, strings.Join(entries, ","))
}

const one, two = `{"resourceType": "Observation", "id": "1"}`, `{"resourceType": "Observation", "id": "2"}`

func outcome(severity string) string {
	return `{"resourceType": "OperationOutcome", "issue": [{"severity": "` + severity + `", "details": {"text": "may be partial"}}]}`
}

func TestEveryPageIsReadOnce(t *testing.T) {
	client := scripted(t, page("?p="+strings.Repeat("x", 6000), one), page("http://behind.invalid:8080/r4?p=3"), "302|Location: /r4?p=4", page("", one, outcome("warning"), two))
	client.Aliases = []string{"http://BEHIND.invalid:8080"}
	found, err := client.Search(t.Context(), "Observation", nil)
	require.NoError(t, err)
	assert.Len(t, found.Resources, 2)
	assert.Contains(t, found.Notes[0], "may be partial")
}

func TestAWarningFailsASearchOnlyIfItsCodeSaysThatResultsAreMissing(t *testing.T) {
	for code, isWhole := range map[string]bool{
		"too-costly": false, "incomplete": false, "timeout": false, "throttled": false,
		"processing": true, "not-found": true, "suppressed": true, "informational": true,
	} {
		warning := `{"resourceType": "OperationOutcome", "issue": [{"severity": "warning", "code": "` + code + `"}]}`
		found, err := scripted(t, page("?p=2", one), page("", two, warning)).Search(t.Context(), "Observation", nil)
		assert.Equal(t, isWhole, err == nil, code)
		assert.Len(t, found.Notes, 1, code)
	}
}

func TestFailuresSayWhatHappensNext(t *testing.T) {
	var strayed atomic.Bool
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { strayed.Store(true) }).Base.String()
	for want, scripts := range map[string][][]string{
		"retry": {{"500"}, {"503"}, {"200||<html>"}, {`200||{"resourceType": "Bundle", "entry": [`}, {page("?p=2", one), "410"}},
		"operator": {
			{"400"}, {"401"}, {"403"}, {"404"}, {page("?p=2", one)}, {page("", one, outcome("error"))},
			{page(elsewhere, one)}, {"307|Location: " + elsewhere},
		},
	} {
		for _, script := range scripts {
			found, err := scripted(t, script...).Search(t.Context(), "Observation", url.Values{"patient": {"secret-id"}})
			require.Error(t, err, script)
			assert.Equal(t, want == "operator", problem.FaultOf(err).Permanent, script)
			assert.NotContains(t, err.Error(), "secret-id")
			assert.Empty(t, found.Resources, "a part is never passed off as the whole")
		}
	}
	assert.False(t, strayed.Load())
}

func TestThrottlingGivesATime(t *testing.T) {
	date := func(offset time.Duration) string { return time.Now().Add(offset).UTC().Format(http.TimeFormat) }
	for answer, wait := range map[string]time.Duration{
		"429|Retry-After: 600": 10 * time.Minute, "503|Retry-After: " + date(time.Hour): time.Hour,
		"429": time.Minute, "429|Retry-After: soon": time.Minute, "429|Retry-After: " + date(-time.Hour): time.Minute,
	} {
		_, err := scripted(t, answer).Read(t.Context(), "Patient", "1")
		throttled, _ := errors.AsType[fhirclient.Throttled](err)
		assert.WithinDuration(t, time.Now().Add(wait), throttled.Until, 25*time.Second, answer)
	}
}

func TestEachKindOfAuthentication(t *testing.T) {
	rsaKey, rsaErr := rsa.GenerateKey(rand.Reader, 2048)
	curvedKey, curvedErr := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	require.NoError(t, errors.Join(rsaErr, curvedErr))
	for _, key := range []crypto.Signer{nil, rsaKey, curvedKey} {
		var issued atomic.Int64
		var accepted, assertions sync.Map
		client := serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, known := accepted.Load(r.Header.Get("Authorization"))
			switch user, password, _ := r.BasicAuth(); {
			case strings.HasSuffix(r.URL.Path, "smart-configuration"):
				fmt.Fprintf(w, `{"token_endpoint": "http://%s/token"}`, r.Host)
			case r.URL.Path == "/token" && key == nil && password != "right":
				http.Error(w, `{"error": "invalid_client"}`, http.StatusBadRequest)
			case r.URL.Path == "/token":
				if key != nil {
					_, reused := assertions.LoadOrStore(checkAssertion(t, r, key), true)
					assert.False(t, reused)
				}
				token := fmt.Sprint("token", issued.Add(1))
				accepted.Store("Bearer "+token, true)
				fmt.Fprintf(w, `{"access_token": %q, "expires_in": 300}`, token)
			case known, user+password == "vigilright":
				fmt.Fprint(w, one)
			default:
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		client.Credentials = fhirclient.Credentials{Scheme: fhirclient.OAuth, ClientID: "vigil", Secret: "right", Scope: "system/*.rs", KeyID: "k1"}
		if key != nil {
			encoded, err := x509.MarshalPKCS8PrivateKey(key)
			require.NoError(t, err)
			client.Scheme = fhirclient.SignedJWT
			client.Secret = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
		}
		require.NoError(t, client.Validate())
		read := func() error {
			_, err := client.Read(t.Context(), "Observation", "1")
			return err
		}
		for round := range int64(2) {
			var readers sync.WaitGroup
			for range 4 {
				readers.Go(func() { assert.NoError(t, read()) })
			}
			readers.Wait()
			assert.Equal(t, round+1, issued.Load(), "one refresh serves every reader")
			accepted.Clear()
		}
		if key == nil {
			client.Secret = "wrong"
			assert.Equal(t, fhirclient.CauseCredentials, problem.FaultOf(read()).Code)
			client.Scheme = fhirclient.Basic
			client.Secret = "right"
			assert.NoError(t, read())
		}
	}
}

func checkAssertion(t *testing.T, r *http.Request, key crypto.Signer) (id string) {
	assert.Equal(t, "client_credentials system/*.rs urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
		r.FormValue("grant_type")+" "+r.FormValue("scope")+" "+r.FormValue("client_assertion_type"))
	var claims jwt.Claims
	token, err := jwt.ParseSigned(r.FormValue("client_assertion"), []jose.SignatureAlgorithm{jose.RS384, jose.ES384})
	if assert.NoError(t, err) && assert.NoError(t, token.Claims(key.Public(), &claims)) {
		assert.Equal(t, "k1", token.Headers[0].KeyID)
		assert.NoError(t, claims.Validate(jwt.Expected{Issuer: "vigil", Subject: "vigil", AnyAudience: jwt.Audience{"http://" + r.Host + "/token"}}))
		assert.Less(t, time.Until(claims.Expiry.Time()), 5*time.Minute)
	}
	return claims.ID
}
