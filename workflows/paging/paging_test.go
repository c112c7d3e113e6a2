package paging_test

import (
	"context"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/workflow"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/workflows/paging"
)

const m, h = time.Minute, time.Hour

func TestTheLastStepRepeatsUntilSomeoneAnswers(t *testing.T) {
	w := newWard(t, "")
	w.do(w.urgent())
	w.env.RegisterDelayedCallback(func() {
		status := w.status()
		assert.WithinDuration(t, w.start.Add(10*m), status.NextAt, time.Second)
		status.NextAt = time.Time{}
		assert.Equal(t, flow.PagingStatus{
			Phase: escalation.Escalating, Ward: "4B", EncounterID: w.subject, Step: 2, Roles: []escalation.Role{"nurse", "registrar"},
		}, status)
	}, 7*m)
	w.at(35*m, w.acknowledge())
	w.run(80*m, "0m nurse 1", "5m registrar 2", "10m consultant 3", "20m consultant 4", "30m consultant 5")
	assert.Equal(t, escalation.Closed, w.status().Phase)
}

func TestRepeatedSignalsAddNoPageAndMoveNoDeadline(t *testing.T) {
	w := newWard(t, "")
	w.pagerDown.Store(true)
	w.do(w.urgent())
	for _, after := range []time.Duration{0, m, m, 4 * m, 6 * m} {
		w.at(after)
	}
	w.run(9*m, "0m nurse 1 pending", "5m registrar 2 pending")
}

func TestAnAnswerBeforeTheWorkflowStartsCounts(t *testing.T) {
	w := newWard(t, "")
	w.do(w.urgent(), w.acknowledge())
	w.run(30 * m)
}

func TestAnAnswerWhoseSignalIsLostCounts(t *testing.T) {
	w := newWard(t, "")
	w.do(w.urgent())
	w.quietlyAt(5*m-time.Second, w.acknowledge())
	w.run(30*m, "0m nurse 1")
}

func TestDecliningCallsTheNextStepNow(t *testing.T) {
	w := newWard(t, "")
	w.do(w.urgent())
	w.at(1*m, w.declines("nurse"), w.declines("nurse"))
	w.at(7*m, w.declines("registrar")) // too late to matter
	w.at(8*m, w.declines("consultant"))
	w.run(9*m, "0m nurse 1", "1m registrar 2", "6m consultant 3", "8m consultant 4", "8m fallback 4")
}

func TestAnAnswerBeatsADeclineThatItCrosses(t *testing.T) {
	w := newWard(t, "")
	w.do(w.urgent())
	w.at(1*m, w.declines("nurse"), w.acknowledge())
	w.run(30*m, "0m nurse 1")
}

func TestAFailedDeliveryEscalatesEarly(t *testing.T) {
	w := newWard(t, "")
	w.pagerDown.Store(true)
	w.do(w.urgent())
	w.at(1*m, w.failsToReach("nurse"))
	w.at(2*m, w.failsToReach("registrar"))
	w.at(2*m+30*time.Second, w.failsToReach("consultant")) // the last step pauses before it repeats
	w.run(4*m, "0m nurse 1 failed", "1m registrar 2 failed", "2m consultant 3 failed", "3m consultant 4 pending", "3m fallback 4 pending")
}

func TestADeadQueueHoldsUpNoStep(t *testing.T) {
	w := newWard(t, "")
	w.queueDown.Store(true)
	w.do(w.urgent())
	w.env.RegisterDelayedCallback(func() { w.queueDown.Store(false) }, 8*m)
	w.run(12*m, "0m nurse 1", "5m registrar 2", "10m consultant 3")
}

func TestTheWorkflowCarriesOnFromTheBackstop(t *testing.T) {
	w := newWard(t, "")
	w.do(w.urgent(), w.backstop())
	w.quietlyAt(2*m, w.declines("nurse"), w.backstop())
	w.run(8*m, "0m nurse 1", "2m registrar 2", "7m consultant 3")
}

