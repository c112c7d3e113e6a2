package paging_test

import (
	"context"
	"testing"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
)

func TestACriticalEpisodeCallsTheRegistrarAtOnce(t *testing.T) {
	for name, file := range map[string]string{"by default": "", "under the printed policy": policy.Defaults} {
		t.Run(name, func(t *testing.T) {
			w := newWardUnder(t, file)
			w.do(w.critical())
			w.run(16*m, "0m nurse in charge 1", "0m registrar 1",
				"5m consultant 2", "5m critical care outreach 2", "15m consultant 3", "15m critical care outreach 3")
		})
	}
	t.Run("when an urgent one becomes critical", func(t *testing.T) {
		w := newWardUnder(t, "")
		w.do(w.urgent())
		w.at(2*m, w.critical())
		w.run(4*m, "0m nurse in charge 1", "2m nurse in charge 1", "2m registrar 1")
	})
	t.Run("even if they were already called while it was urgent", func(t *testing.T) {
		w := newWardUnder(t, "")
		w.do(w.urgent())
		w.at(6*m, w.critical())
		w.run(7*m, "0m nurse in charge 1", "5m registrar 2",
			"6m nurse in charge 2", "6m registrar 2", "6m consultant 2", "6m critical care outreach 2")
	})
	for name, file := range map[string]string{
		"the hospital": "paging: {steps: [{roles: [nurse], wait: 5m}]}",
		"the severity": "paging: {by_severity: {critical: [{roles: [nurse], wait: 5m}]}}",
		"the ward":     "paging: {wards: {4B: {steps: [{roles: [nurse], wait: 5m}]}}}",
	} {
		t.Run("but not if "+name+" has its own steps", func(t *testing.T) {
			w := newWardUnder(t, file)
			w.do(w.critical())
			w.run(m, "0m nurse 1")
		})
	}
}

func (w *ward) concern() action {
	return func(ctx context.Context, tx *postgres.Tx) error {
		_, err := alerts.Service{Policy: w.paging.Policy}.RaiseConcern(ctx, tx, doctor, w.subject, "Chest pain")
		return err
	}
}

func (w *ward) snooze(rule clinical.Rule) action {
	return w.change(func(subject *alerts.Subject) {
		if err := subject.Snooze(subject.Current(rule, false), h, doctor.Name, "seen"); err != nil {
			w.t.Error(err)
		}
	})
}

func TestAStaffConcernIsSentInShadow(t *testing.T) {
	t.Run("alone", func(t *testing.T) {
		w := newWard(t, "  shadow: true")
		w.do(w.concern(), w.change(func(*alerts.Subject) {}))
		w.run(6*m, "0m nurse 1", "5m registrar 2")
	})
	t.Run("from the first step of an episode in shadow, which goes back there", func(t *testing.T) {
		w := newWard(t, "  shadow: true")
		w.do(w.urgent())
		w.at(7*m, w.concern())
		w.at(13*m, w.snooze(clinical.RuleStaffConcern))
		w.run(18*m, "0m nurse 1 shadow", "5m registrar 2 shadow", "7m nurse 1", "12m registrar 2", "17m consultant 3 shadow")
	})
}

func TestWhatAnAnswerLeavesKeepsItsStepAndItsClock(t *testing.T) {
	w := newWard(t, "")
	w.do(w.finds("potassium_high", clinical.Critical, 1))
	w.at(1*m, w.concern())
	w.at(6*m, w.snooze(clinical.RuleStaffConcern))
	w.run(11*m, "0m nurse 1", "1m nurse 1", "5m registrar 2", "10m consultant 3")
}

func TestLiftingComfortCarePagesOnceAboutWhatIsOpen(t *testing.T) {
	w := newWard(t, "")
	limits := func(limits ...clinical.TreatmentLimit) action { return w.order(intake.Order{TreatmentLimits: &limits}) }
	w.do(w.critical(), limits(clinical.ComfortCare), w.finds("potassium_high", clinical.Critical, 3), w.snooze(clinical.RuleNEWS2))
	w.do(limits(clinical.NoCPR), w.change(func(subject *alerts.Subject) {
		if episode := subject.OpenEpisode(); episode == nil || episode.LastPageRequest() != 1 || !subject.Alerts[0].Pages || !subject.Alerts[1].Pages {
			t.Errorf("the two alerts are not in one page request: %+v", episode)
		}
	}))
	w.at(2*time.Minute, limits(clinical.NoIntubation))
	w.run(6*m, "0m nurse 1", "5m registrar 2")
}
