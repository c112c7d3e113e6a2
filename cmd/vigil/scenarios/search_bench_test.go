package scenarios_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// millionReadings gives 5,000 synthetic stays, on 20 wards and over 90 days, 200 readings and 4 alerts each.
const millionReadings = `
INSERT INTO patients (id, mrn, authority, name, created_at)
SELECT uuidv7(), 'SYNTHETIC-' || 100000 + n, '',
       (ARRAY['Anna','José','Chidi','Mei','Siobhán','Omar','Priya','Lars','Zoë','Tomás'])[1 + n % 10] || ' ' ||
       (ARRAY['Lind','Ash','Kow','Mont','Oka','Van','Har','Ste','Bel','Dra'])[1 + n / 10 % 10] ||
       (ARRAY['berg','ford','alski','gomery','for','derson','rington','phens','lamy','gović'])[1 + n / 100 % 10], now()
FROM generate_series(0, 4999) n;
INSERT INTO encounters (id, patient_id, visit, status, ward, bed, backfill, admitted_at, seq)
SELECT uuidv7(), id, '', 'discharged', 'W' || floor(random() * 20), '', true, '2026-01-01Z'::timestamptz + random() * interval '90 days', 41 FROM patients;
INSERT INTO encounter_moves SELECT id, 1, admitted_at, ward, bed FROM encounters;
INSERT INTO reading_sets (encounter_id, seq, effective_at, recorded_at, layout, id, backfill, recorded_by, measures, canonical, sources, live)
SELECT e.id, 1 + round, e.admitted_at + round * interval '2 hours', now(), 1, uuidv7(), true, '', 'heart_rate respiratory_rate spo2 systolic_bp temperature',
       concat_ws(' ', random(50.0, 140.0), random(10.0, 30.0), random(88.0, 100.0), random(85.0, 165.0), random(35.0, 40.0)), '{manual}', '{false}'
FROM encounters e, generate_series(1, 40) round;
INSERT INTO alerts (id, subject_id, encounter_id, ward, rule, raiser, severity, level, status, historical, pages, explanation, evidence, version,
                    onset_at, better_peak, created_at, acknowledged_by, snooze_reason, ended_at, ended_by, end_reason)
SELECT uuidv7(), e.id, e.id, e.ward, 'news2', '', (ARRAY['warning','urgent','critical'])[1 + n % 3], 0, 'resolved', true, false, '{"summary": "NEWS2 is raised"}', '{}', 1,
       e.admitted_at + n * interval '9 hours', '', now(), '', '', now(), '', ''
FROM encounters e, generate_series(1, 4) n;
ANALYZE`

// BenchmarkSearchOverAMillionReadings times whole API calls, with their credential check and audit. Each round
// makes one search of each sort, with new values, so that the server cannot answer from its cache of results.
func BenchmarkSearchOverAMillionReadings(b *testing.B) {
	ward := searchWard{wardtest.Start(b, wardtest.WithSearch(testenv.Search(b)))}
	_, err := ward.DB.Exec(b.Context(), millionReadings)
	require.NoError(b, err)
	reindex := ward.Command("reindex")
	for !reindex.Exited() {
		time.Sleep(time.Second)
	}
	require.Zero(b, reindex.Wait(), reindex.Stderr.String())
	b.Log(reindex.Stdout.String())
	all, err := ward.find("kind=reading")
	require.NoError(b, err)
	require.EqualValues(b, 1_000_000, all.Total)

	random := rand.New(rand.NewPCG(1, 1))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	days := func(count int) string {
		from := time.Date(2026, 1, 3, 0, random.IntN(80*24*60), 0, 0, time.UTC)
		return "&from=" + from.Format(time.RFC3339) + "&to=" + from.AddDate(0, 0, count).Format(time.RFC3339)
	}
	searches := map[string]func() string{
		"name": func() string {
			return typed(pick("anna", "jose", "Siobahn", "pri", "Tomas") + " " + pick("lindbreg", "kowal", "montgomry", "okafor", "harington"))
		},
		"mrn":        func() string { return fmt.Sprint("q=SYNTHETIC-", 100000+random.IntN(5000)) },
		"range":      func() string { return fmt.Sprintf("measure=heart_rate&min=%.1f", 60+70*random.Float64()) },
		"ward-week":  func() string { return fmt.Sprint("kind=reading&facets=measure&ward=W", random.IntN(20), days(7)) },
		"alerts":     func() string { return "kind=alert&severity=urgent,critical&facets=ward,severity,status" + days(30) },
		"month":      func() string { return "facets=kind,ward" + days(30) },
		"everything": func() string { return fmt.Sprint("kind=reading&limit=", 50+random.IntN(100)) },
	}
	taken := map[string][]time.Duration{}
	round := func() {
		for _, name := range slices.Sorted(maps.Keys(searches)) {
			query := searches[name]()
			started := time.Now()
			results, err := ward.find(query)
			elapsed := time.Since(started)
			require.NoError(b, err)
			require.NotEmpty(b, results.Items, query)
			taken[name] = append(taken[name], elapsed)
			taken["all"] = append(taken["all"], elapsed)
		}
	}
	// The server's compiler warms up.
	for range 20 {
		round()
	}
	clear(taken)
	for b.Loop() {
		round()
	}
	for name, times := range taken {
		slices.Sort(times)
		b.ReportMetric(times[len(times)*95/100].Seconds()*1000, name+"-p95-ms")
	}
}
