package paging_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"

	activities "github.com/vigil-health/vigil/activities/paging"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/overdue/overduedb"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/rabbitmq"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	workflows "github.com/vigil-health/vigil/workflows/paging"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	testenv.Main(m)
}

const ladder = `
paging:
  steps:
    - {roles: [nurse], wait: 5m}
    - {roles: [registrar], wait: 5m}
    - {roles: [consultant], wait: 10m}
`

var doctor = auth.Principal{Name: "synthetic doctor", Role: auth.Physician}

// ward runs the real workflow and activities on Postgres, with a virtual clock. A page counts as delivered once it is queued.
type ward struct {
	t       *testing.T
	db      *postgres.DB
	env     *testsuite.TestWorkflowEnvironment
	paging  paging.Service
	start   time.Time
	subject uuid.UUID
	episode uuid.UUID
	// queueDown refuses pages; pagerDown takes them and delivers none.
	queueDown, pagerDown atomic.Bool

	mu     sync.Mutex
	queued []uuid.UUID
}

// action is something that happens, in a transaction at the virtual time.
type action func(context.Context, *postgres.Tx) error

// newWard admits a patient to 4B. The policy's lines go under "paging:", after the usual ladder.
func newWard(t *testing.T, morePolicy string) *ward { return newWardUnder(t, ladder+morePolicy) }

func newWardUnder(t *testing.T, wholePolicy string) *ward {
	t.Parallel()
	hospital, err := policy.Parse(wholePolicy)
	require.NoError(t, err)
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.Default()))
	w := &ward{
		t: t, db: testenv.Database(t), env: suite.NewTestWorkflowEnvironment(), start: time.Now().UTC().Truncate(time.Minute),
		paging: paging.Service{Policy: policies.NewLive(hospital), Fallback: rota.Contact{Name: "Synthetic switchboard"}},
	}
	w.env.SetStartTime(w.start)
	w.env.SetTestTimeout(testenv.Timeout)
	w.env.RegisterActivity(&activities.Activities{DB: w.db, Paging: w.paging, Publish: w.publish, Now: w.now})
	w.do(func(ctx context.Context, tx *postgres.Tx) error { return w.rota().AddStandIns(ctx, tx, nil) }, func(ctx context.Context, tx *postgres.Tx) error {
		stay, _, err := w.intake().Admit(ctx, tx, doctor, intake.Admission{Patient: intake.Person{MRN: "SYNTHETIC-1"}, Ward: "4B", Bed: "12"})
		w.subject = stay.ID
		return err
	})
	return w
}

func (w *ward) now() time.Time         { return w.env.Now().UTC().Truncate(time.Microsecond) }
func (w *ward) rota() rota.Rota        { return rota.Rota{Policy: w.paging.Policy} }
func (w *ward) intake() intake.Service { return intake.Service{Policy: w.paging.Policy} }

