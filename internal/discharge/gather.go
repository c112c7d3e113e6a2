package discharge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

const coursePoints = 240

// gather reads what the summary of a discharged stay would say now.
func (s Service) gather(ctx context.Context, tx *postgres.Tx, stay models.Encounter, bundles []models.SepsisBundle) (Content, error) {
	var content Content
	settings, err := chartdb.New(tx).CurrentSettings(ctx, stay.ID)
	if err != nil {
		return content, fmt.Errorf("read the settings: %w", err)
	}
	patient, err := chartdb.New(tx).GetPatient(ctx, stay.PatientID)
	if err != nil {
		return content, fmt.Errorf("read the patient: %w", err)
	}
	if err := content.addStay(ctx, tx, stay, patient, settings.Settings); err != nil {
		return content, err
	}
	if err := content.addBundles(bundles); err != nil {
		return content, err
	}

	queries := dischargedb.New(tx)
	readings, err := queries.LastReadingsOfStay(ctx, dischargedb.LastReadingsOfStayParams{EncounterID: stay.ID, DischargedAt: *stay.DischargedAt})
	if err != nil {
		return content, fmt.Errorf("read the last results: %w", err)
	}
	person := clinical.Patient{BirthDate: patient.BirthDate, Settings: []clinical.DatedSettings{{Settings: settings.Settings}}}
	hospital := s.Policy.Current()
	content.addResults(readings, person, &hospital.Rules, &hospital.For(stay.Ward).Rules)
	// A result from after the discharge belongs to the stay. What a monitor goes on sending may be another patient's.
	until := *stay.DischargedAt
	for _, reading := range readings {
		if reading.EffectiveAt.After(until) {
			until = reading.EffectiveAt
		}
	}
	if err := content.addScores(ctx, tx, dischargedb.PeakScoresParams{EncounterID: stay.ID, Until: until}); err != nil {
		return content, fmt.Errorf("read the scores: %w", err)
	}
	asks, err := queries.AsksOfStay(ctx, dischargedb.AsksOfStayParams{EncounterID: stay.ID, Until: until})
	if err != nil {
		return content, fmt.Errorf("read the alerts: %w", err)
	}
	content.Alerts = convert(asks, responseTo)
	content.Responses = sumUp(content.Alerts)
	steps, err := queries.ResponseOfStay(ctx, stay.ID)
	if err != nil {
		return content, fmt.Errorf("read the responses: %w", err)
	}
	content.ResponseSteps = convert(steps, staffStepOf)
	return content, nil
}

func staffStepOf(row dischargedb.ResponseOfStayRow) StaffStep {
	step := response.Step(row.Step)
	choice := response.Choice(row.Choice)
	return StaffStep{At: row.At, By: row.Actor, Step: step, Choice: choice, Text: response.Words(step, choice), Note: strings.Map(printable, row.Note)}
}

// convert never returns nil, so that an empty list is written as one.
func convert[Row, Item any](rows []Row, view func(Row) Item) []Item {
	items := make([]Item, len(rows))
	for i, row := range rows {
		items[i] = view(row)
	}
	return items
}

func (c *Content) addStay(ctx context.Context, tx *postgres.Tx, stay models.Encounter, patient models.Patient, settings clinical.Settings) error {
	c.Patient = Inpatient{ID: patient.ID, MRN: patient.MRN, Authority: patient.Authority, Name: patient.Name}
	if patient.BirthDate != nil {
		c.Patient.BirthDate = patient.BirthDate.Format(time.DateOnly)
	}
	moves, err := dischargedb.New(tx).MovesOfEncounter(ctx, stay.ID)
	if err != nil {
		return fmt.Errorf("read the moves: %w", err)
	}
	c.Stay = FinishedStay{
		Visit: stay.Visit, AdmittedAt: stay.AdmittedAt, DischargedAt: *stay.DischargedAt, Disposition: stay.Disposition,
		Moves:           convert(moves, func(row dischargedb.MovesOfEncounterRow) WardMove { return WardMove(row) }),
		TreatmentLimits: settings.TreatmentLimits,
	}
	return nil
}

func (c *Content) addScores(ctx context.Context, tx *postgres.Tx, span dischargedb.PeakScoresParams) error {
	rows, err := dischargedb.New(tx).PeakScores(ctx, span)
	if err != nil {
		return err
	}
	peaks, err := chart.Scores(rows)
	if err != nil {
		return err
	}
	rows, err = dischargedb.New(tx).LastScores(ctx, dischargedb.LastScoresParams(span))
	if err != nil {
		return err
	}
	lasts, err := chart.Scores(rows)
	if err != nil {
		return err
	}
	slices.SortFunc(lasts, func(a, b clinical.Score) int {
		return slices.Index(rules.ScoreNames(), a.Name) - slices.Index(rules.ScoreNames(), b.Name)
	})
	c.Scores = convert(lasts, func(last clinical.Score) ScoreRange {
		scores := ScoreRange{Name: last.Name, Last: last}
		if i := slices.IndexFunc(peaks, func(peak clinical.Score) bool { return peak.Name == last.Name }); i >= 0 {
			scores.Peak = &peaks[i]
		}
		return scores
	})
	courses := map[clinical.ScoreName][]CoursePoint{}
	for _, peak := range peaks {
		if peak.Name.Table() == nil {
			continue
		}
		course, err := dischargedb.New(tx).ScoreCourse(ctx, dischargedb.ScoreCourseParams{
			EncounterID: span.EncounterID, Name: peak.Name, Until: span.Until, Slices: coursePoints,
		})
		if err != nil {
			return err
		}
		courses[peak.Name] = convert(course, func(row dischargedb.ScoreCourseRow) CoursePoint { return CoursePoint(row) })
	}
	c.setCourses(courses)
	return nil
}

func responseTo(ask dischargedb.AsksOfStayRow) AlertResponse {
	line := AlertResponse{
		ID: ask.AlertID, Change: ask.Kind, Rule: ask.Rule, Severity: ask.Severity, Summary: ask.Summary, OnsetAt: ask.OnsetAt,
		Historical: ask.Historical, Paged: ask.Pages, AnsweredBy: ask.AnsweredBy, EndReason: ask.EndReason,
	}
	if ask.CorrectedTo != ask.Summary {
		line.CorrectedTo = ask.CorrectedTo
	}
	if !ask.AnsweredAt.IsZero() {
		line.ResponseSeconds = new(int64(max(ask.AnsweredAt.Sub(ask.At), 0).Seconds()))
	}
	return line
}

func sumUp(alerts []AlertResponse) (times ResponseTimes) {
	var seconds []int64
	for _, alert := range alerts {
		if !alert.Paged {
			continue
		}
		times.Paged++
		if alert.ResponseSeconds != nil {
			seconds = append(seconds, *alert.ResponseSeconds)
		}
	}
	slices.Sort(seconds)
	times.Answered = len(seconds)
	if times.Answered > 0 {
		last := len(seconds) - 1
		times.MedianSeconds = new((seconds[last/2] + seconds[(last+1)/2]) / 2)
		times.LongestSeconds = &seconds[last]
	}
	return times
}
