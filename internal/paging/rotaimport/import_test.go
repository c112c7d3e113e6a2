package rotaimport_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/paging/rotaimport"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type request = rotaimport.Request

type hospital struct {
	testing.TB
	db     *postgres.DB
	policy *policies.Live
	zone   *time.Location
}

func open(t testing.TB) hospital {
	parsed, err := policy.Parse(`
time_zone: Europe/London
wards: {4B: {}, 5A: {}}
paging: {steps: [{roles: [registrar], wait: 5m}], stray_result_steps: [{roles: [registrar], wait: 5m}]}`)
	require.NoError(t, err)
	return hospital{t, testenv.Database(t), policies.NewLive(parsed), parsed.TimeZone.Location}
}

func (h hospital) try(asked request) (rotaimport.Changes, error) {
	return rotaimport.Import(h.Context(), h.db, h.policy, auth.Vigil, asked)
}

// imports checks the counts of added, removed and unchanged shifts, as "+2 -1 =0".
func (h hospital) imports(want string, asked request) rotaimport.Changes {
	h.Helper()
	changes, err := h.try(asked)
	require.NoError(h, err)
	assert.Equal(h, want, fmt.Sprintf("+%d -%d =%d", len(changes.Added), len(changes.Removed), changes.Unchanged))
	return changes
}

// contents is all that an import can change.
func (h hospital) contents() (text string) {
	require.NoError(h, h.db.QueryRow(h.Context(), `SELECT concat(ARRAY(SELECT s FROM rota_imported_shifts s ORDER BY id),
		ARRAY(SELECT p FROM people p ORDER BY id), (SELECT count(*) FROM audit_entries))`).Scan(&text))
	return text
}

// pagedAt raises an alert on 4B, and gives those who are paged about it.
func (h hospital) pagedAt(at time.Time) (names string) {
	ctx := h.Context()
	var episode uuid.UUID
	require.NoError(h, h.db.InTx(ctx, func(tx *postgres.Tx) error {
		tx.Now = at
		err := alerts.Update(ctx, tx, h.policy, uuid.New(), func(subject *alerts.Subject) error {
			subject.Ward = "4B"
			subject.Audience = triage.ForWard
			subject.Apply(clinical.Finding{Rule: clinical.RuleWardFeedSilent, At: at, Severity: clinical.Urgent}, triage.Origin{})
			episode = subject.OpenEpisode().ID
			return nil
		})
		return err
	}))
	require.NoError(h, h.db.InTx(ctx, func(tx *postgres.Tx) error {
		tx.Now = at
		_, err := paging.Service{Policy: h.policy, Fallback: rota.Contact{Name: "Fallback"}}.Advance(ctx, tx, episode, paging.Workflow)
		return err
	}))
	require.NoError(h, h.db.QueryRow(ctx, "SELECT string_agg(person, ', ' ORDER BY person) FROM pages WHERE episode_id = $1", episode).Scan(&names))
	return names
}

var staff = []string{"Ana Lee", "Ben Ode", "Cai Wu", "Dee Roy", "Eli Katz"}

func onDay(day int) string { return staff[day%len(staff)] }

func onNight(day int) []string { return []string{staff[(day+1)%3], staff[3+day%2]} }