func TestAVacantRoleIsSkippedAtOnceAndReported(t *testing.T) {
	w := newWard(t, "")
	w.do(w.vacate("nurse", 3*m), w.vacate("consultant", h), w.urgent())
	w.run(16*m, "0m registrar 2", "5m nurse 3", "5m fallback 3", "15m fallback 4")
	gaps, err := pagingdb.New(w.db).ListRotaGaps(t.Context(), pagingdb.ListRotaGapsParams{Before: 100, RowLimit: 100})
	require.NoError(t, err)
	var vacant []escalation.Role
	for _, gap := range gaps {
		vacant = append(vacant, gap.Role)
	}
	assert.Equal(t, []escalation.Role{"consultant", "consultant", "nurse"}, vacant)
}

func TestAnEmptyRotaGoesStraightToTheFallback(t *testing.T) {
	w := newWard(t, "")
	w.do(w.vacate("nurse", h), w.vacate("registrar", h), w.vacate("consultant", h), w.urgent())
	w.run(11*m, "0m fallback 3", "10m fallback 4")
}

func TestGettingWorsePagesAgain(t *testing.T) {
	t.Run("after an answer, from the first step", func(t *testing.T) {
		w := newWard(t, "")
		w.do(w.urgent())
		w.at(6*m, w.acknowledge())
		w.at(20*m, w.critical())
		w.run(26*m, "0m nurse 1", "5m registrar 2", "20m nurse 1", "25m registrar 2")
	})
	t.Run("unanswered, without putting off the next step", func(t *testing.T) {
		w := newWard(t, "")
		w.do(w.urgent())
		w.at(3*m, w.critical())
		w.run(6*m, "0m nurse 1", "3m nurse 1", "5m registrar 2")
	})
	t.Run("just before an answer to the earlier page", func(t *testing.T) {
		w := newWard(t, "")
		w.do(w.urgent())
		w.at(3*m, w.critical(), w.withPage("nurse", func(ctx context.Context, tx *postgres.Tx, _ uuid.UUID) error {
			return w.paging.Acknowledge(ctx, tx, doctor, uuid.NewSHA1(w.episode, []byte("1/nurse")), "")
		}))
		w.run(9*m, "0m nurse 1", "3m nurse 1", "5m registrar 2")
	})
	t.Run("in the same instant as an answer", func(t *testing.T) {
		w := newWard(t, "")
		w.do(w.urgent())
		w.at(3*m, w.acknowledge(), w.critical())
		w.at(4*m, w.withPage("nurse", func(ctx context.Context, tx *postgres.Tx, _ uuid.UUID) error {
			first := uuid.NewSHA1(w.episode, []byte("1/nurse"))
			assert.True(t, problem.Is(w.paging.Acknowledge(ctx, tx, doctor, first, ""), problem.KindConflict), "the old page cannot answer the new")
			return nil
		}))
		w.run(9*m, "0m nurse 1", "3m nurse 1", "8m registrar 2")
	})
}

func TestAnotherAlertFromTheSameSetOnlyAddsRecipients(t *testing.T) {
	w := newWard(t, "  by_severity: {critical: [{roles: [nurse, outreach], wait: 2m}]}")
	w.do(w.urgent())
	w.at(30*time.Second, w.finds(clinical.RuleSystolicFall, clinical.Critical, 1))
	w.run(3*m, "0m nurse 1", "0m outreach 1", "2m nurse 2", "2m outreach 2")
}

