package me_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people/devices"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/pushtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/me"
	"github.com/vigil-health/vigil/internal/web/signin"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type site struct {
	*channeltest.Rig
	t        *testing.T
	router   *web.Router
	sessions signin.Sessions
	push     *pushtest.Service
}

func openSite(t *testing.T) site {
	database := testenv.Database(t)
	s := site{
		Rig: channeltest.NewRig(t, database, "{}"), t: t, router: web.NewRouter(database, "test"),
		sessions: signin.Sessions{DB: database, Idle: time.Hour}, push: pushtest.Start(t),
	}
	s.router.Session = s.sessions.Principal
	s.Open("webpush://?trust=" + s.push.Host)
	me.Service{DB: database, Pager: s.Pager}.Register(s.router)
	return s
}

// browser keeps its cookies.
type browser struct {
	site
	cookies map[string]string
}

func (s site) browser(name string) browser {
	b := browser{s, map[string]string{}}
	b.signIn(name)
	return b
}

func (b browser) visit(route, body string, serve http.HandlerFunc) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequestWithContext(b.t.Context(), method, web.Prefix+path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	for name, value := range b.cookies {
		request.Header.Add("Cookie", name+"="+value)
	}
	answer := httptest.NewRecorder()
	serve(answer, request)
	for _, cookie := range answer.Result().Cookies() {
		b.cookies[cookie.Name] = cookie.Value
	}
	return answer
}

func (b browser) call(route, body string) *httptest.ResponseRecorder {
	return b.visit(route, body, b.router.ServeHTTP)
}

func (b browser) signIn(name string) *httptest.ResponseRecorder {
	return b.signInAs(name, auth.Nurse)
}

func (b browser) signInAs(name string, role auth.Role) *httptest.ResponseRecorder {
	person := auth.Principal{Name: name, Role: role, Identity: auth.IdentityAtProvider("https://id.example.org", name)}
	return b.visit("POST /", "", func(w http.ResponseWriter, r *http.Request) {
		require.NoError(b.t, b.sessions.Start(w, r, person, signin.Origin{}))
	})
}

func (b browser) read() (own me.Me) {
	answer := b.call("GET /me", "")
	require.Equal(b.t, http.StatusOK, answer.Code, answer.Body.String())
	require.NoError(b.t, json.Unmarshal(answer.Body.Bytes(), &own))
	return own
}

func (b browser) subscription() devices.Subscription { return b.push.Subscribe(b.read().PushKey, nil) }

func (b browser) add(device devices.Subscription) *httptest.ResponseRecorder {
	return b.call("POST /me/devices", fmt.Sprintf(`{"endpoint": %q, "expirationTime": null, "keys": {"p256dh": %q, "auth": %q}}`, device.Endpoint, device.P256dh, device.Auth))
}

func (b browser) mustAdd(device devices.Subscription) {
	answer := b.add(device)
	require.Equal(b.t, http.StatusCreated, answer.Code, answer.Body.String())
}

func TestAPersonSetsTheirNumberAndChannels(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	s.Open("twilio-sms://AC0123456789abcdef0123456789abcdef:token@+447400000001?api=http://" + s.push.Host)
	ana, ben := s.browser("ana"), s.browser("ben")
	put := func(phone, channels string, version int) *httptest.ResponseRecorder {
		return ana.call("PUT /me", fmt.Sprintf(`{"phone": %q, "channels": %s, "version": %d}`, phone, channels, version))
	}
	version := ana.read().Version
	assert.Contains(t, put("07400 12345", `[]`, version).Body.String(), "cannot be dialled")
	assert.Contains(t, put("", `["fax"]`, version).Body.String(), "the channels are [push sms]")
	assert.Equal(t, http.StatusOK, put(" 07400 123456 ", `["sms", "push"]`, version).Code)
	assert.Equal(t, http.StatusConflict, put("4410", `[]`, version).Code)

	own := ana.read()
	assert.EqualValues(t, "+447400123456", own.Dialled)
	assert.Equal(t, []string{"sms", "push"}, own.Channels)
	assert.Empty(t, ben.read().Phone)
	assert.Equal(t, http.StatusOK, put("bleep 4410", `[]`, own.Version).Code)
	assert.Empty(t, ana.read().Dialled)
}