func monthsWorkbook(t *testing.T, first time.Time) []byte {
	book := excelize.NewFile()
	rows := [][]any{{"Ward 4B medical on-call, " + first.Format("January 2006")}, nil, {"Date", nil, "Registrar"}, {nil, nil, "Day 08:00–20:00", "Night 20:00–08:00"}}
	for day := first; day.Month() == first.Month(); day = day.AddDate(0, 0, 1) {
		rows = append(rows, []any{day, day.Format("Mon"), onDay(day.Day()), strings.Join(onNight(day.Day()), " /\n")})
	}
	for i, row := range rows {
		require.NoError(t, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	for _, block := range [][2]string{{"A1", "D1"}, {"A3", "A4"}, {"C3", "D3"}} {
		require.NoError(t, book.MergeCell("Sheet1", block[0], block[1]))
	}
	saved, err := book.WriteToBuffer()
	require.NoError(t, err)
	return saved.Bytes()
}

func TestAMonthsSpreadsheetPagesTheRightPeopleAcrossAClockChange(t *testing.T) {
	t.Parallel()
	h := open(t)
	year := time.Now().Year() + 1
	for _, month := range []time.Month{time.March, time.October} {
		file := request{File: monthsWorkbook(t, time.Date(year, month, 1, 0, 0, 0, 0, time.UTC))}
		before := h.contents()
		preview := h.imports("+93 -0 =0", request{File: file.File, Preview: true})
		assert.Equal(t, before, h.contents(), "a preview changed something")
		file.Previewed = preview.Digest
		h.imports("+93 -0 =0", file)
		before = h.contents()
		h.imports("+0 -0 =93", file)
		assert.Equal(t, before, h.contents(), "the second import changed something")

		sunday := 31 - int(time.Date(year, month, 31, 0, 0, 0, 0, time.UTC).Weekday())
		local := func(day, hour, minute int) time.Time { return time.Date(year, month, day, hour, minute, 0, 0, h.zone) }
		change := time.Date(year, month, sunday, 1, 0, 0, 0, time.UTC)
		night := strings.Join(onNight(sunday-1), ", ")
		for at, want := range map[time.Time]string{
			local(1, 7, 59): "Fallback", local(1, 8, 0): onDay(1), local(sunday-1, 19, 59): onDay(sunday - 1), local(sunday-1, 20, 0): night,
			change.Add(-time.Minute): night, change.Add(time.Minute): night, local(sunday, 7, 59): night, local(sunday, 8, 0): onDay(sunday),
			local(32, 7, 59): strings.Join(onNight(31), ", "), local(32, 8, 0): "Fallback",
		} {
			assert.Equal(t, want, h.pagedAt(at), at)
		}
	}
}

// grid has a column for each heading, and a row of names for each day from tomorrow.
func grid(headings string, rows ...string) []byte {
	text := "Date," + headings
	for i, row := range rows {
		text += "\n" + time.Now().AddDate(0, 0, i+1).Format(time.DateOnly) + "," + row
	}
	return []byte(text)
}

const on4B, on5A = "4B registrar 08:00-08:00", "5A registrar 08:00-08:00"

func TestARevisedFileReplacesOnlyItsOwnPostsAndDays(t *testing.T) {
	t.Parallel()
	h := open(t)
	h.imports("+6 -0 =0", request{File: grid(on4B+","+on5A, "Ana,Ben", "Ana,Ben", "Ana,Ben")})
	stale := h.imports("+1 -2 =0", request{File: grid(on4B, "Cai", ""), Preview: true})
	assert.Contains(t, strings.Join(stale.Notes, "\n"), "2 shifts that were imported earlier for these days are of other roles or wards")
	assert.Equal(t, []string{"Cai"}, stale.NewPeople)
	h.imports("+0 -1 =1", request{File: grid(on4B, "Ana", "")})
	_, err := h.try(request{File: grid(on4B, "Cai", ""), Previewed: stale.Digest})
	assert.True(t, problem.Is(err, problem.KindConflict), err)

	h.imports("+2 -0 =0", request{File: grid(on4B+","+on5A, "Dee,Eli"), Series: "Team B"})
	h.imports("+0 -1 =1", request{File: grid(on4B, "Dee"), Series: "team b"})
	tomorrow := time.Now().AddDate(0, 0, 1)
	noon := time.Date(tomorrow.Year(), tomorrow.Month(), tomorrow.Day(), 12, 0, 0, 0, h.zone)
	assert.Equal(t, "Ana, Dee", h.pagedAt(noon))
	h.imports("+0 -1 =0", request{File: grid(on4B, "Dee"), Series: "team b", Remove: true})
	assert.Equal(t, "Ana", h.pagedAt(noon))

	limited := auth.Principal{Role: auth.Nurse, Limit: &auth.Limit{Wards: []string{"4B"}}}
	reach, err := access.ReadReach(t.Context(), h.db, h.policy.Current(), limited)
	require.NoError(t, err)
	before := h.contents()
	for _, file := range [][]byte{grid(on5A, "Fay"), grid(on5A, "", "Ben"), grid("registrar 08:00-08:00", "Fay")} {
		_, err = rotaimport.Import(access.WithReach(t.Context(), reach), h.db, h.policy, limited, request{File: file})
		assert.True(t, problem.Is(err, problem.KindForbidden), err)
	}
	assert.Equal(t, before, h.contents())
}

func TestARevisedCalendarTakesBackItsOwnEvents(t *testing.T) {
	t.Parallel()
	h := open(t)
	day := time.Now().AddDate(0, 0, 1).Format("20060102")
	calendar := func(method string, events ...string) request {
		text := "BEGIN:VCALENDAR\nMETHOD:" + method
		for _, event := range events {
			text += fmt.Sprintf("\nBEGIN:VEVENT\nDTSTART:%sT080000\nDURATION:PT12H\n%s\nEND:VEVENT", day, event)
		}
		return request{File: []byte(text + "\nEND:VCALENDAR")}
	}
	const ana, ben = "UID:a\nSUMMARY:Registrar: Ana\nRRULE:FREQ=DAILY;COUNT=", "UID:b\nSUMMARY:Registrar: Ben"
	h.imports("+6 -0 =0", calendar("PUBLISH", ana+"5", ben))
	h.imports("+0 -0 =6", calendar("PUBLISH", ana+"5", ben))
	h.imports("+0 -2 =4", calendar("PUBLISH", ana+"3", ben))
	h.imports("+0 -1 =0", calendar("CANCEL", "UID:a\nRECURRENCE-ID:"+day+"T080000"))
	h.imports("+0 -1 =0", calendar("CANCEL", ben))
}

func TestTheOperatorIsToldOfEachNewGapOnce(t *testing.T) {
	t.Parallel()
	h := open(t)
	tomorrow := time.Now().AddDate(0, 0, 1)
	at := func(day, hour int) time.Time {
		return time.Date(tomorrow.Year(), tomorrow.Month(), tomorrow.Day()+day, hour, 0, 0, 0, h.zone)
	}
	fill := func(days int, vacant ...int) {
		rows := strings.Split(strings.Repeat("Ana,Ben,Cai;", days), ";")[:days]
		for _, day := range vacant {
			rows[day] = ",Ben,Cai"
		}
		_, err := h.try(request{File: grid(on4B+","+on5A+",operator 08:00-08:00", rows...)})
		require.NoError(t, err)
	}
	// told gives how many times the operator has been paged, and the alert that is open.
	told := func(now time.Time) (pages int, summary string) {
		require.NoError(t, paging.Service{Policy: h.policy}.WarnOfGaps(t.Context(), h.db, now))
		require.NoError(t, h.db.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM page_requests),
			coalesce((SELECT explanation ->> 'summary' FROM alerts WHERE ended_at IS NULL AND audience = 'operator' AND pages), '')`).Scan(&pages, &summary))
		return pages, summary
	}
	expect := func(want int, now time.Time, why string) string {
		pages, summary := told(now)
		assert.Equal(t, want, pages, why)
		return summary
	}
	fill(20)
	expect(0, at(0, 10), "there is no gap")
	fill(20, 4, 11)
	expect(0, at(0, 23), "it is night, and the gap is days away")
	assert.Contains(t, expect(1, at(1, 9), "it is morning"), "no registrar on 4B from "+at(4, 8).Format("Mon 2 Jan 15:04"))
	expect(1, at(2, 10), "they know of it")
	expect(1, at(4, 10), "next week's is at the same hours")
	fill(20, 4, 5, 11)
	expect(2, at(4, 23), "a new one is hours away")
	fill(20)
	assert.Empty(t, expect(2, at(5, 10), "they are filled"))
}

// BenchmarkImport previews a year of two shifts a day for fifty people, and reads who is on call among them.
func BenchmarkImport(b *testing.B) {
	h := open(b)
	var names []string
	for person := range 50 {
		names = append(names, fmt.Sprintf("Synthetic %c%c", 'A'+person/26, 'a'+person%26))
	}
	row := strings.Join(names[:25], "/") + "," + strings.Join(names[25:], "/")
	year := grid("4B registrar 08:00-20:00,4B registrar 20:00-08:00", strings.Split(strings.Repeat(row+";", 365), ";")[:365]...)
	b.Run("preview", func(b *testing.B) {
		for b.Loop() {
			h.imports("+18250 -0 =0", request{File: year, Preview: true})
		}
	})
	h.imports("+18250 -0 =0", request{File: year})
	b.Run("again", func(b *testing.B) {
		for b.Loop() {
			h.imports("+0 -0 =18250", request{File: year})
		}
	})
	b.Run("on call", func(b *testing.B) {
		for b.Loop() {
			holders, err := rota.Rota{Policy: h.policy}.OnCall(b.Context(), h.db, "4B", time.Now().AddDate(0, 0, 100))
			require.NoError(b, err)
			require.Len(b, holders["registrar"], 25)
		}
	})
}
