package retention_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention"
	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/retentiontest"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const year = 365 * 24 * time.Hour

var (
	keepAll   = retention.Periods{Messages: time.Hour, IdempotencyKeys: time.Hour, ReportResources: year}
	keepAYear = retention.Periods{Messages: time.Hour, IdempotencyKeys: time.Hour, ReportResources: year, Clinical: year}
)

// nextYear is when what ends today has just expired.
func nextYear() time.Time { return postgres.Now().Add(year + time.Minute) }

type hospital struct {
	*scoringtest.Hospital
	t *testing.T
}

func open(t *testing.T) hospital {
	h := hospital{scoringtest.Open(t), t}
	h.Start = postgres.Now().Add(-time.Hour)
	return h
}

// pastStay has had an alert that paged, and a response.
func (h hospital) pastStay() scoringtest.Stay {
	stay := h.Admit("4B")
	stay.Submit(intake.Submission{Readings: []clinical.RawReading{{Measure: "heart_rate", Value: "150"}}})
	stay.Score()
	require.Positive(h.t, stay.PageRequests())
	h.Do(func(tx *postgres.Tx) error {
		_, err := response.Service{Policy: h.Policy}.ToStay(h.t.Context(), tx, scoringtest.Physician, stay.ID, nil, response.Report{Step: response.AtBedside})
		return err
	})
	h.discharge(stay)
	return stay
}

func (h hospital) discharge(stay scoringtest.Stay) {
	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Discharge(h.t.Context(), tx, scoringtest.Physician, stay.ID, clinical.WentHome, time.Time{})
	})
	stay.Score()
}

func (h hospital) exec(sql string, stay scoringtest.Stay) {
	h.t.Helper()
	_, err := h.DB.Exec(h.t.Context(), strings.ReplaceAll(sql, "STAY", "'"+stay.ID.String()+"'::uuid"))
	require.NoError(h.t, err)
}

func (h hospital) apply(periods retention.Periods, now time.Time) flow.Deleted {
	h.t.Helper()
	deleted, err := retentiontest.Run(periods, h.DB, now)
	require.NoError(h.t, err)
	return deleted
}

func expireNextYear(database *postgres.DB) error {
	_, err := retentiontest.Run(keepAYear, database, nextYear())
	return err
}

// rows counts a stay's, in the tables that every stay has some in.
func (h hospital) rows(stay scoringtest.Stay) int {
	return h.Count(`SELECT (SELECT count(*) FROM encounters WHERE id = $1) + (SELECT count(*) FROM reading_sets WHERE encounter_id = $1)
		+ (SELECT count(*) FROM scores WHERE encounter_id = $1) + (SELECT count(*) FROM alert_history WHERE subject_id = $1)
		+ (SELECT count(*) FROM responses WHERE encounter_id = $1)`, stay.ID)
}

func (h hospital) partitions() (names []string) {
	partitions, err := postgres.Partitions(h.t.Context(), h.DB)
	require.NoError(h.t, err)
	for _, partition := range partitions {
		names = append(names, partition.Name)
	}
	return names
}

func TestAStayIsKeptUntilItsPeriodEndsAndByDefaultForGood(t *testing.T) {
	h := open(t)
	stay := h.pastStay()
	whole := h.rows(stay)

	h.apply(keepAll, postgres.Now().Add(100*year))
	h.apply(keepAYear, postgres.Now().Add(year-time.Minute))
	assert.Equal(t, whole, h.rows(stay))

	h.apply(keepAYear, nextYear())
	assert.Zero(t, h.rows(stay))
}

const heldResult = `
	INSERT INTO inbound_messages (id, format, sender, role, control_id, event, fingerprint, raw, received_at, status)
	VALUES (STAY, 'hl7', 'lab', 'device', '', '', uuid_send(STAY), '', now(), 'held');
	INSERT INTO held_results (id, message_id, position, encounter_id, result_key, cause, reason, code, label, value, unit, flag,
	                          stated_time, critical, superseded, stage, issued_at, held_at)
	VALUES (STAY, STAY, 0, STAY, '', 'unmapped', '', '', '', '', '', '', '', false, false, 2, now(), now())`

const summary = `
	INSERT INTO discharge_summaries (encounter_id, version, status, published_status, content, chart_seq, bundle_changes, created_at, changed_at, remind_at)
	VALUES (STAY, 1, '%s', '%s', '{}', 1, 0, now(), now(), now())`

