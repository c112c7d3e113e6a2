package backtest_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/backtest"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// A test that applies a policy changes the process's catalogue, so none in this package is parallel.
func TestMain(m *testing.M) { testenv.Main(m) }

// liveStay is a stay on its way through intake and the scorers, in Postgres.
type liveStay struct {
	scoringtest.Stay
	// steps are what has yet to happen.
	steps []step
}

// step is a transfer, or a set.
type step struct {
	at   time.Time
	ward string
	set  []clinical.RawReading
}

func admit(hospital *scoringtest.Hospital, stay backtest.Stay) *liveStay {
	var steps []step
	for r := range stay.Readings {
		if len(steps) == 0 || !steps[len(steps)-1].at.Equal(r.At) {
			steps = append(steps, step{at: r.At})
		}
		last := &steps[len(steps)-1]
		last.set = append(last.set, clinical.RawReading{Measure: string(r.Measure), Value: r.ReportedValue, Unit: r.ReportedUnit, At: r.At, Source: r.Source})
	}
	hospital.Start = steps[0].at
	for _, move := range stay.Moves[1:] {
		steps = append(steps, step{at: move.At, ward: move.Ward})
	}
	slices.SortFunc(steps, func(a, b step) int { return a.at.Compare(b.at) })
	return &liveStay{Stay: hospital.Admit(stay.Moves[0].Ward), steps: steps}
}

func (s *liveStay) takeStep(t *testing.T, hospital *scoringtest.Hospital) {
	next := s.steps[0]
	s.steps = s.steps[1:]
	if next.ward != "" {
		hospital.Do(func(tx *postgres.Tx) error {
			return hospital.Intake.Transfer(t.Context(), tx, scoringtest.Physician, s.ID, next.ward, "1", next.at)
		})
		return
	}
	s.Submit(intake.Submission{Readings: next.set})
}

// live takes each stay a step at a time, with a nurse who answers every page before the next.
func live(t *testing.T, hospital *scoringtest.Hospital, stays []*liveStay) {
	engines := hospital.Engines()
	for round := uint64(0); len(stays) > 0; round++ {
		wakes := map[uuid.UUID]scoring.Wake{}
		for _, stay := range stays {
			stay.takeStep(t, hospital)
			wakes[stay.ID] = scoring.Wake{Seq: math.MaxInt64, Cause: t.Context()}
		}
		// The scorers race, so any may be the first to page.
		for _, i := range rand.New(rand.NewPCG(round, 0)).Perm(len(engines)) {
			_, err := engines[i].CatchUp(t.Context(), wakes, testenv.Timeout)
			require.NoError(t, err)
			require.NoError(t, engines[i].Rescore(t.Context(), postgres.Now()))
		}
		for _, id := range column[uuid.UUID](t, hospital, "SELECT subject_id FROM episodes WHERE closed_at IS NULL AND answered < last_page_request") {
			hospital.Do(func(tx *postgres.Tx) error {
				return alerts.Update(t.Context(), tx, hospital.Policy, id, func(subject *alerts.Subject) error {
					subject.Answer("test nurse")
					return nil
				})
			})
		}
		stays = slices.DeleteFunc(slices.Clone(stays), func(stay *liveStay) bool { return len(stay.steps) == 0 })
	}
}

func column[T any](t *testing.T, hospital *scoringtest.Hospital, query string, args ...any) []T {
	rows, err := hospital.DB.Query(t.Context(), query, args...)
	require.NoError(t, err)
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	require.NoError(t, err)
	return values
}

// requireSamePages compares the time and the rule of every page of every stay. It gives the pages.
func requireSamePages(t *testing.T, yaml string, stays func() []backtest.Stay) (all []backtest.Page) {
	hospital := scoringtest.Open(t)
	hospital.Apply(yaml)
	replayed := slices.Collect(backtest.Replay(slices.Values(stays()), hospital.Policy.Current()))
	var admitted []*liveStay
	for _, stay := range replayed {
		admitted = append(admitted, admit(hospital, stay.Stay))
	}
	live(t, hospital, admitted)

	const ofStay = " FROM page_requests p JOIN episodes e ON e.id = episode_id WHERE subject_id = $1 ORDER BY set_at, p.created_at"
	for i, stay := range replayed {
		pages := stay.Courses[0].Pages
		var want, got []string
		for _, page := range pages {
			want = append(want, page.At.UTC().String())
		}
		for _, at := range column[time.Time](t, hospital, "SELECT set_at"+ofStay, admitted[i].ID) {
			got = append(got, at.UTC().String())
		}
		require.Equal(t, want, got, stay.Name)
		reasons := column[triage.Reason](t, hospital, "SELECT p.reason"+ofStay, admitted[i].ID)
		for j, rule := range column[clinical.Rule](t, hospital, "SELECT rule"+ofStay, admitted[i].ID) {
			// Of two rules that are due a reminder, the one whose scorer comes first gives it.
			if reasons[j] != triage.BecauseReminder {
				assert.Contains(t, pages[j].Rules, rule, "%s at %s", stay.Name, pages[j].At)
			}
		}
		all = append(all, pages...)
	}
	t.Logf("%d pages of %d stays agree", len(all), len(replayed))
	return all
}

