package bundles

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/monitor/bundles/bundlesdb"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// triggered is a bundle that a trigger asks for, and when the trigger came.
type triggered struct {
	bundle care.Bundle
	at     time.Time
}

// kindsTrigger is one trigger of one kind of bundle.
type kindsTrigger struct {
	care.Trigger
	protocol   care.Protocol
	definition *care.Definition
}

// triggers are in the order of their kinds' names, which settles a tie within a group.
func (s Service) triggers() (all []kindsTrigger) {
	for _, protocol := range s.Policy.Current().Bundles.Names() {
		definition := s.Policy.Current().Bundles[protocol]
		for _, trigger := range definition.Triggers {
			all = append(all, kindsTrigger{trigger, protocol, definition})
		}
	}
	return all
}

func (t kindsTrigger) appliesTo(birthDate *time.Time, now time.Time) bool {
	return t.definition.Children || !(clinical.Patient{BirthDate: birthDate}).YoungerThan(clinical.AdultAge, now)
}

func (t kindsTrigger) bundle(encounterID uuid.UUID, clinicalTime, now time.Time) care.Bundle {
	bundle := care.Bundle{EncounterID: encounterID, Protocol: t.protocol, TimeZero: clinicalTime}
	if t.FromArrival {
		bundle.TimeZero = now
	}
	bundle.Define(t.definition)
	return bundle
}

// readingTriggers heeds only live readings: neither history, nor one that a newer reading had overtaken.
func (s Service) readingTriggers(ctx context.Context, tx *postgres.Tx, updates []*scoring.Update) (found []triggered, err error) {
	for _, trigger := range s.triggers() {
		if len(trigger.Reading) == 0 {
			continue
		}
		for _, update := range updates {
			for reading := range update.Stored() {
				if !reading.Live || !trigger.IsPassedBy(reading) {
					continue
				}
				stay, err := chartdb.New(tx).GetEncounter(ctx, update.EncounterID)
				if err != nil {
					return nil, fmt.Errorf("read encounter %s: %w", update.EncounterID, err)
				}
				if trigger.appliesTo(stay.Patient.BirthDate, tx.Now) {
					bundle := trigger.bundle(update.EncounterID, reading.At, tx.Now)
					bundle.ObservationID = new(reading.ID)
					found = append(found, triggered{bundle, reading.RecordedAt})
				}
			}
		}
	}
	return found, nil
}

// alertTriggers asks the alerts as well as the findings: triage has already set history apart.
func (s Service) alertTriggers(ctx context.Context, tx *postgres.Tx, updates []*scoring.Update) (found []triggered, err error) {
	if !slices.ContainsFunc(updates, (*scoring.Update).FoundAbnormal) {
		return nil, nil
	}
	for _, trigger := range s.triggers() {
		foundAt := map[uuid.UUID]time.Time{}
		query := bundlesdb.LiveAlertsParams{Rule: trigger.Alert}
		for _, update := range updates {
			if at := trigger.lastFinding(update); !at.IsZero() {
				foundAt[update.EncounterID] = at
				query.EncounterIds = append(query.EncounterIds, update.EncounterID)
			}
		}
		if len(foundAt) == 0 {
			continue
		}
		live, err := bundlesdb.New(tx).LiveAlerts(ctx, query)
		if err != nil {
			return nil, fmt.Errorf("read the %s alerts: %w", trigger.Alert, err)
		}
		for _, alert := range live {
			if !trigger.IsMetBy(trigger.Alert, alert.Severity) || !trigger.appliesTo(alert.BirthDate, tx.Now) {
				continue
			}
			timeZero := alert.OnsetAt
			if alert.CreatedAt.Before(tx.Now) {
				// Comfort care or an earlier bundle had held this alert back, or it was milder.
				timeZero = foundAt[alert.SubjectID]
			}
			bundle := trigger.bundle(alert.SubjectID, timeZero, tx.Now)
			bundle.ScreenID = &alert.ID
			found = append(found, triggered{bundle, alert.CreatedAt})
		}
	}
	return found, nil
}

// lastFinding is the time of the last finding that meets the trigger, or zero. One that was overtaken before it came is left out,
// as its deadlines would page about the past, unless it is a sepsis screen: a better set of observations does not rule sepsis out.
func (t kindsTrigger) lastFinding(update *scoring.Update) time.Time {
	var newest, newestLive time.Time
	for _, assessment := range update.Assessments {
		for _, finding := range assessment.Findings {
			if finding.Rule != t.Alert {
				continue
			}
			newest = time.Time{}
			if !t.IsMetBy(finding.Rule, finding.Severity) {
				continue
			}
			latest := latestOf(finding.Readings)
			if !latest.Backfill {
				newest = finding.At
			}
			if latest.Live || finding.Rule == clinical.RuleSepsisScreen {
				newestLive = finding.At
			}
		}
	}
	if newest.IsZero() {
		return newestLive
	}
	return newest
}

// latestOf is the reading that a finding is about, as against its baseline.
func latestOf(readings []*clinical.Reading) *clinical.Reading {
	if len(readings) == 0 {
		return &clinical.Reading{}
	}
	return slices.MaxFunc(readings, func(a, b *clinical.Reading) int { return a.At.Compare(b.At) })
}
