package board_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/web/board"
)

func rowsRendered(t *testing.T) int {
	families, err := prometheus.DefaultGatherer.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if family.GetName() == "vigil_board_rows_rendered_total" {
			return int(family.GetMetric()[0].GetCounter().GetValue())
		}
	}
	require.Fail(t, "there is no count of rendered rows")
	return 0
}

func (s *site) admitWell(beds int) (stays []scoringtest.Stay) {
	for range beds {
		stay := s.Admit("4B")
		stay.Record(charttest.Well)
		stays = append(stays, stay)
	}
	return stays
}

func (s *site) exec(sql string, args ...any) {
	_, err := s.DB.Exec(s.t.Context(), sql, args...)
	require.NoError(s.t, err)
}

func (s *site) discharge(stay scoringtest.Stay) {
	s.Do(func(tx *postgres.Tx) error {
		return s.Intake.Discharge(s.t.Context(), tx, scoringtest.Physician, stay.ID, clinical.WentHome, tx.Now)
	})
	stay.Score()
}

func TestAChangeCostsTheSameHoweverManyWatch(t *testing.T) {
	s := openSite(t)
	stays := s.admitWell(8)
	var screens []*screen
	var queries []int64
	for round, more := range []int{1, 10} {
		for i := range more {
			nurse := s.signIn(fmt.Sprint("nurse ", round, i), auth.Nurse)
			for _, query := range []string{"board=ward", "board=ward&ward=4B", "board=wall"} {
				screens = append(screens, s.watch(nurse, query))
			}
		}
		stays[round].Record("1m " + collapsed)
		rendersBefore := rowsRendered(t)
		queriesBefore := s.board.Watch.Stat().AcquireCount()
		raise(t, s.Hospital, uuid.New(), triage.ForWard, "4B", clinical.Finding{Rule: clinical.RuleWardFeedSilent, Severity: clinical.Urgent})
		s.board.Look(t.Context())
		queries = append(queries, s.board.Watch.Stat().AcquireCount()-queriesBefore)
		assert.Equal(t, 2, rowsRendered(t)-rendersBefore, "one row, with its name and without")

		for _, watching := range screens {
			var updates []message
			for len(updates) == 0 { // each screen that joined brought the others a beat
				updates = watching.next()
			}
			require.Len(t, updates, 1)
			require.Len(t, updates[0].Rows, 1)
			assert.Equal(t, stays[round].ID.String(), stayOf(updates[0].Rows[0].HTML))
		}
	}
	assert.Equal(t, queries[0], queries[1])

	before := rowsRendered(t)
	assert.Empty(t, s.look(screens[0]), "nothing has changed")
	s.rowsAt(s.signIn("another nurse", auth.Nurse), "/")
	assert.Equal(t, before, rowsRendered(t), "a page is made of the rows that there are")
}

func TestAScreenShowsWhatANewProcessWould(t *testing.T) {
	s := openSite(t)
	stays := s.admitWell(4)
	sick := stays[3]
	watching := s.watch(s.signIn("nurse", auth.Nurse), "board=ward&ward=4B")
	var reading uuid.UUID
	for _, step := range []struct {
		shows  string
		change func()
	}{
		{"Acknowledge", func() { reading = sick.Record("1m " + collapsed) }},
		{"(pending)", func() {
			s.Do(func(tx *postgres.Tx) error {
				calls := paging.Service{Policy: s.Policy, Fallback: rota.Contact{Name: "Synthetic Fallback"}}
				_, err := calls.Advance(t.Context(), tx, *sick.Alerts(clinical.RuleNEWS2)[0].EpisodeID, paging.Workflow)
				return err
			})
		}},
		{"(failed)", func() { s.exec("UPDATE pages SET status = 'failed'") }},
		{"Synthetic Renamed", func() { s.exec("UPDATE patients SET name = 'Synthetic Renamed' WHERE id = $1", sick.Patient().ID) }},
		{"May be out of date", func() { sick.Withdraw(reading) }},
		{"Incomplete", func() { sick.Score(); s.Admit("4B").Record("heart_rate=70") }},
		{"Paused", func() { s.exec("UPDATE observation_rounds SET paused = true WHERE encounter_id = $1", stays[0].ID) }},
		{"Maternity", func() { stays[1].Order(intake.Order{Pregnant: new(true)}) }},
		{"<b>4</b> on the board", func() { s.discharge(stays[2]) }},
		{"<b>3</b> on the board", func() { s.exec("UPDATE encounters SET ward = '7A' WHERE id = $1", sick.ID) }},
	} {
		require.NotContains(t, watching.text(), step.shows)
		step.change()
		s.look(watching)
		require.Contains(t, watching.text(), step.shows)
		require.Equal(t, rowPattern.FindAllString(pageAs(t, s.Hospital, "anyone", "/?ward=4B"), -1), watching.rows, step.shows)
	}
}

