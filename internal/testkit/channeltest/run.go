package channeltest

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// Case is a stand-in, on loopback, for one channel's service.
type Case struct {
	// Start serves until the test ends, and gives the channel's URL.
	Start func(*testing.T, *Service) string
	// Receipt is the service's signed callback, if it sends receipts.
	Receipt func(s *Service, got Received, delivered bool) *http.Request
	// ReportsNoFailure is set if receipts tell only of deliveries.
	ReportsNoFailure bool
	// Listen gives what the person is told, if they have to ask for it.
	Listen func(Received) string
	// Answer is the service's signed callback for an acknowledgement. Without one, a page must show its link.
	Answer func(*Service, Received) *http.Request
	// Forge spoils a callback's signature.
	Forge func(*http.Request)
}

const concern = "is grey and clammy"

// spare is the channel to fail over to.
type spare struct{ sent atomic.Int32 }

func (*spare) Reaches(rota.Contact) bool { return true }

func (s *spare) Send(context.Context, pager.Message) (pager.Sent, error) {
	s.sent.Add(1)
	return pager.Sent{}, nil
}

// trial is one test of a Case, whose channel is chosen before the spare.
type trial struct {
	Case
	*Rig
	service *Service
	outlet  pager.Outlet
	spare   *spare
}

func (c Case) begin(t *testing.T, database *postgres.DB, mood Mood) trial {
	// These outlast the test, so whatever fails over does so for the reason tested.
	rig := NewRig(t, database, "paging: {name_patients: true, give_up_after: 5m, next_channel_after: 5m}")
	tr := trial{Case: c, Rig: rig, service: NewService(t, rig, mood), spare: &spare{}}
	tr.outlet = rig.Open(c.Start(t, tr.service))
	rig.Pager.Outlets = append(rig.Pager.Outlets, pager.Outlet{Channel: tr.spare, Name: "spare"})
	rig.Policy.Paging.Channels = escalation.Choice{string(tr.outlet.Name)}
	return tr
}

// Run tests that a channel pages, fails over, and takes only true answers.
func Run(t *testing.T, c Case) {
	database := testenv.Database(t)
	hasReceipts := c.Receipt != nil
	tests := []struct {
		name    string
		applies bool
		mood    Mood
		test    func(trial, *testing.T)
	}{
		{"pages", true, Accepts, trial.pages},
		{"fails over when refused", true, Refuses, trial.failsOver},
		{"fails over when throttled", true, Throttles, trial.failsOver},
		{"fails over when it hangs", true, Hangs, trial.failsOverWhenSlow},
		{"fails over when told of no delivery", hasReceipts && !c.ReportsNoFailure, Accepts, trial.failsOverWhenUndelivered},
		{"fails over when no receipt comes", hasReceipts, Accepts, trial.failsOverWithoutReceipt},
		{"takes only a true answer, once", c.Answer != nil, Accepts, trial.takesAnAnswer},
		{"sends a test page", true, Accepts, trial.sendsATestPage},
	}
	for _, test := range tests {
		if test.applies {
			t.Run(test.name, func(t *testing.T) { test.test(c.begin(t, database, test.mood), t) })
		}
	}
}

// delivered waits for the first message, and sends its receipt if the service would.
func (tr trial) delivered(t *testing.T) Received {
	got := tr.service.Await(1)
	if tr.Receipt != nil {
		tr.accept(t, tr.Receipt(tr.service, got, true))
	}
	if tr.Listen != nil {
		got.Text = tr.Listen(got)
	}
	return got
}

func (tr trial) accept(t *testing.T, callback *http.Request) {
	t.Helper()
	reply := tr.Callback(callback)
	require.Equal(t, 2, reply.Code/100, "%d %s", reply.Code, reply.Body)
}

func (tr trial) refuse(t *testing.T, callback *http.Request) {
	t.Helper()
	tr.Forge(callback)
	assert.Equal(t, 4, tr.Callback(callback).Code/100, "a forged callback")
}