func TestAcknowledgedIsNotCured(t *testing.T) {
	answered := func(t *testing.T) *ward {
		w := newWard(t, "")
		w.do(w.critical())
		w.at(2*m, w.acknowledge())
		return w
	}
	t.Run("no reassessment", func(t *testing.T) {
		w := answered(t)
		w.env.RegisterDelayedCallback(func() { assert.Equal(t, escalation.AwaitingReassessment, w.status().Phase) }, 3*m)
		w.run(38*m, "0m nurse 1", "32m nurse 1", "37m registrar 2")
	})
	t.Run("reassessed just in time", func(t *testing.T) {
		w := answered(t)
		w.quietlyAt(31*m, w.reassess())
		w.run(3*h, "0m nurse 1")
	})
	t.Run("observations from before the answer", func(t *testing.T) {
		w := answered(t)
		w.quietlyAt(1*m, w.reassess())
		w.run(33*m, "0m nurse 1", "32m nurse 1")
	})
	t.Run("off the ward", func(t *testing.T) {
		w := answered(t)
		w.at(10*m, w.order(intake.Order{OffWard: new(true)}))
		w.at(50*m, w.order(intake.Order{OffWard: new(false)}))
		w.run(51*m, "0m nurse 1", "50m nurse 1")
	})
	t.Run("transferred", func(t *testing.T) {
		w := answered(t)
		w.at(10*m, w.transfer("7A"))
		w.run(33*m, "0m nurse 1", "32m nurse 1 on 7A")
	})
	t.Run("still at high risk four hours on", func(t *testing.T) {
		w := answered(t)
		w.quietlyAt(10*m, w.reassess())
		w.at(3*h, w.finds(clinical.RuleNEWS2, clinical.Critical, 3))
		w.at(4*h, w.finds(clinical.RuleNEWS2, clinical.Critical, 4))
		w.run(4*h+m, "0m nurse 1", "240m nurse 1")
	})
}

func TestSnooze(t *testing.T) {
	snoozed := func(t *testing.T) *ward {
		w := newWard(t, "")
		w.do(w.urgent())
		w.at(1*m, w.change(func(subject *alerts.Subject) {
			assert.NoError(t, subject.Snooze(subject.Alerts[0], 2*h, doctor.Name, "in theatre"))
		}))
		return w
	}
	t.Run("holds pages back until it ends", func(t *testing.T) { snoozed(t).run(122*m, "0m nurse 1", "121m nurse 1") })
	t.Run("gives way to getting worse", func(t *testing.T) {
		w := snoozed(t)
		w.at(20*m, w.critical())
		w.run(21*m, "0m nurse 1", "20m nurse 1")
	})
}

func TestATransferMovesTheEscalation(t *testing.T) {
	w := newWard(t, "  wards: {icu: {steps: [{roles: [ICU nurse], wait: 5m}, {roles: [intensivist], wait: 20m}]}}")
	w.do(w.urgent())
	w.at(2*m, w.transfer("4B")) // another bed
	w.at(7*m, w.transfer("ICU"))
	w.run(11*m, "0m nurse 1", "2m nurse 1", "5m registrar 2", "7m ICU nurse 2 on ICU", "7m intensivist 2 on ICU", "10m intensivist 3 on ICU")
}

func TestTheEndOfActiveCareStopsRunningPages(t *testing.T) {
	for name, end := range map[string]func(*ward) action{
		"discharge": func(w *ward) action { return w.discharge(clinical.WentHome) },
		"death":     func(w *ward) action { return w.discharge(clinical.Died) },
		"comfort care": func(w *ward) action {
			return w.order(intake.Order{TreatmentLimits: &[]clinical.TreatmentLimit{clinical.ComfortCare}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWard(t, "")
			w.do(w.critical())
			w.quietlyAt(6*m, end(w))
			w.run(h, "0m nurse 1", "5m registrar 2")
			assert.Less(t, w.now().Sub(w.start), 11*m, "the workflow ended by itself")
		})
	}
}

func TestThosePagedAreToldOfARetraction(t *testing.T) {
	twoAlerts := func(t *testing.T) *ward {
		w := newWard(t, "")
		w.do(w.urgent(), w.finds(clinical.RuleSystolicFall, clinical.Urgent, 1), w.scorerReaches(8))
		w.at(6*m, w.retract(clinical.RuleSystolicFall))
		return w
	}
	t.Run("once, when every scorer has caught up", func(t *testing.T) {
		w := twoAlerts(t)
		w.at(6*m+10*time.Second, w.retract(clinical.RuleNEWS2))
		w.quietlyAt(6*m+20*time.Second, w.scorerReaches(9))
		w.run(h, "0m nurse 1", "5m registrar 2", "6m nurse 1 correction", "6m registrar 2 correction")
		assert.WithinDuration(t, w.start.Add(6*m+20*time.Second), w.now(), 2*time.Second)
	})
	t.Run("even if one never does, while the rest escalates", func(t *testing.T) {
		w := twoAlerts(t)
		w.run(11*m, "0m nurse 1", "5m registrar 2", "6m nurse 1 correction", "6m registrar 2 correction", "10m consultant 3")
	})
	t.Run("but not those whom no page reached", func(t *testing.T) {
		w := newWard(t, "")
		w.pagerDown.Store(true)
		w.do(w.urgent())
		w.at(1*m, w.retract(clinical.RuleNEWS2))
		w.run(h, "0m nurse 1 pending")
	})
}

func TestShadowPagesAreRecordedAndNotSent(t *testing.T) {
	w := newWard(t, "  wards: {4B: {shadow: true}}")
	w.do(w.urgent())
	w.env.RegisterDelayedCallback(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		assert.Empty(t, w.queued)
	}, 6*m)
	w.at(7*m, w.transfer("7A"))
	w.run(8*m, "0m nurse 1 shadow", "5m registrar 2 shadow", "7m nurse 2 on 7A", "7m registrar 2 on 7A")
}