func TestAScreenThatComesBackIsSentWhatItMissed(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	stays := s.admitWell(3)
	nurse := s.signIn("nurse", auth.Nurse)
	_, page := s.get(nurse, "/")
	since := "board=ward&since=" + versionPattern.FindStringSubmatch(page)[1]
	assert.Empty(t, s.connect(nurse, since).next())

	for change := range board.UpdatesKept + 1 {
		s.exec("UPDATE patients SET name = $1 WHERE id = $2", fmt.Sprint("Synthetic ", change), stays[0].Patient().ID)
		back := s.connect(nurse, since)
		back.rows = rowPattern.FindAllString(page, -1)
		updates := back.next()
		assert.Equal(t, change == board.UpdatesKept, updates[0].Whole, "after change %d", change)
		assert.Equal(t, s.rowsAt(nurse, "/"), back.rows)
	}
	assert.True(t, s.connect(nurse, "board=ward&since=ANOTHERPROCESS").next()[0].Whole)
}

func TestTheClockAloneChangesARow(t *testing.T) {
	s := openSite(t)
	due := s.admitWell(1)[0]
	const soon = 2 * time.Second
	s.Start = postgres.Now().Add(soon - s.Policy.Current().Rules.ShelfLife(clinical.NEWS2))
	s.admitWell(1)
	s.exec("UPDATE observation_rounds SET due_at = $1 WHERE encounter_id = $2", time.Now().Add(soon), due.ID)
	s.Start = postgres.Now()
	s.Admit("4B").Store("heart_rate=70")
	watching := s.watch(s.signIn("nurse", auth.Nurse), "board=ward")

	// Well before the minute after which any row is read again.
	deadline := time.Now().Add(30 * time.Second)
	testenv.Eventually(t, func() error {
		s.look(watching)
		for _, text := range []string{"Overdue &lt;1 min", "Stale", "May be out of date"} {
			if !strings.Contains(watching.text(), text) {
				return fmt.Errorf("the board does not say %q", text)
			}
		}
		return nil
	})
	assert.True(t, time.Now().Before(deadline))
}

func TestAWallSessionIsSentNoNames(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	stay := s.admitWell(1)[0]
	named := s.watch(s.signIn("nurse", auth.Nurse), "board=ward")
	display := s.signIn("a wall", auth.Display)
	wall := s.watch(display, "ward=")
	raise(t, s.Hospital, uuid.New(), triage.ForStrayResult, "", clinical.Finding{Rule: "potassium_high", Severity: clinical.Critical, Summary: "Stray SYNTHETIC-9"})
	raise(t, s.Hospital, stay.ID, triage.ForWard, "4B", clinical.Finding{Rule: clinical.RuleUnreadableResult, Severity: clinical.Critical, Summary: "Held SYNTHETIC-9"})
	s.look(wall)
	named.next()
	for _, text := range []string{stay.Patient().MRN, "Stray SYNTHETIC-9", "Held SYNTHETIC-9"} {
		assert.Contains(t, named.text(), text)
	}
	assert.NotContains(t, wall.text(), "SYNTHETIC")
	assert.Contains(t, wall.text(), "A result could not be read")

	for _, query := range []string{"board=ward", "board=mine", "stay=" + stay.ID.String()} {
		status, _ := s.get(display, "/live?"+query)
		assert.Equal(t, http.StatusForbidden, status, query)
	}
}

func TestAStreamOfNothingKnownIsRefused(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	nurse := s.signIn("nurse", auth.Nurse)
	for _, query := range []string{"board=other", "stay=12", "ward=%00", "ward=%ff"} {
		status, _ := s.get(nurse, "/live?"+query)
		assert.Equal(t, http.StatusUnprocessableEntity, status, query)
	}
}