func TestRealStaysPageTheSameLiveAndInABacktest(t *testing.T) {
	paths := testenv.RealStays(t)
	example, err := os.ReadFile(intensiveCare)
	require.NoError(t, err)
	// Under the example, a general ward has the defaults.
	for _, ward := range []string{"5A", "ICU"}[:testenv.Volume(1, 2)] {
		pages := requireSamePages(t, string(example), func() []backtest.Stay { return realStays(t, paths, ward) })
		assert.Greater(t, len(pages), len(paths))
	}
}

const ownEverything = `
measures:
  ferritin: {unit: ug/L, plausible: [0, 100000]}
scores:
  mews:
    parts:
      heart_rate: [[0, 2], [41, 1], [51, 0], [101, 1], [111, 2], [130, 3]]
      respiratory_rate: [[0, 2], [9, 0], [15, 1], [21, 2], [30, 3]]
    levels: [{from: 0, name: low}, {from: 4, name: high, severity: urgent}]
wards:
  ICU:
    rules: {thresholds: {heart_rate: {critical_high: 160}, ferritin: {critical_high: 10000}}}
    alerts: {never_page: [news2]}
  5A:
    primary: mews
    rules:
      custom: [{name: shock_index, when: "heart_rate / systolic_bp >= 1.1", severity: urgent, says: Shocked}]
`

// wanderer is a synthetic patient who is often ill, is moved between wards, and has some values that are not believed.
func wanderer(t *testing.T, seed uint64) backtest.Stay {
	random := rand.New(rand.NewPCG(seed, 0))
	wards := []string{"ICU", "5A", "6B"}
	usual := []string{"heart_rate=72", "heart_rate=115", "heart_rate=140", "systolic_bp=125", "systolic_bp=98", "respiratory_rate=14", "respiratory_rate=24", "spo2=97"}
	rare := []string{"ferritin=300", "ferritin=12000", "ferritin=200000", "potassium=6.5", "potassium=4", "heart_rate=320", "acvpu=P", "acvpu=A", "spo2=87"}
	ward := random.IntN(len(wards))
	stay := backtest.Stay{Name: fmt.Sprint("SYNTHETIC-", seed), Moves: []backtest.Move{{Ward: wards[ward]}}}
	var chart strings.Builder
	for hour := range 24 {
		if hour > 0 && random.IntN(5) == 0 {
			ward = (ward + 1 + random.IntN(2)) % len(wards)
			stay.Moves = append(stay.Moves, backtest.Move{At: charttest.Start.Add(time.Duration(hour)*time.Hour - time.Minute), Ward: wards[ward]})
		}
		fmt.Fprintf(&chart, "%dh %s %s %s", hour, usual[random.IntN(len(usual))], usual[random.IntN(len(usual))], usual[random.IntN(len(usual))])
		if random.IntN(3) == 0 {
			chart.WriteString(" " + rare[random.IntN(len(rare))])
		}
		chart.WriteString(";")
	}
	stay.Readings = slices.Values(charttest.Readings(t, chart.String()))
	return stay
}

func TestAHospitalsOwnWardsAndRulesPageTheSameLiveAndInABacktest(t *testing.T) {
	pages := requireSamePages(t, ownEverything, func() (stays []backtest.Stay) {
		for seed := range testenv.Volume(12, 100) {
			stays = append(stays, wanderer(t, seed))
		}
		return stays
	})
	for _, rule := range []clinical.Rule{"ferritin_high", "mews", "shock_index", "news2", "heart_rate_high", clinical.RuleUnscoredResult} {
		assert.True(t, slices.ContainsFunc(pages, func(page backtest.Page) bool { return slices.Contains(page.Rules, rule) }), "no page was about %s", rule)
	}
}

func TestAnArrivalAndAnImplausibleValuePageTheSameLiveAndInABacktest(t *testing.T) {
	stay := func(chart string) backtest.Stay {
		moves := []backtest.Move{{At: charttest.Start, Ward: "ICU"}, {At: charttest.Start.Add(6 * time.Hour), Ward: "5A"}}
		return backtest.Stay{Name: chart, Moves: moves, Readings: slices.Values(charttest.Readings(t, chart+"; 7h temperature=37"))}
	}
	pages := requireSamePages(t, "wards: {ICU: {alerts: {never_page: [aki, pulse_above_systolic]}}}", func() []backtest.Stay {
		return []backtest.Stay{
			stay("creatinine=1; 1h creatinine=3.2"), stay("heart_rate=110 systolic_bp=102"), stay("heart_rate=320 spo2=80"),
		}
	})
	require.Len(t, pages, 2)
	assert.Equal(t, []clinical.Rule{clinical.RuleAKI}, pages[0].Rules)
	assert.Subset(t, pages[1].Rules, []clinical.Rule{clinical.RuleUnscoredResult, "spo2_low"})
}