func TestEachAudienceHasItsOwnSteps(t *testing.T) {
	noPatient := func(w *ward, audience triage.Audience, ward string) {
		w.subject = alerts.SubjectFor(clinical.RuleWardFeedSilent, ward)
		w.do(w.change(func(subject *alerts.Subject) {
			subject.Audience = audience
			subject.Ward = ward
			subject.Apply(clinical.Finding{Rule: clinical.RuleWardFeedSilent, At: subject.Now, Severity: clinical.Urgent}, triage.Origin{})
		}))
	}
	t.Run("a result after discharge", func(t *testing.T) {
		w := newWard(t, "")
		w.do(w.discharge(clinical.WentHome), w.critical())
		w.at(16*m, w.acknowledge())
		w.run(3*h, "0m duty doctor 1", "15m consultant 2")
	})
	t.Run("a result for an unknown patient", func(t *testing.T) {
		w := newWard(t, "")
		noPatient(w, triage.ForStrayResult, "")
		w.run(m, "0m duty doctor 1")
	})
	t.Run("a ward's dead feed", func(t *testing.T) {
		w := newWard(t, "")
		noPatient(w, triage.ForWard, "7A")
		w.at(6*m, w.acknowledge())
		w.run(3*h, "0m nurse 1 on 7A", "5m registrar 2 on 7A")
	})
	t.Run("the operator, even in shadow", func(t *testing.T) {
		w := newWard(t, "  shadow: true")
		noPatient(w, triage.ForOperator, "")
		w.at(16*m, w.withPage("operator", func(ctx context.Context, tx *postgres.Tx, id uuid.UUID) error {
			return w.paging.Acknowledge(ctx, tx, auth.Principal{Name: "synthetic operator", Role: auth.Operator}, id, "")
		}))
		w.run(3*h, "0m operator 1", "15m operator 2")
	})
}

func TestALongHistoryContinuesAsNew(t *testing.T) {
	w := newWard(t, "")
	w.do(w.urgent())
	w.env.SetContinueAsNewSuggested(true)
	w.env.ExecuteWorkflow(paging.Workflow, flow.PagingInput{EpisodeID: w.episode})
	assert.True(t, workflow.IsContinueAsNewError(w.env.GetWorkflowError()))
	assert.Len(t, w.queued, 1)
}

func TestAnUnknownEpisodeFailsTheWorkflow(t *testing.T) {
	w := newWard(t, "")
	w.env.ExecuteWorkflow(paging.Workflow, flow.PagingInput{EpisodeID: uuid.New()})
	assert.ErrorContains(t, w.env.GetWorkflowError(), "there is no episode")
}

func TestAMoveToAnotherBedTellsEveryoneWhoWasPaged(t *testing.T) {
	w := newWard(t, "")
	w.do(w.urgent())
	w.at(7*m, w.transfer("4B"))
	w.run(11*m, "0m nurse 1", "5m registrar 2", "7m nurse 2", "7m registrar 2", "10m consultant 3")
}