func TestAStreamEndsWithItsSessionAndDoesNotProlongIt(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	watching := s.watch(s.signIn("nurse", auth.Nurse), "board=ward")
	s.exec("UPDATE sessions SET idle_until = now() + interval '3 seconds'")
	testenv.Eventually(t, func() error {
		s.board.Look(t.Context())
		_, err := watching.tryNext()
		return testenv.Unless(err == io.EOF, "the stream goes on: %v", err) //nolint:errorlint // A clean end is io.EOF itself.
	})
}

func TestNoScreenIsToldThatAllIsWellWithoutPostgres(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	stay := s.admitWell(1)[0]
	nurse := s.signIn("nurse", auth.Nurse)
	watching := s.watch(nurse, "board=ward")
	s.link.Cut()
	stay.Record("1m " + collapsed)
	s.board.Look(t.Context())
	_, err := watching.tryNext()
	require.ErrorIs(t, err, io.EOF)
	for _, path := range []string{"/", "/live"} {
		status, _ := s.get(nurse, path)
		assert.Equal(t, http.StatusServiceUnavailable, status, path)
	}

	s.link.Restore()
	assert.Contains(t, s.connect(nurse, "board=ward&since="+watching.version).next()[0].Rows[0].HTML, "Acknowledge")
}

func TestEveryoneShownIsAuditedOnceForEachViewer(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	first := s.admitWell(1)[0]
	const reads = "SELECT count(*) FROM audit_entries WHERE action = 'board.read' AND encounter_id = $1"
	const readers = "SELECT count(DISTINCT actor) FROM audit_entries WHERE action = 'board.read' AND encounter_id = $1"
	nurses := []session{s.signIn("one nurse", auth.Nurse), s.signIn("another", auth.Nurse)}
	var opening sync.WaitGroup
	for screen := range 10 {
		opening.Go(func() { s.rowsAt(nurses[screen%2], "/") })
	}
	opening.Wait()
	screens := []*screen{s.watch(nurses[0], "board=ward"), s.watch(nurses[1], "board=ward&ward=4B")}
	second := s.admitWell(1)[0]
	s.board.Look(t.Context())
	for _, watching := range screens {
		require.Len(t, watching.next(), 1)
	}
	for _, stay := range []scoringtest.Stay{first, second} {
		assert.Equal(t, 2, s.Count(reads, stay.ID))
		assert.Equal(t, 2, s.Count(readers, stay.ID))
	}

	s.board.EndViewings()
	testenv.Eventually(t, func() error {
		s.look(screens[0])
		screens[1].next()
		return testenv.Unless(s.Count(reads, first.ID) == 4, "the entries are not renewed")
	})

	third := s.admitWell(1)[0]
	s.exec("ALTER TABLE audit_entries ADD CHECK (action <> 'board.read') NOT VALID")
	s.board.Look(t.Context())
	_, err := screens[0].tryNext()
	require.ErrorIs(t, err, io.EOF)
	assert.NotContains(t, screens[0].text(), third.ID.String(), "who cannot be audited is not shown")
}

func TestMyPatientsAndAPatientsPageFollowChanges(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	stays := s.admitWell(2)
	s.Do(func(tx *postgres.Tx) error {
		return rota.Rota{Policy: s.Policy}.AddStandIns(t.Context(), tx, dutyDoctorByUsername)
	})
	doctor := s.signIn("dd12", auth.Physician)
	mine := s.watch(doctor, "board=mine")
	others := s.watch(s.signIn("someone else", auth.Physician), "board=mine")
	sick := s.watch(doctor, "stay="+stays[0].ID.String())
	well := s.watch(doctor, "stay="+stays[1].ID.String())
	assert.Empty(t, mine.rows)

	stays[0].Record("1m " + collapsed)
	s.look(mine)
	require.Len(t, mine.rows, 1)
	assert.Equal(t, stays[0].ID.String(), stayOf(mine.rows[0]))
	assert.Empty(t, others.next())
	assert.Len(t, sick.next(), 1)
	assert.Empty(t, well.next())
}
