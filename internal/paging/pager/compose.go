package pager

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/paging"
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

// pageOf gives what a page's own row says.
func pageOf(row models.Page) Page {
	return Page{
		ID: row.ID, Kind: row.Kind, EpisodeID: row.EpisodeID, EncounterID: row.EncounterID, CreatedAt: row.CreatedAt, Step: row.Step,
		Recipient: string(row.Recipient), Person: contactOf(row), Ward: row.Ward,
	}
}

// compose reads the facts at the moment of sending, so that a page which was held up is not stale.
func (p *Pager) compose(ctx context.Context, tx *postgres.Tx, row models.Page, episode models.Episode) (Page, error) {
	page := pageOf(row)
	page.Severity = episode.Severity
	page.audience = episode.Audience
	if row.EncounterID != nil {
		if err := p.describePatient(ctx, tx, &page); err != nil {
			return Page{}, err
		}
	}
	alerts, err := pagingdb.New(tx).PagingAlerts(ctx, episode.SubjectID)
	if err != nil {
		return Page{}, fmt.Errorf("read the alerts: %w", err)
	}
	slices.SortStableFunc(alerts, worstFirst)
	if row.Kind == escalation.Correction {
		err = describeCorrection(ctx, tx, &page, episode, alerts)
	} else {
		err = p.describeAlarm(ctx, tx, &page, row, alerts)
	}
	if err != nil {
		return Page{}, err
	}
	hospital := p.Paging.Policy
	page.Callback = cmp.Or(hospital.For(page.Ward).Paging.Callback, p.Paging.Fallback.Phone)
	page.zone = hospital.For(page.Ward).TimeZone.Location
	page.Text = page.text()
	return page, nil
}

func describeCorrection(ctx context.Context, tx *postgres.Tx, page *Page, episode models.Episode, remaining []models.Alert) error {
	retracted, err := pagingdb.New(tx).RetractedAlerts(ctx, pagingdb.RetractedAlertsParams{SubjectID: episode.SubjectID, EpisodeID: &episode.ID})
	if err != nil {
		return fmt.Errorf("read the retracted alerts: %w", err)
	}
	page.Summary = correctionSummary(retracted, remaining)
	page.Response = firstResponse(remaining)
	return nil
}

// describeAlarm takes the alerts worst first, and records that the page showed them.
func (p *Pager) describeAlarm(ctx context.Context, tx *postgres.Tx, page *Page, row models.Page, alerts []models.Alert) error {
	why, err := pagingdb.New(tx).PageReasons(ctx, pagingdb.PageReasonsParams{EpisodeID: row.EpisodeID, Number: row.Call})
	if err != nil {
		return fmt.Errorf("read call %d: %w", row.Call, err)
	}
	page.Reason = why.Reason
	page.Cause = why.Cause
	page.gotWorse = why.Reason == triage.BecauseWorse || why.Severity.Above(clinical.Severity(why.SeverityBefore))
	page.Link = p.Links.To(row.ID)
	if len(alerts) > 0 {
		page.Severity = alerts[0].Severity // the episode was read a moment before them
	}
	// Someone further up is asked about all that is unanswered, so they read the worst first.
	const none = 0
	request := none
	if why.Cause == escalation.Requested {
		request = row.PageRequest
	}
	alerts = askedFirst(alerts, request)
	page.Summary = alarmSummary(alerts)
	page.Response = firstResponse(alerts)
	return pagingdb.New(tx.Later).RecordPageShown(ctx, pagingdb.RecordPageShownParams{ID: row.ID, Shown: sightings(alerts)})
}

// sightings are what an answer to the page will cover.
func sightings(alerts []models.Alert) []triage.Sighting {
	shown := make([]triage.Sighting, len(alerts))
	for i, alert := range alerts {
		shown[i] = triage.Sighting{ID: alert.ID, Version: alert.Version, Severity: alert.Severity}
	}
	return shown
}

// describePatient gives the patient as they are now, which after a readmission is in another stay than the page's.
func (p *Pager) describePatient(ctx context.Context, tx *postgres.Tx, page *Page) error {
	stay, err := paging.PresentStay(ctx, tx, *page.EncounterID)
	if err != nil {
		return err
	}
	encounterID := stay.Encounter.ID
	page.Place(stay.Encounter)
	page.Chart = p.Links.ToChart(*page.EncounterID)
	if encounterID != *page.EncounterID {
		page.ReadmittedAs = &encounterID
	}
	if page.Bed == "" || page.ReadmittedAs != nil || strings.EqualFold(page.Ward, intake.UnknownWard) {
		page.MRN = stay.Patient.MRN
	}
	if p.Paging.Policy.For(page.Ward).Paging.NamePatients {
		page.PatientName = stay.Patient.Name
	}
	ordered, err := chartdb.New(tx).CurrentSettings(ctx, encounterID)
	if err != nil {
		return err
	}
	page.TreatmentLimits = ordered.Settings.TreatmentLimits
	hospital := p.Paging.Policy.Current()
	latest, err := scoring.Latest(ctx, tx, hospital, []models.Encounter{stay.Encounter}, tx.Now)
	if err != nil {
		return err
	}
	scores := latest[encounterID]
	page.Vitals, err = vitals(ctx, tx, encounterID, hospital.Catalogue().Table(scores.Primary))
	if err != nil {
		return err
	}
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

// measuresOnAPage are the vital signs, and whatever else the patient's score is made of.
func measuresOnAPage(primary *clinical.ScoreTable) []clinical.Measure {
	measures := slices.Clone(vitalSigns)
	for _, parameter := range primary.Parameters {
		if !slices.Contains(measures, parameter.Measure) {
			measures = append(measures, parameter.Measure)
		}
	}
	if primary.Parameter(clinical.GCSTotal) != nil {
		measures = append(measures, clinical.GCSEye, clinical.GCSVerbal, clinical.GCSMotor)
	}
	return measures
}

func vitals(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID, primary *clinical.ScoreTable) (latest []Vital, err error) {
	query := pagingdb.VitalsForPageParams{EncounterID: encounterID, Since: tx.Now.Add(-lookBack)}
	for _, measure := range measuresOnAPage(primary) {
		query.Measures = append(query.Measures, string(measure))
	}
	rows, err := pagingdb.New(tx).VitalsForPage(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read the vital signs: %w", err)
	}
	for _, row := range rows {
		reading := chart.Reading(row)
		latest = append(latest, Vital{
			Measure: reading.Measure, Value: reading.Value, Unit: reading.Unit(), Display: reading.Display(), At: reading.At, Unverified: !reading.Verified(),
		})
	}
	return latest, nil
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
	if err != nil {
		return fmt.Errorf("read the earlier scores: %w", err)
	}
	for _, row := range earlier {
		if row.Total != nil && s.At.Sub(row.At) <= lookBack {
			s.Trend = append(s.Trend, Point(row))
		}
	}
	return nil
}