func (w *ward) publish(ctx context.Context, _ rabbitmq.Name, id string, _ []byte) (err error) {
	if w.queueDown.Load() {
		return errors.New("the queue is down")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queued = append(w.queued, uuid.MustParse(id))
	if !w.pagerDown.Load() {
		_, err = pagingdb.New(w.db).MarkPageDelivered(ctx, pagingdb.MarkPageDeliveredParams{ID: uuid.MustParse(id), At: w.start})
	}
	return err
}

func (w *ward) do(actions ...action) {
	for _, act := range actions {
		assert.NoError(w.t, w.db.InTx(w.t.Context(), func(tx *postgres.Tx) error {
			tx.Now = w.now()
			return act(w.t.Context(), tx)
		}))
	}
}

// at does things after a time, and wakes the workflow as their events would.
func (w *ward) at(after time.Duration, actions ...action) {
	w.env.RegisterDelayedCallback(func() {
		w.do(actions...)
		w.env.SignalWorkflow(flow.WakeSignal, nil)
	}, after)
}

// quietlyAt does things of which the workflow is not told.
func (w *ward) quietlyAt(after time.Duration, actions ...action) {
	w.env.RegisterDelayedCallback(func() { w.do(actions...) }, after)
}

// run resolves whatever is left at the end, and checks the pages: "5m registrar 2" went to that role at that time and step.
func (w *ward) run(end time.Duration, want ...string) {
	w.t.Helper()
	w.at(end, w.change(func(subject *alerts.Subject) { subject.EndStay(doctor.Name, triage.AdmissionCancelled, 1) }))
	w.env.ExecuteWorkflow(workflows.Workflow, flow.PagingInput{EpisodeID: w.episode})
	require.NoError(w.t, w.env.GetWorkflowError())
	rows, err := pagingdb.New(w.db).ListPages(w.t.Context(), pagingdb.ListPagesParams{RowLimit: 1000})
	require.NoError(w.t, err)
	var got []string
	for _, page := range rows {
		line := fmt.Sprintf("%dm %s %d", page.CreatedAt.Sub(w.start)/time.Minute, page.Recipient, page.Step)
		if page.Ward != "4B" && page.Ward != "" {
			line += " on " + page.Ward
		}
		if page.Kind != escalation.Alarm {
			line += " " + string(page.Kind)
		}
		if page.Status != escalation.Delivered {
			line += " " + string(page.Status)
		}
		got = append(got, line)
	}
	assert.ElementsMatch(w.t, want, got)
	times := map[uuid.UUID]int{}
	for _, id := range w.queued {
		times[id]++
		assert.Equal(w.t, 1, times[id], "a page was queued again")
	}
}

func (w *ward) change(apply func(*alerts.Subject)) action {
	return func(ctx context.Context, tx *postgres.Tx) error {
		return alerts.Update(ctx, tx, w.paging.Policy, w.subject, func(subject *alerts.Subject) error {
			apply(subject)
			if episode := subject.OpenEpisode(); episode != nil {
				w.episode = episode.ID
			}
			return nil
		})
	}
}

// finds is a scorer's finding on a set of readings; the same seq is the same set.
func (w *ward) finds(rule clinical.Rule, severity clinical.Severity, seq int64) action {
	return w.change(func(subject *alerts.Subject) {
		subject.Apply(clinical.Finding{Rule: rule, At: subject.Now.Truncate(time.Minute), Severity: severity}, triage.Origin{Seq: seq})
	})
}

func (w *ward) urgent() action   { return w.finds(clinical.RuleNEWS2, clinical.Urgent, 1) }
func (w *ward) critical() action { return w.finds(clinical.RuleNEWS2, clinical.Critical, 2) }

func (w *ward) acknowledge() action {
	return w.change(func(subject *alerts.Subject) { subject.Answer(doctor.Name) })
}

// withPage acts on the latest page to a role.
func (w *ward) withPage(role escalation.Role, act func(context.Context, *postgres.Tx, uuid.UUID) error) action {
	return func(ctx context.Context, tx *postgres.Tx) error {
		var id uuid.UUID
		if err := tx.QueryRow(ctx, "SELECT id FROM pages WHERE recipient = $1 ORDER BY call DESC LIMIT 1", role).Scan(&id); err != nil {
			return err
		}
		return act(ctx, tx, id)
	}
}

func (w *ward) declines(role escalation.Role) action {
	return w.withPage(role, func(ctx context.Context, tx *postgres.Tx, id uuid.UUID) error {
		return w.paging.Decline(ctx, tx, doctor, id, "")
	})
}

func (w *ward) failsToReach(role escalation.Role) action {
	return w.withPage(role, func(ctx context.Context, tx *postgres.Tx, id uuid.UUID) error {
		_, err := w.paging.GiveUp(ctx, tx, id)
		return err
	})
}

func (w *ward) vacate(role escalation.Role, span time.Duration) action {
	return func(ctx context.Context, tx *postgres.Tx) error {
		_, err := w.rota().AddOverride(ctx, tx, doctor, rota.Override{Post: rota.Post{Role: role}, EndsAt: tx.Now.Add(span)})
		return err
	}
}

func (w *ward) transfer(to string) action {
	return func(ctx context.Context, tx *postgres.Tx) error {
		return w.intake().Transfer(ctx, tx, doctor, w.subject, to, "1", time.Time{})
	}
}

func (w *ward) order(order intake.Order) action {
	return func(ctx context.Context, tx *postgres.Tx) error {
		_, err := w.intake().ChangeSettings(ctx, tx, doctor, w.subject, order)
		return err
	}
}

func (w *ward) discharge(disposition clinical.Disposition) action {
	return func(ctx context.Context, tx *postgres.Tx) error {
		return w.intake().Discharge(ctx, tx, doctor, w.subject, disposition, time.Time{})
	}
}

// reassess is what the NEWS2 scorer records when staff take a set of observations.
func (w *ward) reassess() action {
	return func(ctx context.Context, tx *postgres.Tx) error {
		return overduedb.New(tx).SaveRounds(ctx, overduedb.SaveRoundsParams{
			EncounterIds: []uuid.UUID{w.subject}, LastRoundAt: []time.Time{tx.Now}, IntervalSeconds: []int{0}, DueAt: []time.Time{tx.Now.Add(time.Hour)},
		})
	}
}

// retract is a scorer finding nothing once the change numbered 9 has withdrawn a reading.
func (w *ward) retract(rule clinical.Rule) action {
	return w.change(func(subject *alerts.Subject) { subject.Reconsider(subject.Current(rule, false), nil, 9) })
}

func (w *ward) scorerReaches(seq int64) action {
	return func(ctx context.Context, tx *postgres.Tx) error {
		_, err := tx.Exec(ctx, "INSERT INTO scorer_cursors (encounter_id, scorer, previous_seq, applied_seq) VALUES ($1, 'slow', 0, $2) ON CONFLICT (encounter_id, scorer) DO UPDATE SET applied_seq = $2", w.subject, seq)
		return err
	}
}

func (w *ward) backstop() action {
	return func(ctx context.Context, tx *postgres.Tx) error {
		_, err := w.paging.Advance(ctx, tx, w.episode, paging.Backstop)
		return err
	}
}

func (w *ward) status() (status flow.PagingStatus) {
	answer, err := w.env.QueryWorkflow(flow.StatusQuery)
	if assert.NoError(w.t, err) {
		assert.NoError(w.t, answer.Get(&status))
	}
	return status
}