func (tr trial) pages(t *testing.T) {
	id := tr.Concern(tr.Admit("12"), concern)
	done := tr.Send(id)
	if tr.Receipt != nil {
		tr.refuse(t, tr.Receipt(tr.service, tr.service.Await(1), true))
		page, _ := tr.Read(id)
		assert.Equal(t, escalation.Pending, page.Status, "until a true receipt comes")
	}
	got := tr.delivered(t)
	tr.Await(id, escalation.Delivered)
	<-done

	assert.Contains(t, strings.ToUpper(got.Text), "URGENT")
	assert.Contains(t, got.Text, "4B")
	assert.Equal(t, tr.outlet.Detail != pager.DetailPlace, strings.Contains(got.Text, concern), got.Text)
	assert.Equal(t, tr.outlet.Detail == pager.DetailFull, strings.Contains(got.Text, PatientName), got.Text)
	if tr.Answer == nil {
		assert.Contains(t, got.Text, pager.LinkPath+id.String()+"/")
	}
	assert.Len(t, tr.service.Received(), 1)
	assert.Len(t, tr.Attempts(id), 1)
	assert.Zero(t, tr.spare.sent.Load())
}

func (tr trial) failsOver(t *testing.T) {
	tr.awaitFailOver(t, tr.Page(concern))
}

func (tr trial) awaitFailOver(t *testing.T, id uuid.UUID) {
	assert.Empty(t, tr.AwaitAttempt(id, "spare").Error)
	tr.Await(id, escalation.Delivered)
	failure := tr.AwaitAttempt(id, tr.outlet.Name).Error
	assert.NotEmpty(t, failure)
	for _, private := range []string{Secret, concern, "4B"} {
		assert.NotContains(t, failure, private)
	}
}

func (tr trial) failsOverWhenSlow(t *testing.T) {
	tr.Policy.Paging.NextChannelAfter = 100 * time.Millisecond
	id := tr.Page(concern)
	assert.Empty(t, tr.AwaitAttempt(id, "spare").Error)
	close(tr.service.released)
	tr.delivered(t)
	assert.Empty(t, tr.AwaitAttempt(id, tr.outlet.Name).Error, "slow is not undelivered")
}

func (tr trial) failsOverWhenUndelivered(t *testing.T) {
	id := tr.Page(concern)
	tr.accept(t, tr.Receipt(tr.service, tr.service.Await(1), false))
	tr.awaitFailOver(t, id)
}

func (tr trial) failsOverWithoutReceipt(t *testing.T) {
	tr.Policy.Paging.NextChannelAfter = 100 * time.Millisecond
	id := tr.Page(concern)
	assert.Empty(t, tr.AwaitAttempt(id, "spare").Error)
	tr.delivered(t)
	assert.Empty(t, tr.AwaitAttempt(id, tr.outlet.Name).Error, "a late receipt still counts")
}

func (tr trial) takesAnAnswer(t *testing.T) {
	stay := tr.Admit("12")
	id := tr.Concern(stay, concern)
	tr.Send(id)
	got := tr.service.Await(1)
	tr.refuse(t, tr.Answer(tr.service, got))
	require.True(t, tr.AwaitsAnswer(id))

	again := replayer(t, tr.Answer(tr.service, got))
	tr.accept(t, again())
	require.False(t, tr.AwaitsAnswer(id))
	tr.Await(id, escalation.Delivered)
	tr.Callback(again())
	assert.Equal(t, 1, tr.Count("SELECT count(*) FROM audit_entries WHERE action = 'page.acknowledge' AND encounter_id = $1", stay))

	next := tr.Concern(stay, "is now confused")
	tr.Send(next)
	tr.service.Await(2)
	tr.Callback(again())
	assert.True(t, tr.AwaitsAnswer(next), "after a replay of the answer to the page before")
}

// replayer gives copies of a request.
func replayer(t *testing.T, request *http.Request) func() *http.Request {
	body, err := io.ReadAll(request.Body)
	require.NoError(t, err)
	return func() *http.Request {
		copied := request.Clone(t.Context())
		copied.Body = io.NopCloser(bytes.NewReader(body))
		return copied
	}
}

func (tr trial) sendsATestPage(t *testing.T) {
	results := make(chan []pager.TestResult, 1)
	go func() { results <- tr.Pager.SendTest(t.Context(), tr.Person, tr.outlet.Name) }()
	assert.Contains(t, strings.ToUpper(tr.delivered(t).Text), "TEST")
	got := <-results
	require.Len(t, got, 1)
	assert.Equal(t, pager.TestResult{Channel: tr.outlet.Name, State: pager.MessageDelivered, MessageID: got[0].MessageID}, got[0])
	assert.Zero(t, tr.spare.sent.Load())
}
