package s3_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// cloud is an object store, and every service that hands out its keys, on loopback.
type cloud struct {
	url string
	// asked counts the requests for keys.
	asked atomic.Int32
	// last is the latest request to the object store.
	last atomic.Pointer[http.Request]
	// lifetime is that of the keys.
	lifetime time.Duration
	// silent is whether requests for keys go unanswered.
	silent atomic.Bool
}

// newCloud leaves the process no AWS setting but those that lead to it.
func newCloud(t *testing.T) *cloud {
	c := &cloud{lifetime: time.Hour}
	expiry := func() string { return time.Now().Add(c.lifetime).UTC().Format(time.RFC3339) }
	keys := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": "secret", "Token": "session", "Expiration": %q}`, name, expiry())
		}
	}
	issuers := http.NewServeMux()
	issuers.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "token") })
	issuers.HandleFunc("GET /latest/meta-data/iam/security-credentials/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "vigil") })
	issuers.Handle("GET /latest/meta-data/iam/security-credentials/vigil", keys("instance"))
	issuers.Handle("GET /container", keys("container"))
	issuers.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("WebIdentityToken") != "a token" {
			http.Error(w, `<ErrorResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><Error><Message>Not trusted</Message></Error></ErrorResponse>`, http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult><Credentials>
			<AccessKeyId>web</AccessKeyId><SecretAccessKey>secret</SecretAccessKey><SessionToken>session</SessionToken><Expiration>%s</Expiration>
			</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, expiry())
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Has("location"):
			fmt.Fprint(w, "<LocationConstraint>located</LocationConstraint>")
		case strings.HasPrefix(r.URL.Path, "/bucket"):
			c.last.Store(r)
		case c.silent.Load():
			<-r.Context().Done()
		default:
			c.asked.Add(1)
			issuers.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)
	c.url = server.URL
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", c.url+"/")
	t.Setenv("AWS_ENDPOINT_URL_STS", c.url)
	return c
}

func (c *cloud) open(t *testing.T, keys string) *s3.Bucket {
	bucket, err := s3.Open(strings.Replace(c.url, "://", "://"+keys, 1), "bucket")
	require.NoError(t, err)
	return bucket
}

func (c *cloud) assertSigned(t *testing.T, key, region, session string) {
	t.Helper()
	header := c.last.Load().Header
	assert.Regexp(t, `Credential=`+key+`/\d+/`+region+`/`, header.Get("Authorization"))
	assert.Equal(t, session, header.Get("X-Amz-Security-Token"))
}

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestWithNoKeysInTheURLTheyAreFoundAsAWSsToolsFindThem(t *testing.T) {
	ways := map[string]func(*testing.T, *cloud){
		"environment": func(t *testing.T, _ *cloud) {
			t.Setenv("AWS_ACCESS_KEY_ID", "environment")
			t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
			t.Setenv("AWS_SESSION_TOKEN", "session")
		},
		"file": func(t *testing.T, _ *cloud) {
			t.Setenv("AWS_PROFILE", "ward")
			t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file(t, "[ward]\naws_access_key_id = file\naws_secret_access_key = secret\naws_session_token = session\n"))
		},
		"web": func(t *testing.T, _ *cloud) {
			t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::000000000000:role/vigil")
			t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", file(t, "a token"))
		},
		"container": func(t *testing.T, c *cloud) { t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", c.url+"/container") },
		"instance":  func(*testing.T, *cloud) {},
	}
	for name, arrange := range ways {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t)
			t.Setenv("AWS_REGION", "eu-west-2")
			arrange(t, c)
			bucket := c.open(t, "")
			require.NoError(t, bucket.Ping(t.Context()))
			c.assertSigned(t, name, "eu-west-2", "session")
			asked := c.asked.Load()
			require.NoError(t, bucket.Ping(t.Context()))
			assert.Equal(t, asked, c.asked.Load(), "keys are kept until they expire")
		})
	}
}

func TestARolesKeysAreRenewed(t *testing.T) {
	c := newCloud(t)
	c.lifetime = -time.Hour
	bucket := c.open(t, "")
	require.NoError(t, bucket.Ping(t.Context()))
	asked := c.asked.Load()
	require.NoError(t, bucket.Ping(t.Context()))
	assert.Greater(t, c.asked.Load(), asked)
}

func TestKeysInTheURLAreTheOnlyOnesTried(t *testing.T) {
	c := newCloud(t)
	t.Setenv("AWS_REGION", "eu-west-2")
	for _, secret := range []string{"plain", "wJal/K7+bPx", "12/34", "12#34", "12?34", "a@b", "100%"} {
		require.NoError(t, c.open(t, "own:"+secret+"@").Ping(t.Context()), secret)
		c.assertSigned(t, "own", "located", "")
	}
	for _, keys := range []string{"own@", "own:@", ":secret@", "@"} {
		_, err := s3.Open(strings.Replace(c.url, "://", "://"+keys, 1), "bucket")
		assert.ErrorContains(t, err, "ACCESS_KEY:SECRET_KEY", keys)
	}
	assert.Zero(t, c.asked.Load())
}

func TestFindingNoKeysIsAnErrorThatSaysWhy(t *testing.T) {
	c := newCloud(t)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	require.ErrorContains(t, c.open(t, "").Ping(t.Context()), "AWS_EC2_METADATA_DISABLED")
	assert.Zero(t, c.asked.Load())

	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", file(t, "another token"))
	require.ErrorContains(t, c.open(t, "").Ping(t.Context()), "Not trusted")
	assert.Nil(t, c.last.Load(), "nothing is sent unsigned")
}

func TestASilentIssuerOfKeysHoldsNoCallPastItsDeadline(t *testing.T) {
	c := newCloud(t)
	c.silent.Store(true)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", c.url+"/container")
	bucket := c.open(t, "")
	// The first call leaves its request for keys under way, and the others meet that.
	for range 3 {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		require.ErrorIs(t, bucket.Ping(ctx), context.DeadlineExceeded)
		cancel()
	}
	c.silent.Store(false)
	assert.Zero(t, c.asked.Load())
	testenv.Eventually(t, func() error { return bucket.Ping(t.Context()) })
}

func TestEveryCallEndsWhileTheServerIsSilentAndWorksAfterwards(t *testing.T) {
	t.Parallel()
	link := testenv.NewLink(t, testenv.S3(t))
	bucket, err := s3.Open(link.Address, testenv.UniqueName())
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Timeout/2)
	defer cancel()
	put := func() error { return bucket.Put(ctx, "key", "text/plain", []byte("content")) }
	require.NoError(t, put())
	// This leaves more idle connections than the calls below use up.
	link.Freeze()
	var calls sync.WaitGroup
	for range 16 {
		calls.Go(func() { assert.NoError(t, put()) })
	}
	time.AfterFunc(200*time.Millisecond, link.Restore)
	calls.Wait()

	link.Drop()
	get := func() error {
		_, err := bucket.Get(ctx, "key")
		return err
	}
	list := func() error {
		_, err := bucket.List(ctx, "", "", 10)
		return err
	}
	for _, call := range []func() error{put, get, list, func() error { return bucket.Ping(ctx) }, func() error { return bucket.Delete(ctx, "other") }} {
		calls.Go(func() { assert.Error(t, call()) })
	}
	calls.Wait()
	require.NoError(t, ctx.Err(), "the calls have deadlines of their own")
	link.Restore()
	require.NoError(t, get())
}