func TestAStayWithAnythingUnfinishedIsKeptWhole(t *testing.T) {
	h := open(t)
	reasons := map[string]string{
		"active":             "UPDATE encounters SET status = 'active' WHERE id = STAY",
		"a recent reading":   "UPDATE encounters SET last_reading_at = now() + interval '1 day' WHERE id = STAY",
		"a recent arrival":   "UPDATE encounters SET last_heard_at = now() + interval '1 day' WHERE id = STAY",
		"just changed":       "UPDATE audit_entries SET at = now() + interval '8760 hours' WHERE encounter_id = STAY",
		"recently cancelled": "UPDATE encounters SET status = 'cancelled' WHERE id = STAY; UPDATE audit_entries SET at = now() + interval '1 day' WHERE encounter_id = STAY",
		"an open alert":      "UPDATE alerts SET ended_at = NULL WHERE subject_id = STAY",
		"an open episode":    "UPDATE episodes SET closed_at = NULL WHERE subject_id = STAY",
		"a held result":      heldResult,
		"a draft summary":    fmt.Sprintf(summary, "draft", "draft"),
		"an unsent summary":  fmt.Sprintf(summary, "signed", "draft"),
		"a pending page": `
			INSERT INTO pages (id, episode_id, encounter_id, kind, call, page_request, step, ward, recipient, person, email, phone, status, created_at, backstop_at)
			SELECT id, id, encounter_id, 'correction', 1, 1, 1, ward, '', '', '', '', 'pending', now(), now() FROM episodes WHERE subject_id = STAY`,
		"an open bundle": `
			INSERT INTO sepsis_bundles (id, encounter_id, ward, protocol, status, time_zero, elements, out_of_order, version, opened_at, opened_by, ended_by, end_reason,
			                            bundle_group, definition)
			VALUES (STAY, STAY, '4B', 'aki', 'open', now(), '[]', false, 1, now(), '', '', '', 'aki', '{}')`,
		"an open case": `
			INSERT INTO cases (id, consumer_group, topic, record_partition, record_offset, record_time, headers, encounter_id, cause_code, cause, status, attempts, parked_at)
			VALUES (STAY, '', '', 0, 0, now(), '{}', STAY, '', '', 'waiting', 1, now())`,
	}
	stays := map[string]scoringtest.Stay{}
	whole := map[string]int{}
	for reason, change := range reasons {
		stays[reason] = h.pastStay()
		h.exec(change, stays[reason])
		whole[reason] = h.rows(stays[reason])
	}
	finished := h.pastStay()
	h.exec(fmt.Sprintf(summary, "signed", "signed"), finished)

	h.apply(keepAYear, nextYear())

	assert.Zero(t, h.rows(finished))
	for reason, stay := range stays {
		assert.Equal(t, whole[reason], h.rows(stay), reason)
	}
}

func TestAStayThatReopensWhileItIsBeingRemovedIsKept(t *testing.T) {
	h := open(t)
	stay := h.pastStay()
	var removing errgroup.Group
	h.Do(func(tx *postgres.Tx) error {
		if err := h.Intake.CancelDischarge(t.Context(), tx, scoringtest.Physician, stay.ID); err != nil {
			return err
		}
		removing.Go(func() error { return expireNextYear(h.DB) })
		testenv.Eventually(t, func() error {
			waiting := h.Count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND $1::uuid IS NOT NULL", stay.ID)
			return testenv.Unless(waiting == 1, "the removal is not waiting for the stay")
		})
		return nil
	})
	require.NoError(t, removing.Wait())
	assert.Equal(t, 1, h.Count("SELECT count(*) FROM encounters WHERE id = $1 AND status = 'active'", stay.ID))
	assert.Equal(t, 1, h.Count("SELECT count(*) FROM reading_sets WHERE encounter_id = $1", stay.ID))
}

