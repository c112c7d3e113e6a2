package scenarios_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

const nursesAddress = "nurse@example.org"

var backstopCount = regexp.MustCompile(`(?m)^vigil_backstop_pages_total \d+$`)

// gateway is a webhook that counts the posts of each page.
type gateway struct {
	url   string
	mu    sync.Mutex
	posts map[uuid.UUID]int
}

// newGateway answers with the status that answer gives, once it does.
func newGateway(t *testing.T, answer func(r *http.Request, page pager.Page, post int) int) *gateway {
	g := &gateway{posts: map[uuid.UUID]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var page pager.Page
		if json.Unmarshal(body, &page) != nil {
			return // its sender was killed
		}
		g.mu.Lock()
		g.posts[page.ID]++
		post := g.posts[page.ID]
		g.mu.Unlock()
		w.WriteHeader(answer(r, page, post))
	}))
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

func (g *gateway) postsOf(id uuid.UUID) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.posts[id]
}

func withChannels(webhook *gateway, mail *testenv.MailServer) wardtest.Option {
	return wardtest.With(wardtest.Settings{"PAGE_WEBHOOK": webhook.url, "PAGE_SMTP": "smtp+plain://" + mail.Address, "PAGE_FROM": "vigil@example.org"})
}

func giveNurseAnAddress(ward *wardtest.Ward, onWard string) {
	wardtest.Call[rota.Shift](ward, auth.Nurse, "POST /rota/shifts", rota.Shift{
		Post:   rota.Post{Role: "nurse in charge", Ward: onWard},
		Person: rota.Contact{Name: "Synthetic Colleague", Email: nursesAddress}, Start: "08:00", End: "08:00",
	})
}

// awaitFirstPage waits until a bed's first page has a status, and that many attempts at it have ended.
func awaitFirstPage(ward *wardtest.Ward, bed *wardtest.Bed, status escalation.PageStatus, attempts int) (id uuid.UUID) {
	ward.T.Helper()
	testenv.Eventually(ward.T, func() error {
		pages := pagesOf(ward, bed)
		if len(pages) == 0 {
			return fmt.Errorf("%s has no page", bed.Name)
		}
		id = pages[0].ID
		return testenv.Unless(pages[0].Status == status && len(pages[0].Deliveries) >= attempts, "the page about %s is %+v", bed.Name, pages[0])
	})
	return id
}

func TestSlowIsNotUndelivered(t *testing.T) {
	t.Parallel()
	const slow = 6 * time.Second
	mended := make(chan struct{})
	webhook := newGateway(t, func(r *http.Request, page pager.Page, _ int) int {
		switch {
		case page.Step > 1:
		case page.Ward == "REFUSES":
			return http.StatusServiceUnavailable
		case page.Ward == "HANGS":
			select {
			case <-mended:
			case <-r.Context().Done():
			}
		default:
			time.Sleep(slow)
		}
		return http.StatusOK
	})
	mail := testenv.NewSlowMailServer(t, slow)
	ward := wardtest.Start(t, withChannels(webhook, mail), wardtest.Policy(patientSteps+"  give_up_after: 6s\n  backstop_after: 5s\n  storm_hold: 0s\nwards: {4B: {}}"))
	ward.TolerateError("a page could not be delivered")
	second := ward.Serve(wardtest.Settings{"ROLES": "pager"})
	giveNurseAnAddress(ward, "4B")
	// The first page waits for the groups to form, so the backstop may send it.
	first := ward.Admit("REFUSES-0")
	first.Record(wardtest.Pulse(140))
	awaitFirstPage(ward, first, escalation.Pending, 1)
	byBackstop := func() []string {
		return []string{
			backstopCount.FindString(wardtest.Fetch(t, "GET", ward.Vigil.Metrics, "").Body),
			backstopCount.FindString(wardtest.Fetch(t, "GET", second.Metrics, "").Body),
		}
	}
	before := byBackstop()
	require.NotContains(t, before, "")

	slowBeds := []*wardtest.Bed{ward.Admit("4B-1"), ward.Admit("4B-2"), ward.Admit("4B-3"), ward.Admit("4B-4"), ward.Admit("4B-5")}
	refused := ward.Admit("REFUSES-1")
	hung := ward.Admit("HANGS-1")
	for _, bed := range append(slowBeds, refused, hung) {
		bed.Record(wardtest.Pulse(140))
	}
	for _, bed := range slowBeds {
		id := awaitFirstPage(ward, bed, escalation.Delivered, 2)
		assert.Equal(t, 1, webhook.postsOf(id))
		require.Len(t, pagesOf(ward, bed), 1, "nobody further up is paged")
	}
	assert.Len(t, mail.To(nursesAddress), len(slowBeds))
	assert.Zero(t, ward.Count("SELECT count(*) FROM page_deliveries WHERE channel = 'email' AND error <> ''"))
	assert.Zero(t, ward.Count("SELECT count(*) FROM page_deliveries d JOIN pages p ON p.id = d.page_id WHERE d.at > p.attempted_at + interval '17 s'"),
		"no message waits for another")

	for _, bed := range []*wardtest.Bed{refused, hung} {
		awaitFirstPage(ward, bed, escalation.Failed, 0)
		testenv.Eventually(t, func() error {
			pages := pagesOf(ward, bed)
			return testenv.Unless(len(pages) == 2 && pages[1].Status == escalation.Delivered, "the registrar has no page about %s", bed.Name)
		})
	}
	close(mended)
	assert.Equal(t, 1, webhook.postsOf(awaitFirstPage(ward, hung, escalation.Delivered, 1)), "an answer that comes late still counts")
	assert.Equal(t, before, byBackstop())
}

func TestAPageIsTakenOverOnlyFromAPagerThatHasStopped(t *testing.T) {
	t.Parallel()
	webhook := newGateway(t, func(r *http.Request, _ pager.Page, post int) int {
		if post < 3 {
			<-r.Context().Done()
		}
		return http.StatusOK
	})
	mail := testenv.NewMailServer(t)
	ward := wardtest.Start(t, withChannels(webhook, mail), wardtest.Policy(patientSteps+"  backstop_after: 1h\nwards: {4B: {}}"),
		wardtest.With(wardtest.Settings{"ROLES": "api,relay,consumers,worker"}))
	giveNurseAnAddress(ward, "4B")
	pagerAlone := wardtest.Settings{"ROLES": "pager"}
	frozen := ward.Serve(pagerAlone)
	t.Cleanup(frozen.Kill)
	bed := ward.Admit("4B-12")
	bed.Record(wardtest.Pulse(140))
	id := awaitFirstPage(ward, bed, escalation.Delivered, 1)
	require.Len(t, pagesOf(ward, bed)[0].Deliveries, 1, "the e-mail counts without waiting for the webhook")
	awaitPosts := func(posts int) {
		testenv.Eventually(t, func() error { return testenv.Unless(webhook.postsOf(id) == posts, "%d posts", webhook.postsOf(id)) })
	}
	awaitPosts(1)

	require.NoError(t, syscall.Kill(frozen.PID(), syscall.SIGSTOP))
	killed := ward.Serve(pagerAlone)
	awaitPosts(2)
	killed.Kill()
	ward.Serve(pagerAlone)
	awaitPosts(3)
	awaitFirstPage(ward, bed, escalation.Delivered, 2)
	assert.Len(t, mail.To(nursesAddress), 1)
}
