package board_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/browsertest"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

func (s *site) openInBrowser(browser *browsertest.Browser) {
	go s.board.Run(s.t.Context())
	browser.Go(s.url + "/sign-in")
	browser.Press("Nurse")
	browser.Sees("h1", "All wards")
	browser.Until(`window.sameLoad = true`)
}

// showsInOrder waits for the browser to have the rows of a page that is loaded now.
func (s *site) showsInOrder(browser *browsertest.Browser, as session) {
	var stays []string
	for _, row := range s.rowsAt(as, "/") {
		stays = append(stays, stayOf(row))
	}
	order, err := json.Marshal(stays)
	require.NoError(s.t, err)
	browser.Until(fmt.Sprintf(`window.sameLoad && [...document.querySelectorAll("[data-stay]")].map(row => row.dataset.stay).join() === %s.join()`, order))
}

func TestUpdatesLeaveTheViewerWhereTheyAre(t *testing.T) {
	t.Parallel()
	browser := browsertest.Open(t)
	s := openSite(t)
	stays := s.admitWell(30)
	nurse := s.signIn("nurse", auth.Nurse)
	raise(t, s.Hospital, uuid.New(), triage.ForWard, "4B", clinical.Finding{Rule: clinical.RuleWardFeedSilent, Severity: clinical.Urgent, Summary: "Silent"})
	s.openInBrowser(browser)

	link := fmt.Sprintf(`document.querySelector("[data-stay='%s'] .name a")`, stays[25].ID)
	steady := fmt.Sprintf(`document.querySelector("[data-stay='%s']")`, stays[8].ID)
	browser.Until(fmt.Sprintf(`(%s.focus(), window.steady = %s, steady.scrollIntoView(), window.was = steady.getBoundingClientRect().top, scrollY > 500)`, link, steady))
	stays[25].Record("1m " + collapsed)
	s.showsInOrder(browser, nurse)
	browser.Until(`document.activeElement === ` + link)
	browser.Until(`Math.abs(steady.getBoundingClientRect().top - was) < 2 && steady.isConnected`)

	browser.Press("Resolve")
	browser.Type("half typed")
	random := rand.New(rand.NewPCG(1, 2))
	for minute := 2; minute < 6; minute++ {
		random.Shuffle(len(stays), func(i, j int) { stays[i], stays[j] = stays[j], stays[i] })
		for _, stay := range stays[:8] {
			stay.Record(fmt.Sprintf("%dm %s heart_rate=%d", minute, charttest.Well, 60+random.IntN(70)))
		}
		s.discharge(stays[0])
		stays[0] = s.Admit("7A")
		s.showsInOrder(browser, nurse)
	}
	browser.Until(`document.activeElement.value === "half typed" && document.querySelector("dialog[open]")`)
}

func TestAScreenSaysWhenItIsNotKeptUpToDate(t *testing.T) {
	t.Parallel()
	browser := browsertest.Open(t)
	s := openSite(t)
	stays := s.admitWell(2)
	s.openInBrowser(browser)

	s.link.Cut()
	stays[1].Record("1m " + collapsed)
	browser.Sees("#connection:not([hidden])", "Connection lost")
	s.link.Restore()
	browser.Until(`document.getElementById("connection").hidden && window.sameLoad && document.querySelector("tr.high:first-child")`)

	s.exec("DELETE FROM sessions")
	browser.Until(`location.pathname === "/sign-in"`)
}

// trickle passes on about a beat a second, which is less than is sent.
type trickle struct{ io.ReadCloser }

func (t trickle) Read(into []byte) (int, error) {
	time.Sleep(time.Second / 4)
	return t.ReadCloser.Read(into[:8])
}

func TestAScreenThatIsFallingBehindSaysSo(t *testing.T) {
	t.Parallel()
	browser := browsertest.Open(t)
	s := openSite(t)
	server, err := url.Parse(s.url)
	require.NoError(t, err)
	slowLink := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(server)
			r.Out.Header.Del("Accept-Encoding")
		},
		ModifyResponse: func(response *http.Response) error {
			if response.Request.URL.Path == "/live" {
				response.Body = trickle{response.Body}
			}
			return nil
		},
	})
	t.Cleanup(slowLink.Close)
	t.Cleanup(slowLink.CloseClientConnections)
	s.url = slowLink.URL
	s.openInBrowser(browser)
	browser.Sees("#connection:not([hidden])", "Connection lost")
}