func TestAFoldedStayOutlastsItsTwinAndThePatientGoesWithTheLast(t *testing.T) {
	h := open(t)
	folded := h.Admit("4B")
	twin := h.Admit("4B")
	alias := folded.Patient()
	patient := twin.Patient()
	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Merge(t.Context(), tx, scoringtest.Physician, patient, alias)
	})
	records := func() int {
		return h.Count("SELECT count(*) FROM patients WHERE $1 IN (id, merged_into)", patient.ID)
	}

	h.apply(keepAYear, nextYear())
	assert.Positive(t, h.rows(folded))

	h.discharge(twin)
	h.apply(keepAYear, nextYear())
	assert.Zero(t, h.rows(twin))
	assert.Equal(t, 2, records())

	h.apply(keepAYear, nextYear())
	assert.Zero(t, h.rows(folded))
	assert.Zero(t, records())
	for _, id := range []uuid.UUID{patient.ID, alias.ID} {
		assert.Equal(t, 1, h.Count("SELECT count(*) FROM audit_entries WHERE patient_id = $1 AND action = 'patient.expire'", id))
	}
}

func TestProcessesRemoveALongStayTogetherAndAuditItOnce(t *testing.T) {
	h := open(t)
	long := h.pastStay()
	h.exec(`INSERT INTO scores (encounter_id, name, at, complete) SELECT STAY, 'gcs', now() - n * interval '1 s', false FROM generate_series(1, 12000) n`, long)
	current := h.Admit("4B")

	var processes errgroup.Group
	for range 3 {
		processes.Go(func() error { return expireNextYear(h.DB) })
	}
	require.NoError(t, processes.Wait())

	assert.Zero(t, h.rows(long))
	assert.Equal(t, 1, h.Count("SELECT count(*) FROM audit_entries WHERE encounter_id = $1 AND action = 'encounter.expire'", long.ID))
	assert.Equal(t, 1, h.Count("SELECT count(*) FROM audit_entries WHERE encounter_id = $1 AND action = 'encounter.admitted'", long.ID))
	assert.Positive(t, h.rows(current))
}

func TestAPartitionIsDroppedWithItsLastStay(t *testing.T) {
	h := open(t)
	h.pastStay()
	last := h.Admit("4B")
	require.NoError(t, h.DB.AddPartitions(t.Context(), nextYear()))
	h.apply(keepAYear, nextYear())
	before := h.partitions()
	require.Subset(t, before, []string{"reading_sets_first", "scores_first"})

	h.discharge(last)
	h.apply(keepAYear, nextYear())

	after := h.partitions()
	assert.ElementsMatch(t, before, append(after, "reading_sets_first", "scores_first"), "those that stays may yet begin in are kept")
}

func TestOnlyAnExpiredStaysHistoryCanBeDeleted(t *testing.T) {
	h := open(t)
	stay := h.pastStay()
	for _, change := range []string{"DELETE FROM alert_history", "UPDATE alert_history SET note = ''"} {
		_, err := h.DB.Exec(t.Context(), change+" WHERE subject_id = $1", stay.ID)
		assert.ErrorContains(t, err, "append-only")
	}
}

func TestARoleWithoutSchemaRightsRemovesRowsAndLeavesPartitions(t *testing.T) {
	h := open(t)
	stay := h.pastStay()
	before := h.partitions()
	role := testenv.UniqueName()
	h.exec(fmt.Sprintf("CREATE ROLE %s; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO %[1]s", role), stay)
	service := testenv.Open(t, h.DB.Config().ConnString()+"&role="+role)

	require.NoError(t, service.AddPartitions(t.Context(), nextYear()))
	require.NoError(t, expireNextYear(service))

	assert.Zero(t, h.rows(stay))
	assert.Equal(t, before, h.partitions())
}

func TestARunSaysHowManyStaysWent(t *testing.T) {
	h := open(t)
	h.pastStay()
	h.pastStay()
	h.Admit("4B")

	assert.NotContains(t, h.apply(keepAll, nextYear()), "RemoveExpiredStays")
	deleted := h.apply(keepAYear, nextYear())
	assert.EqualValues(t, 2, deleted["RemoveExpiredStays"])
	assert.EqualValues(t, 2, deleted["DeleteRemovedStaysReadings"])
	assert.Zero(t, h.apply(keepAYear, nextYear())["RemoveExpiredStays"])
}

func TestAWorkerThatKeepsStaysRemovesNoneForAnotherWorkersRun(t *testing.T) {
	h := open(t)
	stay := h.pastStay()
	rows := h.rows(stay)
	activities := retention.Activities{Keep: keepAll, DB: h.DB, Now: nextYear}

	_, err := activities.RemoveExpiredStays(t.Context())

	require.NoError(t, err)
	assert.Equal(t, rows, h.rows(stay))
}
