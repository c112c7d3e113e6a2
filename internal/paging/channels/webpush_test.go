package channels_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people/devices"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/pushtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// shownPush is what the service worker reads.
type shownPush struct {
	Callback, Token string
	Pages           []struct{ ID, Title, Body, Link string }
}

// report is a receipt or, with an answer, that of the first page.
func (p shownPush) report(answer string) *http.Request {
	report := map[string]string{"token": p.Token}
	if answer != "" {
		report["page"], report["answer"] = p.Pages[0].ID, answer
	}
	body, _ := json.Marshal(report) // it is only text
	return httptest.NewRequest(http.MethodPost, p.Callback, bytes.NewReader(body))
}

// pushes is a person with a push service.
type pushes struct {
	*channeltest.Rig
	t       *testing.T
	service *channeltest.Service
	server  *pushtest.Service
	by      auth.Principal
}

func startPushes(t *testing.T, s *channeltest.Service) pushes {
	return pushes{Rig: s.Rig, t: t, service: s, server: pushtest.Start(t), by: signUp(t, s.Rig, "")}
}

func (p pushes) url() string { return "webpush://?trust=" + p.server.Host }

// addDevice has the service answer with a status, or by its mood if that is 0.
func (p pushes) addDevice(status int) (id uuid.UUID) {
	key, err := devices.ReadKey(p.t.Context(), p.DB)
	require.NoError(p.t, err)
	subscription := p.server.Subscribe(key.PublicKey, func(w http.ResponseWriter, r *http.Request, content []byte) {
		switch mood := p.service.Mood(r.Context()); {
		case status != 0:
			w.WriteHeader(status)
		case mood == channeltest.Refuses:
			w.WriteHeader(http.StatusForbidden)
		case mood == channeltest.Throttles:
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			var shown shownPush
			assert.NoError(p.t, json.Unmarshal(content, &shown))
			p.service.Got(channeltest.Received{Text: string(content), Data: shown})
			w.WriteHeader(http.StatusCreated)
		}
	})
	p.Do(func(ctx context.Context, tx *postgres.Tx) error {
		device, err := devices.Add(ctx, tx, p.by, p.Person.ID, "Phone", subscription, devices.Services{p.server.Host})
		id = device.ID
		return err
	})
	return id
}

func (p pushes) deviceCount() int {
	return p.Count("SELECT count(*) FROM devices WHERE person_id = $1", p.Person.ID)
}

func TestPush(t *testing.T) {
	t.Parallel()
	channeltest.Run(t, channeltest.Case{
		Start: func(t *testing.T, s *channeltest.Service) string {
			p := startPushes(t, s)
			p.addDevice(0)
			return p.url()
		},
		Receipt: func(_ *channeltest.Service, got channeltest.Received, _ bool) *http.Request {
			return got.Data.(shownPush).report("")
		},
		ReportsNoFailure: true,
		Answer: func(_ *channeltest.Service, got channeltest.Received) *http.Request {
			return got.Data.(shownPush).report("acknowledge")
		},
		Forge: func(request *http.Request) {
			body, _ := io.ReadAll(request.Body) // it is in memory
			request.Body = io.NopCloser(strings.NewReader(strings.Replace(string(body), `"token":"`, `"token":"AAAA`, 1)))
		},
	})
}

func TestPushingToDevices(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	run := func(name string, test func(*testing.T, pushes)) {
		t.Run(name, func(t *testing.T) {
			p := startPushes(t, channeltest.NewService(t, channeltest.NewRig(t, database, "paging: {give_up_after: 5m}"), channeltest.Accepts))
			p.Open(p.url())
			test(t, p)
		})
	}
	send := func(p pushes) error {
		_, err := p.Pager.Outlets[len(p.Pager.Outlets)-1].Send(p.t.Context(), longMessage(p.Rig, 1, "a"))
		return err
	}
	run("404 and 410 remove a device, and nothing else does", func(t *testing.T, p pushes) {
		assert.True(t, pager.IsRefused(send(p)), "with no device")
		p.addDevice(http.StatusNotFound)
		p.addDevice(http.StatusGone)
		assert.True(t, pager.IsRefused(send(p)))
		assert.Zero(t, p.deviceCount())

		p.addDevice(http.StatusForbidden)
		p.addDevice(http.StatusServiceUnavailable)
		failure := send(p)
		require.ErrorContains(t, failure, "503")
		assert.False(t, pager.IsRefused(failure), "while one device may yet take it")
		p.addDevice(0)
		assert.NoError(t, send(p))
		assert.Equal(t, 3, p.deviceCount())
	})
	run("a service that is no longer trusted is sent nothing", func(t *testing.T, p pushes) {
		p.addDevice(0)
		p.Open("webpush://")
		assert.ErrorContains(t, send(p), "not one that Vigil is set to trust")
		assert.Empty(t, p.service.Received())
	})
	run("a device answers only its own pages, while it is the person's", func(t *testing.T, p pushes) {
		device := p.addDevice(0)
		first := p.Page("is grey")
		shown := p.service.Await(1).Data.(shownPush)
		require.Equal(t, http.StatusOK, p.Callback(shown.report("")).Code)
		second := p.Page("is confused")
		swapped := p.service.Await(2).Data.(shownPush)
		swapped.Token = shown.Token
		assert.Equal(t, http.StatusForbidden, p.Callback(swapped.report("acknowledge")).Code)
		assert.Contains(t, p.Callback(shown.report("decline")).Body.String(), "Declined")

		p.Do(func(ctx context.Context, tx *postgres.Tx) error {
			_, err := devices.HandOver(ctx, tx, device, "")
			return err
		})
		for _, answer := range []string{"", "acknowledge"} {
			assert.Equal(t, http.StatusForbidden, p.Callback(p.service.Await(2).Data.(shownPush).report(answer)).Code)
		}
		page, _ := p.Read(second)
		assert.Equal(t, escalation.Pending, page.Status)
		assert.True(t, p.AwaitsAnswer(first))
		assert.True(t, p.AwaitsAnswer(second))
	})
	run("a bundle of long pages fits", func(t *testing.T, p pushes) {
		p.addDevice(0)
		outlet := p.Pager.Outlets[0]
		for i, filler := range []string{"word ", "🫀", "<"} {
			message := longMessage(p.Rig, outlet.MostPages, filler)
			_, err := outlet.Send(t.Context(), message)
			require.NoError(t, err)
			shown := p.service.Await(i + 1).Data.(shownPush)
			require.Len(t, shown.Pages, outlet.MostPages)
			for j, page := range message.Pages {
				assert.Equal(t, page.Headline(), shown.Pages[j].Title)
				assert.Equal(t, page.Link, shown.Pages[j].Link)
			}
		}
	})
}
