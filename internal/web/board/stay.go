package board

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/projection/timeline"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

const (
	timelineEntries = 100
	setsAPage       = 10
	resultsEach     = 4
)

// chartSpans are the choices of hours to chart.
var chartSpans = []int{6, 24, 72, 168}

type stayPage struct {
	*patient
	// EmergencyEnds is nil unless the viewer has opened the chart in an emergency.
	EmergencyEnds *time.Time
	Notices       notices
	Hours         int
	Spans         []int
	Chart         *observationChart
	Scores        []namedScore
	OwnRules      ownRules
	// RuleChoices can be turned off for the patient.
	RuleChoices []option
	Held        heldResults
	Results     [][]*clinical.Reading
	Timeline    []timeline.Entry
	// Summary is nil until there is one, and SummaryNote says why.
	Summary     *discharge.Summary
	SummaryNote string
}

type namedScore struct {
	Label string
	*scoring.Current
}

type readingsPage struct {
	*patient
	Readings []recorded
	// Older is the sequence number at which the next page starts, or 0.
	Older int64
}

type recorded struct {
	models.Observation
	Shown       string
	UnitToAmend clinical.Unit
}

func (b *Board) stayRoutes() {
	page(b, "GET /stays/{id}", web.Clinical, "stay", b.loadStay)
	page(b, "GET /stays/{id}/observe", web.Clinical, "observe", b.loadBedsideForm)
	page(b, "GET /stays/{id}/respond", web.Clinical, "respond", b.loadRespond)
	page(b, "GET /stays/{id}/readings", web.Clinical, "readings", b.loadReadings)
	page(b, "GET /stays/{id}/result", web.Clinical, "result", b.loadResult)
	page(b, "GET /stays/{id}/summary/{version}", web.Clinical, "summary", b.loadSummaryVersion)
}

func (b *Board) loadPatient(r *http.Request) (*patient, error) {
	id, err := pathID(r, "stay")
	if err != nil {
		return nil, err
	}
	found, err := b.reader().loadPatients(r.Context(), []uuid.UUID{id})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, problem.NotFound("there is no such stay")
	}
	return found[id], b.viewings.audit(r.Context(), "chart.read", []subject{{id: id}})
}

func (b *Board) loadStay(r *http.Request) (stayPage, error) {
	ctx := r.Context()
	stay := stayPage{Spans: chartSpans, Hours: chosenNumber(r, "hours", chartSpans, 24)}
	var err error
	stay.patient, err = b.loadPatient(r)
	if err != nil {
		return stay, err
	}
	stay.EmergencyEnds, err = b.loadEmergencyEnd(ctx, stay.PatientID)
	if err != nil {
		return stay, err
	}
	stay.Notices, err = b.reader().loadNotices(ctx, area{ward: stay.Ward})
	if err != nil {
		return stay, err
	}
	stay.Chart, err = b.loadChart(ctx, stay.patient, time.Duration(stay.Hours)*time.Hour)
	if err != nil {
		return stay, err
	}
	stay.Scores, err = b.loadScores(ctx, stay.patient)
	if err != nil {
		return stay, err
	}
	stay.RuleChoices = ruleChoices(&b.Policy.For(stay.Ward).Rules)
	stay.OwnRules = b.loadOwnRules(ctx, stay.patient)
	stay.Results, err = b.loadResults(ctx, stay.ID)
	if err != nil {
		return stay, err
	}
	stay.read = append(stay.read, slices.Concat(stay.Results...)...)
	stay.Held, err = b.loadHeldResults(ctx, stay.ID)
	if err != nil {
		return stay, err
	}
	newest := timeline.Query{EncounterID: stay.ID, NewestFirst: true, Limit: timelineEntries}
	stay.Timeline, err = timeline.Read(ctx, b.DB, b.Policy.For(stay.Ward).TimeZone.Location, newest)
	if err != nil {
		return stay, err
	}
	if stay.Status != clinical.Discharged {
		return stay, nil
	}
	stay.Summary, stay.SummaryNote, err = b.loadSummary(ctx, stay.ID)
	return stay, err
}

// loadSummary gives the latest version or, if there is none, the reason.
func (b *Board) loadSummary(ctx context.Context, stay uuid.UUID) (latest *discharge.Summary, whyNone string, err error) {
	summary, err := web.Transact(ctx, b.DB, func(tx *postgres.Tx) (discharge.Summary, error) {
		return b.Summaries.Read(ctx, tx, web.Principal(ctx), stay, 0)
	})
	if problem.Is(err, problem.KindNotFound) {
		return nil, err.Error(), nil
	}
	return &summary, "", err
}

func (b *Board) loadScores(ctx context.Context, p *patient) ([]namedScore, error) {
	all, err := scoring.Latest(ctx, b.DB, b.Policy.Current(), []models.Encounter{p.Encounter}, p.now)
	if err != nil {
		return nil, err
	}
	scores := all[p.ID]
	var named []namedScore
	for _, table := range b.tablesOf(p) {
		named = append(named, namedScore{table.Label, scores.ByName[table.Name]})
	}
	for _, name := range rules.ScoreNames() {
		if name.Table() == nil {
			named = append(named, namedScore{name.Label(), scores.ByName[name]})
		}
	}
	return named, nil
}

// loadResults gives each laboratory measure's last few, newest first.
func (b *Board) loadResults(ctx context.Context, stay uuid.UUID) (results [][]*clinical.Reading, err error) {
	query := boarddb.NewestReadingsParams{EncounterIds: []uuid.UUID{stay}, Each: resultsEach}
	for _, definition := range clinical.InUse().Measures() {
		if definition.Lab {
			query.Measures = append(query.Measures, string(definition.Measure))
		}
	}
	rows, err := boarddb.New(b.DB).NewestReadings(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read the results: %w", err)
	}
	byMeasure := map[string][]*clinical.Reading{}
	for _, row := range rows {
		byMeasure[string(row.Measure)] = append(byMeasure[string(row.Measure)], readingOf(row))
	}
	for _, measure := range query.Measures {
		if readings := byMeasure[measure]; len(readings) > 0 {
			slices.SortStableFunc(readings, func(a, b *clinical.Reading) int { return b.At.Compare(a.At) })
			results = append(results, readings)
		}
	}
	return results, nil
}

func (b *Board) loadReadings(r *http.Request) (listed readingsPage, err error) {
	listed.patient, err = b.loadPatient(r)
	if err != nil {
		return listed, err
	}
	before, _ := strconv.ParseInt(r.URL.Query().Get("before"), 10, 64) // without one, the newest
	query := boarddb.NewestRecordedParams{EncounterID: listed.ID, BeforeSeq: cmp.Or(before, math.MaxInt64), Sets: setsAPage}
	rows, err := boarddb.New(b.DB).NewestRecorded(r.Context(), query)
	if err != nil {
		return listed, fmt.Errorf("read the readings: %w", err)
	}
	sets := map[int64]bool{}
	for _, row := range rows {
		reading := chart.Reading(row)
		listed.Readings = append(listed.Readings, recorded{row, reading.Display(), reading.UnitToAmend()})
		sets[row.Seq] = true
	}
	if len(sets) == int(query.Sets) {
		listed.Older = rows[len(rows)-1].Seq
	}
	return listed, nil
}
