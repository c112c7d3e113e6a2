package overdue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/overdue/overduedb"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/policy"
)

// raiser marks the sweep's alerts; its queries and an index name it too.
const raiser = "rounds"

// Sweep finds the patients, and the wards, whose readings have stopped. Any number may run at once.
type Sweep struct {
	DB     *postgres.DB
	Policy *policies.Live
}

// Run sweeps until ctx ends.
func (s Sweep) Run(ctx context.Context) {
	ticker.Paced(ctx, "overdue observations", s.gap, func(ctx context.Context) error { return s.Once(ctx, postgres.Now()) })
}

func (s Sweep) on(ward string) *policy.Local { return s.Policy.Current().For(ward) }

func (s Sweep) gap() time.Duration {
	gap := 5 * time.Second
	for _, local := range s.Policy.Current().Locals() {
		gap = min(gap, local.Rounds.Intervals.Shortest()/2, local.Rounds.FeedSilence/2)
	}
	return gap
}

// changes are what a sweep has decided, by subject.
type changes map[uuid.UUID]func(*alerts.Subject)

// Once is one sweep, as of a time.
func (s Sweep) Once(ctx context.Context, now time.Time) error {
	query := overduedb.OverdueRoundsParams{Now: now, Scorer: rules.PrimaryScorer}
	for _, measure := range rules.RoundMeasures() {
		query.Measures = append(query.Measures, string(measure))
	}
	overdue, err := overduedb.New(s.DB).OverdueRounds(ctx, query)
	if err != nil {
		return fmt.Errorf("find overdue observations: %w", err)
	}
	silent, err := s.silentWards(ctx, overdue, now)
	if err != nil {
		return fmt.Errorf("find silent wards: %w", err)
	}
	decided := changes{}
	if err := s.decideWards(ctx, decided, silent, now); err != nil {
		return err
	}
	if err := s.decidePatients(ctx, decided, overdue, silent, now); err != nil {
		return err
	}
	return s.apply(ctx, decided, now)
}

func (s Sweep) shouldPage(row overduedb.OverdueRoundsRow, now time.Time) bool {
	return row.NoticedAt != nil && now.Sub(*row.NoticedAt) >= s.on(row.Ward).Rounds.PageAfter
}

// decideWards raises one alert for each silent ward, and resolves whichever of the sweep's alerts no longer hold.
func (s Sweep) decideWards(ctx context.Context, decided changes, silent map[string]*silence, now time.Time) error {
	current, err := overduedb.New(s.DB).RoundsAlerts(ctx, now)
	if err != nil {
		return fmt.Errorf("read the current alerts: %w", err)
	}
	for ward, found := range silent {
		if found.told {
			continue
		}
		decided[alerts.SubjectFor(clinical.RuleWardFeedSilent, ward)] = func(subject *alerts.Subject) {
			subject.Ward = ward
			subject.Policy = &s.on(ward).Alerts
			subject.Apply(clinical.Finding{
				Rule: clinical.RuleWardFeedSilent, At: now, Severity: clinical.Urgent, Summary: found.why,
				Response: "Scores on this ward are not current. Check the patients, chart on paper, and report the fault.",
			}, triage.Origin{Raiser: raiser})
		}
	}
	for _, alert := range current {
		if found := silent[alert.Ward]; alert.Rule == clinical.RuleWardFeedSilent && found != nil {
			decided[alert.SubjectID] = found.remind
			continue
		}
		if alert.Overdue {
			continue
		}
		why := "observations are no longer overdue"
		if alert.Rule == clinical.RuleWardFeedSilent {
			why = "readings have arrived"
		}
		decided[alert.SubjectID] = func(subject *alerts.Subject) {
			subject.Resolve(subject.Current(alert.Rule, false), "", why)
		}
	}
	return nil
}

// decidePatients warns at once and pages later. A ward's page stands for its
// patients' while it is silent, and for long enough afterwards to catch up.
func (s Sweep) decidePatients(
	ctx context.Context,
	decided changes,
	overdue []overduedb.OverdueRoundsRow,
	silent map[string]*silence,
	now time.Time,
) error {
	covered := map[string]bool{}
	for _, row := range overdue {
		if _, isKnown := covered[row.Ward]; isKnown || row.Escalated || !s.shouldPage(row, now) {
			continue
		}
		wasPaged, err := s.wasPagedSince(ctx, row.Ward, now.Add(-s.on(row.Ward).Rounds.PageAfter))
		if err != nil {
			return fmt.Errorf("read the wards' alerts: %w", err)
		}
		covered[row.Ward] = wasPaged
	}
	for _, row := range overdue {
		finding := clinical.Finding{
			Rule: clinical.RuleObservationsOverdue, At: now, Severity: clinical.Warning, Response: "Take a full set of observations.",
			Summary: "Observations are overdue since " + row.DueAt.In(s.on(row.Ward).TimeZone.Location).Format("15:04 on 2 Jan"),
		}
		wardWasPaged := covered[row.Ward]
		if found := silent[row.Ward]; found != nil {
			wardWasPaged = !found.partial
		}
		switch {
		case row.NoticedAt == nil:
		case row.Escalated, !s.shouldPage(row, now), wardWasPaged:
			continue
		default:
			finding.Severity = clinical.Urgent
		}
		decided[row.EncounterID] = func(subject *alerts.Subject) {
			if subject.Care == triage.Monitored {
				subject.Apply(finding, triage.Origin{Raiser: raiser})
			}
		}
	}
	return nil
}

func (s Sweep) apply(ctx context.Context, decided changes, now time.Time) error {
	const subjectsPerTransaction = 200
	ctx = postgres.WithoutWaiting(ctx)
	var failures []error
	for subjects := range slices.Chunk(slices.Collect(maps.Keys(decided)), subjectsPerTransaction) {
		failures = append(failures, s.applyByHalves(ctx, decided, subjects, now))
	}
	return errors.Join(failures...)
}

// applyByHalves leaves for the next sweep only the subjects that are locked, or that fail or hang by themselves.
func (s Sweep) applyByHalves(ctx context.Context, decided changes, subjects []uuid.UUID, now time.Time) error {
	err := s.applyTogether(ctx, decided, subjects, now)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if postgres.IsOutage(err) && s.DB.Ping(ctx) != nil {
		return err
	}
	if len(subjects) == 1 {
		return fmt.Errorf("subject %s: %w", subjects[0], err)
	}
	half := len(subjects) / 2
	firstErr := s.applyByHalves(ctx, decided, subjects[:half], now)
	secondErr := s.applyByHalves(ctx, decided, subjects[half:], now)
	return errors.Join(firstErr, secondErr)
}

func (s Sweep) applyTogether(ctx context.Context, decided changes, subjects []uuid.UUID, now time.Time) error {
	// While it has several patients' alerts locked, none of them can be paged about.
	limit := time.Second
	if len(subjects) == 1 {
		limit = 4 * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		tx.Now = now
		locked, err := alerts.Lock(ctx, tx, s.Policy, subjects)
		if err != nil {
			return err
		}
		for _, id := range subjects {
			decided[id](locked.Subject(id))
		}
		return locked.Save(ctx)
	})
}