func TestDevices(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	t.Run("the key is made once", func(t *testing.T) {
		keys := make([]devices.Key, 4)
		var reading sync.WaitGroup
		for i := range keys {
			reading.Go(func() { keys[i], _ = devices.ReadKey(t.Context(), s.DB) })
		}
		reading.Wait()
		for _, key := range keys {
			assert.Equal(t, s.browser("ana").read().PushKey, key.PublicKey)
			assert.NotEmpty(t, key.PrivateKey)
		}
	})
	t.Run("a subscription is checked", func(t *testing.T) {
		phone := s.browser("ben")
		good := phone.subscription()
		for cause, bad := range map[string]devices.Subscription{
			"set to trust": {Endpoint: pushtest.Start(t).Subscribe("", nil).Endpoint, P256dh: good.P256dh, Auth: good.Auth},
			"P-256":        {Endpoint: good.Endpoint, P256dh: good.P256dh[:40], Auth: good.Auth},
			"16 bytes":     {Endpoint: good.Endpoint, P256dh: good.P256dh, Auth: "short"},
		} {
			assert.Contains(t, phone.add(bad).Body.String(), cause)
		}
		phone.mustAdd(good)
		phone.mustAdd(good)
		assert.NotContains(t, phone.call("GET /me", "").Body.String(), good.Endpoint)
		phone.mustAdd(phone.subscription())
		assert.Len(t, phone.read().Devices, 1, "a browser is one device, however often it subscribes")
		for range devices.Most - 1 {
			another := browser{s, map[string]string{"vigil_session": phone.cookies["vigil_session"]}}
			another.mustAdd(phone.subscription())
		}
		assert.Equal(t, http.StatusConflict, s.browser("ben").add(phone.subscription()).Code)
	})
	t.Run("a shared phone has one person's pages at a time", func(t *testing.T) {
		phone, desk := s.browser("cal"), s.browser("cal")
		phone.mustAdd(phone.subscription())
		assert.Empty(t, phone.signIn("cal").Header().Get("Clear-Site-Data"))
		require.Len(t, desk.read().Devices, 1, "after its own person signs in again")
		assert.NotEmpty(t, phone.signIn("dee").Header().Get("Clear-Site-Data"))
		assert.Empty(t, desk.read().Devices)

		shared := phone.subscription()
		phone.mustAdd(shared)
		desk.mustAdd(shared)
		assert.Empty(t, phone.read().Devices)
		assert.Equal(t, http.StatusNotFound, phone.call("DELETE /me/devices/"+desk.read().Devices[0].ID.String(), "").Code)
		assert.Equal(t, http.StatusNoContent, desk.call("DELETE /me/devices/"+desk.read().Devices[0].ID.String(), "").Code)
		assert.Empty(t, desk.read().Devices)
	})
	for name, leave := range map[string]func(w http.ResponseWriter, r *http.Request, name string) error{
		"signing out": func(w http.ResponseWriter, r *http.Request, _ string) error {
			_, err := s.sessions.End(w, r)
			return err
		},
		"a wall": func(w http.ResponseWriter, r *http.Request, name string) error {
			return s.sessions.StartWall(w, r, auth.Principal{Name: name})
		},
		"revoking": func(_ http.ResponseWriter, r *http.Request, name string) error {
			return signin.RevokeUser(r.Context(), s.DB, auth.Vigil, name)
		},
	} {
		t.Run(name+" removes the device", func(t *testing.T) {
			phone := s.browser(name)
			phone.mustAdd(phone.subscription())
			phone.visit("POST /", "", func(w http.ResponseWriter, r *http.Request) { require.NoError(t, leave(w, r, name)) })
			assert.Empty(t, s.browser(name).read().Devices)
			assert.Equal(t, 1, s.Count("SELECT count(*) FROM audit_entries WHERE action = 'device.remove' AND detail LIKE 'Phone of ' || $1 || ':%'", name))
		})
	}
}

// counter is a channel that delivers at once.
type counter struct{ sent atomic.Int32 }

func (*counter) Reaches(rota.Contact) bool { return true }

func (c *counter) Send(context.Context, pager.Message) (pager.Sent, error) {
	c.sent.Add(1)
	return pager.Sent{}, nil
}

func TestTestPagesAreLimitedAndAudited(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	bleep := &counter{}
	s.Pager.Outlets = append(s.Pager.Outlets, pager.Outlet{Channel: bleep, Name: "bleep"})
	ana := s.browser("ana")
	var asking sync.WaitGroup
	for range 6 {
		asking.Go(func() { ana.call("POST /me/test-page", "") })
	}
	asking.Wait()
	assert.EqualValues(t, 3, bleep.sent.Load())
	assert.Equal(t, 3, s.Count("SELECT count(*) FROM audit_entries WHERE action = 'page.test' AND actor = 'ana'"))
	refused := ana.call("POST /me/test-page", "")
	assert.Equal(t, http.StatusTooManyRequests, refused.Code)
	assert.NotEmpty(t, refused.Header().Get("Retry-After"))
	assert.Equal(t, http.StatusOK, s.browser("ben").call("POST /me/test-page", "").Code)

	results := ana.read().LastTest.Results
	require.Len(t, results, 2)
	assert.Contains(t, results[0].Error, "no device")
	assert.Equal(t, pager.MessageDelivered, results[1].State)

	for range 8 {
		_, err := s.DB.Exec(t.Context(), "UPDATE test_pages SET asked_at = asked_at - interval '6 minutes'")
		require.NoError(t, err)
		refused = ana.call("POST /me/test-page", "")
	}
	assert.Contains(t, refused.Body.String(), "10 test pages in a day")
	assert.EqualValues(t, 10+1, bleep.sent.Load())
}

func TestATestPageDisturbsNobodyElse(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	var posts atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
	t.Cleanup(service.Close)
	s.Open("teams+" + service.URL)
	s.Open("slack://token@C0123456789?api=" + service.URL)
	s.Open("pagerduty://" + channeltest.Secret + "@127.0.0.1?api=" + service.URL)
	ana := s.browser("ana")
	require.Equal(t, http.StatusOK, ana.call("POST /me/test-page", "").Code)
	assert.Equal(t, http.StatusForbidden, ana.call("POST /me/test-page?channel=pagerduty", "").Code)
	require.Zero(t, posts.Load())

	operator := browser{s, map[string]string{}}
	operator.signInAs("ola", auth.Operator)
	assert.Contains(t, operator.call("POST /me/test-page?channel=fax", "").Body.String(), "the channels are [push teams slack pagerduty]")
	assert.Contains(t, operator.call("POST /me/test-page?channel=pagerduty", "").Body.String(), `"state":"delivered"`)
	assert.EqualValues(t, 1, posts.Load())
}
