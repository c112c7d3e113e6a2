package intake

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
)

const (
	// mostUnscored bounds the readings that one alert names.
	mostUnscored = 10
	day          = 24 * time.Hour
)

// reviewUnscored tells the ward of live readings that no scorer will judge, and ends such an alert once each of its
// readings has been corrected or measured again. Call it before saving the stay, with the live readings just added.
func (s Service) reviewUnscored(ctx context.Context, stay *stay, added []*clinical.Reading) error {
	var unscored []*clinical.Reading
	for _, reading := range added {
		if stay.DischargedAt != nil && !reading.MayPageAfter(*stay.DischargedAt) {
			continue
		}
		if reading.Flag != clinical.Unflagged && reading.Verified() && (reading.Live || isRecentResult(reading, stay.now)) {
			unscored = append(unscored, reading)
		}
	}
	onlyMonitors := len(added) > 0 && !slices.ContainsFunc(added, (*clinical.Reading).Verified)
	if len(unscored) == 0 && (!stay.UnscoredAlert || onlyMonitors) {
		return nil
	}
	dangerous, doubtful, err := s.sortUnscored(ctx, stay, unscored)
	if err != nil {
		return err
	}
	doubtful, err = stay.stillStanding(ctx, doubtful[:min(len(doubtful), mostUnscored)])
	if err != nil {
		return err
	}
	return alerts.Update(ctx, stay.tx, s.Policy, stay.ID, func(subject *alerts.Subject) error {
		paging := clinical.Finding{
			Rule: clinical.RuleUnscoredResult, Severity: clinical.Critical, AlwaysNews: true, Readings: dangerous,
			Response: "It is critical if true, and is not scored. Assess the patient now, and confirm the result.",
		}
		warning := clinical.Finding{
			Rule:     clinical.RuleImplausibleReading,
			Severity: clinical.Warning,
			Readings: doubtful,
			Response: "Measure it again, or amend it.",
		}
		for _, finding := range []clinical.Finding{paging, warning} {
			if err := stay.updateUnscored(ctx, subject, finding); err != nil {
				return err
			}
		}
		stay.UnscoredAlert = subject.Current(clinical.RuleUnscoredResult, false) != nil || subject.Current(clinical.RuleImplausibleReading, false) != nil
		return nil
	})
}

// isRecentResult lets a laboratory's result count though a newer one has overtaken it.
func isRecentResult(reading *clinical.Reading, now time.Time) bool {
	return reading.Measure.Definition().Lab && now.Sub(latestTime(reading)) <= day
}

func latestTime(reading *clinical.Reading) time.Time {
	if reading.Flag == clinical.DayOnly {
		return reading.At.Add(day)
	}
	return reading.At
}

// standing is nil for a reading that has been corrected, withdrawn or measured again.
func (s *stay) standing(ctx context.Context, id uuid.UUID) (*clinical.Reading, error) {
	row, err := chartdb.New(s.tx).GetObservation(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("read observation %s: %w", id, err)
	}
	reading := chart.Reading(row)
	since := latestTime(&reading).Add(-time.Microsecond)
	newest, err := intakedb.New(s.tx).NewestObservationTimes(ctx, intakedb.NewestObservationTimesParams{
		EncounterID: s.ID, Measures: []string{string(row.Measure)}, Since: since, Until: s.now.Add(clinical.ClockSkew),
	})
	if err != nil {
		return nil, fmt.Errorf("look for a reading after observation %s: %w", id, err)
	}
	if row.Status != clinical.Current || newest[0].NewestVerified.After(since) {
		return nil, nil
	}
	return &reading, nil
}

func (s *stay) stillStanding(ctx context.Context, readings []*clinical.Reading) (left []*clinical.Reading, err error) {
	for _, added := range readings {
		reading, err := s.standing(ctx, added.ID)
		if err != nil {
			return nil, err
		}
		if reading != nil {
			left = append(left, reading)
		}
	}
	return left, nil
}

// sortUnscored finds the readings that would page if they were believed, and the others that are implausible.
func (s Service) sortUnscored(ctx context.Context, stay *stay, unscored []*clinical.Reading) (dangerous, doubtful []*clinical.Reading, err error) {
	if len(unscored) == 0 {
		return nil, nil, nil
	}
	person, err := chartdb.New(stay.tx).GetPatient(ctx, stay.PatientID)
	if err != nil {
		return nil, nil, fmt.Errorf("read patient %s: %w", stay.PatientID, err)
	}
	settings, err := chartdb.New(stay.tx).CurrentSettings(ctx, stay.ID)
	if err != nil {
		return nil, nil, fmt.Errorf("read the settings of encounter %s: %w", stay.ID, err)
	}
	patient := &clinical.Patient{BirthDate: person.BirthDate, AdmittedAt: stay.AdmittedAt, Settings: []clinical.DatedSettings{{Settings: settings.Settings}}}
	for _, reading := range slices.Backward(unscored) {
		switch {
		case len(s.Dangers(stay.Ward, patient, []clinical.Reading{*reading})) > 0:
			dangerous = append(dangerous, reading)
		case reading.Flag == clinical.Implausible:
			doubtful = append(doubtful, reading)
		}
	}
	return dangerous, doubtful, nil
}

// updateUnscored adds the finding's new readings to those of its rule's alert that still stand.
func (s *stay) updateUnscored(ctx context.Context, subject *alerts.Subject, finding clinical.Finding) error {
	isNews := len(finding.Readings) > 0
	alert := subject.Current(finding.Rule, false)
	if alert != nil {
		// One level up, so that the alert takes the new words.
		finding.Level = alert.Level + 1
		finding.Step = 1
		for _, cited := range alert.Explanation.Readings {
			reading, err := s.standing(ctx, cited.ID)
			if err != nil {
				return err
			}
			if reading != nil {
				finding.Readings = append(finding.Readings, reading)
			}
		}
	}
	if len(finding.Readings) == 0 {
		subject.Resolve(alert, "", "the reading was corrected, withdrawn or measured again")
	}
	if !isNews {
		return nil
	}
	// The newest reading comes first. With its set's time and number, what the scorers find in that set joins the same call.
	newest := finding.Readings[0]
	finding.At = newest.At
	if newest.Flag == clinical.DayOnly {
		finding.At = s.now
	}
	finding.Readings = finding.Readings[:min(len(finding.Readings), mostUnscored)]
	finding.Summary = describeUnscored(finding.Readings)
	subject.Apply(finding, triage.Origin{Raiser: "intake", Seq: newest.Seq})
	return nil
}

func describeUnscored(readings []*clinical.Reading) string {
	parts := make([]string, len(readings))
	for i, reading := range readings {
		fault := "is implausible"
		if reading.Flag == clinical.DayOnly {
			fault = "is dated " + reading.At.Format("2 Jan 2006") + ", with no time"
		}
		value := strings.TrimSpace(reading.ReportedValue + " " + reading.ReportedUnit)
		parts[i] = fmt.Sprintf("%s %s %s", reading.Measure.Definition().Label, value, fault)
	}
	return strings.Join(parts, "; ")
}
