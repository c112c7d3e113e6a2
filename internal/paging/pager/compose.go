package pager

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

var vitalSigns = []clinical.Measure{
	clinical.RespiratoryRate, clinical.RespiratoryDistress, clinical.SpO2, clinical.OnOxygen, clinical.OxygenDevice, clinical.OxygenFlow, clinical.FiO2,
	clinical.SystolicBP, clinical.DiastolicBP, clinical.HeartRate, clinical.CapillaryRefill, clinical.ACVPU, clinical.Temperature,
}

// lookBack is the age past which a vital sign or an earlier score is left off a page.
const lookBack = 24 * time.Hour

// compose reads the facts at the moment of sending, so that a page which was held up is not stale.
func (p *Pager) compose(ctx context.Context, tx *postgres.Tx, row models.Page, episode models.Episode) (Page, error) {
	page := Page{
		ID: row.ID, Kind: row.Kind, EpisodeID: episode.ID, EncounterID: row.EncounterID, CreatedAt: row.CreatedAt, Step: row.Step,
		Recipient: string(row.Recipient), Person: contactOf(row), Severity: episode.Severity, Ward: row.Ward,
	}
	if row.EncounterID != nil {
		if err := p.describePatient(ctx, tx, &page, *row.EncounterID); err != nil {
			return page, err
		}
	}
	alerts, err := pagingdb.New(tx).PagingAlerts(ctx, episode.SubjectID)
	if err != nil {
		return page, err
	}
	slices.SortStableFunc(alerts, func(a, b models.Alert) int { return b.Severity.Rank() - a.Severity.Rank() })
	page.Summary = summarise(alerts)
	for _, alert := range alerts {
		page.Response = cmp.Or(page.Response, alert.Explanation.Response)
	}
	if row.Kind == escalation.Correction {
		retracted, err := pagingdb.New(tx).RetractedAlerts(ctx, pagingdb.RetractedAlertsParams{SubjectID: episode.SubjectID, EpisodeID: &episode.ID})
		if err != nil {
			return page, err
		}
		page.Summary = correction(retracted, alerts)
	} else {
		why, err := pagingdb.New(tx).PageReasons(ctx, pagingdb.PageReasonsParams{EpisodeID: episode.ID, Number: row.Call})
		if err != nil {
			return page, err
		}
		page.Reason, page.Cause, page.Link = why.Reason, why.Cause, p.Links.To(row.ID)
		if len(alerts) > 0 {
			page.Severity = alerts[0].Severity // the episode was read a moment before them
		}
		if err := pagingdb.New(tx.Later).RecordPageShown(ctx, pagingdb.RecordPageShownParams{ID: row.ID, Shown: sightings(alerts)}); err != nil {
			return page, err
		}
	}
	hospital := p.Paging.Policy
	page.Callback = cmp.Or(hospital.Paging.CallbackFor(page.Ward), p.Paging.Fallback.Phone)
	page.Text = page.text(hospital.TimeZone.Location)
	return page, nil
}

// sightings are what an answer to the page will cover.
func sightings(alerts []models.Alert) []triage.Sighting {
	shown := make([]triage.Sighting, len(alerts))
	for i, alert := range alerts {
		shown[i] = triage.Sighting{ID: alert.ID, Version: alert.Version, Severity: alert.Severity}
	}
	return shown
}

func summarise(alerts []models.Alert) string {
	summaries := make([]string, len(alerts))
	for i, alert := range alerts {
		summaries[i] = alert.Explanation.Summary
	}
	return strings.Join(summaries, "; ")
}

func correction(retracted, remaining []models.Alert) string {
	text := "A reading behind an earlier page was amended or withdrawn."
	if len(retracted) > 0 {
		text += " Retracted: " + summarise(retracted) + "."
	}
	if len(remaining) == 0 {
		return text + " No alert is paging now."
	}
	return text + " Still standing: " + summarise(remaining) + "."
}

func (p *Pager) describePatient(ctx context.Context, tx *postgres.Tx, page *Page, encounterID uuid.UUID) error {
	stay, err := chartdb.New(tx).GetEncounter(ctx, encounterID)
	if err != nil {
		return err
	}
	page.Place(stay.Encounter)
	page.Chart = p.Links.ToChart(encounterID)
	if page.Bed == "" || strings.EqualFold(page.Ward, inbox.UnknownWard) {
		page.MRN = stay.Patient.MRN
	}
	if p.Paging.Policy.Paging.NamePatients {
		page.PatientName = stay.Patient.Name
	}
	ordered, err := chartdb.New(tx).CurrentSettings(ctx, encounterID)
	if err != nil {
		return err
	}
	page.TreatmentLimits = ordered.Settings.TreatmentLimits
	if page.Vitals, err = vitals(ctx, tx, encounterID); err != nil {
		return err
	}
	latest, err := scoring.Latest(ctx, tx, &p.Paging.Policy.Rules, []models.Encounter{stay.Encounter}, tx.Now)
	if err != nil {
		return err
	}
	scores := latest[encounterID]
	page.NEWS2 = brief(scores.ByName[clinical.NEWS2])
	page.Score = brief(scores.ByName[scores.Primary])
	if page.Score == nil {
		return nil
	}
	if scores.Primary == clinical.NEWS2 {
		page.NEWS2 = page.Score
	}
	return page.Score.addTrend(ctx, tx, encounterID)
}

func vitals(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) (latest []Vital, err error) {
	query := pagingdb.VitalsForPageParams{EncounterID: encounterID, Since: tx.Now.Add(-lookBack)}
	for _, measure := range vitalSigns {
		query.Measures = append(query.Measures, string(measure))
	}
	rows, err := pagingdb.New(tx).VitalsForPage(ctx, query)
	for _, row := range rows {
		reading := chart.Reading(row)
		latest = append(latest, Vital{
			Measure: reading.Measure, Value: reading.Value, Unit: reading.Unit(), Display: reading.Display(), At: reading.At, Unverified: !reading.Verified(),
		})
	}
	return latest, err
}

func brief(score *scoring.Current) *Score {
	if score == nil {
		return nil
	}
	return &Score{
		Name: score.Name, Point: Point{At: score.At, Total: score.Total, Complete: score.Complete}, Risk: score.Risk, OutOfDate: score.Stale || score.Behind,
	}
}

// addTrend takes the score before, and those of one and four hours earlier: a monitor's last few would all be alike.
func (s *Score) addTrend(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	earlier, err := pagingdb.New(tx).ScoresBefore(ctx, pagingdb.ScoresBeforeParams{
		EncounterID: encounterID, Name: s.Name, Moments: []time.Time{s.At, s.At.Add(-time.Hour), s.At.Add(-4 * time.Hour)},
	})
	for _, row := range earlier {
		if row.Total != nil && s.At.Sub(row.At) <= lookBack {
			s.Trend = append(s.Trend, Point(row))
		}
	}
	return err
}
