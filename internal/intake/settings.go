package intake

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// LongestOrder is how long a patient's own thresholds, a rule that is off or a frequency can last without being ordered again.
const LongestOrder = 30 * 24 * time.Hour

// Order changes some of an encounter's settings; nil leaves one as it is.
type Order struct {
	SpO2Scale *clinical.SpO2Scale
	// Thresholds replace those of the measures named. Limits with no bounds remove them.
	Thresholds map[clinical.Measure]clinical.OwnLimits
	// RulesOff replace those named. An empty entry turns its rule on again.
	RulesOff        clinical.RulesOff
	ObserveEvery    *clinical.Frequency
	Infection       *clinical.Infection
	TreatmentLimits *[]clinical.TreatmentLimit
	Pregnant        *bool
	GaveBirthAt     time.Time
	OffWard         *bool
	OffWardUntil    time.Time
	// OrderedBy is the clinician whose decision it is. Anyone but a physician must name one.
	OrderedBy string
	Reason    string
	// At is when it takes effect: now, or earlier, back to the previous change.
	At time.Time
}

func (o Order) isClinicalDecision() bool {
	altersWatch := o.SpO2Scale != nil || len(o.Thresholds) > 0 || len(o.RulesOff) > 0 || o.ObserveEvery != nil
	return altersWatch || o.Infection != nil || o.TreatmentLimits != nil || o.Pregnant != nil || !o.GaveBirthAt.IsZero()
}

// ChangeSettings applies an order, and keeps the earlier settings for the times that they covered.
func (s Service) ChangeSettings(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, order Order) (models.EncounterSetting, error) {
	order.OrderedBy = strings.TrimSpace(order.OrderedBy)
	switch {
	case !order.isClinicalDecision() && order.OffWard == nil && order.OffWardUntil.IsZero():
		return models.EncounterSetting{}, problem.Invalid("", "the order changes no setting")
	case by.Is(auth.Physician):
		order.OrderedBy = cmp.Or(order.OrderedBy, by.Name)
	case order.isClinicalDecision() && order.OrderedBy == "":
		return models.EncounterSetting{}, problem.Invalid("ordered_by", "name the clinician who ordered this")
	}
	stay, err := lockStay(ctx, tx, by, id)
	if err != nil {
		return models.EncounterSetting{}, err
	}
	before, err := chartdb.New(tx).CurrentSettings(ctx, id)
	if err != nil {
		return models.EncounterSetting{}, fmt.Errorf("read the settings of encounter %s: %w", id, err)
	}
	at, err := clinical.CheckTime("effective_at", order.At, stay.now)
	if err != nil {
		return models.EncounterSetting{}, err
	}
	if err := requireStatus(stay.Encounter, clinical.Active); err != nil {
		return models.EncounterSetting{}, err
	}
	if at.Before(before.EffectiveAt) {
		if !order.At.IsZero() {
			return models.EncounterSetting{}, problem.Invalid("effective_at", "the settings last changed later, at %s", before.EffectiveAt.Format(time.RFC3339))
		}
		at = before.EffectiveAt
	}
	if !order.GaveBirthAt.IsZero() {
		order.GaveBirthAt, err = clinical.CheckTime("gave_birth_at", order.GaveBirthAt, stay.now)
		if err != nil {
			return models.EncounterSetting{}, err
		}
	}
	settings, err := apply(order, before.Settings, at)
	if err != nil {
		return models.EncounterSetting{}, err
	}
	if err := s.applyRulesOff(order, &settings, stay.now); err != nil {
		return models.EncounterSetting{}, err
	}
	if err := applyFrequency(ctx, stay, order, &settings); err != nil {
		return models.EncounterSetting{}, err
	}

	after := models.EncounterSetting{
		EncounterID: id, Seq: stay.nextSeq(), EffectiveAt: at, Settings: settings, SetBy: by.Name, OrderedBy: order.OrderedBy, Reason: order.Reason,
	}
	if err := intakedb.New(tx).InsertSettings(ctx, intakedb.InsertSettingsParams(after)); err != nil {
		return models.EncounterSetting{}, fmt.Errorf("store the settings of encounter %s: %w", id, err)
	}
	stay.ComfortCare = settings.OnComfortCare()
	if !settings.OffWard {
		stay.OffWardUntil = nil
	} else if !settings.OffWardUntil.IsZero() {
		stay.OffWardUntil = &settings.OffWardUntil
	}
	if err := stay.revise(ctx, at, nil); err != nil {
		return models.EncounterSetting{}, err
	}
	stay.announce(ctx, events.SettingsChanged, fmt.Sprintf("ordered by %s: %s", cmp.Or(order.OrderedBy, by.Name), order.Reason))
	return after, s.actOnSettings(ctx, stay, before.Settings, settings)
}

func apply(order Order, settings clinical.Settings, at time.Time) (clinical.Settings, error) {
	if order.SpO2Scale != nil {
		settings.SpO2Scale = *order.SpO2Scale
	}
	if order.TreatmentLimits != nil {
		settings.TreatmentLimits = *order.TreatmentLimits
	}
	applyMaternity(order, &settings)
	if err := applyOffWard(order, &settings, at); err != nil {
		return settings, err
	}
	if order.Infection != nil {
		settings.Infection = *order.Infection
		settings.InfectionAnsweredAt = at
	}

	own := map[clinical.Measure]clinical.OwnLimits{}
	maps.Copy(own, settings.Thresholds)
	for _, measure := range slices.Sorted(maps.Keys(order.Thresholds)) {
		limits, field := order.Thresholds[measure], "thresholds."+string(measure)
		var err error
		limits.Limits, err = checkLimits(measure, limits.Limits)
		if err != nil {
			return settings, problem.Within(field, err)
		}
		if limits.Limits == (clinical.Limits{}) {
			delete(own, measure)
			continue
		}
		if err := checkExpiry(field, limits.Until, at); err != nil {
			return settings, err
		}
		own[measure] = limits
	}
	settings.Thresholds = own
	return settings, nil
}

// checkLimits takes a bound with no unit to be in the canonical one, as the API's values are.
func checkLimits(measure clinical.Measure, limits clinical.Limits) (clinical.Limits, error) {
	if !measure.IsKnown() {
		return limits, problem.Invalid("", "%.40q is not a measure with a numeric range", measure)
	}
	definition := measure.Definition()
	limits, err := limits.InCanonical(definition, definition.Unit)
	if err != nil {
		return limits, err
	}
	return limits, limits.Validate(definition)
}

// actOnSettings stops at once, without waiting for a scorer, whatever the new settings rule out.
func (s Service) actOnSettings(ctx context.Context, stay *stay, before, after clinical.Settings) error {
	paused := func(settings clinical.Settings) bool { return settings.OffWard || settings.OnComfortCare() }
	err := alerts.Update(ctx, stay.tx, s.Policy, stay.ID, func(subject *alerts.Subject) error {
		subject.ApplyCare()
		if paused(after) {
			subject.Resolve(subject.Current(clinical.RuleObservationsOverdue, false), stay.by.Name, "observations are paused")
		}
		if !after.InfectionAnsweredAt.Equal(before.InfectionAnsweredAt) {
			subject.Resolve(subject.Current(clinical.RuleInfectionQuestion, false), stay.by.Name, "answered: infection "+string(after.Infection))
		}
		if after.Infection != clinical.InfectionSuspected {
			subject.Resolve(subject.Current(clinical.RuleSepsisScreen, false), stay.by.Name, "infection is no longer suspected")
		}
		return s.followRulesOff(ctx, stay, subject, before.RulesOff, after.RulesOff)
	})
	if err != nil || paused(before) == paused(after) {
		return err
	}
	return overdue.SetPaused(ctx, stay.tx, stay.ID, paused(after), stay.now)
}
