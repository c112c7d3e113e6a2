package scenarios_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/projection/lake"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestTheDocumentedQueriesGiveFiguresWorkedOutByHand(t *testing.T) {
	t.Parallel()
	reader := newLakeReader(t, testenv.S3(t))
	start := time.Date(2026, time.March, 14, 0, 0, 0, 0, time.UTC)
	day := func(n int) time.Time { return start.AddDate(0, 0, n) }
	stay, episode := uuid.New(), uuid.New()
	change := func(seq int64, ward string, at time.Time, discharged *time.Time) lake.Row {
		return lake.Encounter{EventID: uuid.New(), ID: stay, Seq: seq, Ward: ward, RecordedAt: at, AdmittedAt: start, DischargedAt: discharged}
	}
	page := func(request int, ward string, minutes time.Duration) lake.Page {
		return lake.Page{
			ID: uuid.New(), Version: 6, EpisodeID: episode, Request: request, Ward: ward, Rule: "news2", PolicyVersion: 3, Purpose: escalation.Alarm,
			Audience: triage.ForWard, RequestedAt: start, CreatedAt: start, AnsweredAt: new(start.Add(minutes * time.Minute)),
		}
	}
	answered := page(1, "4B", 2)
	unanswered := answered
	unanswered.Version, unanswered.AnsweredAt = 5, nil
	bundle := func(id uuid.UUID, version int64, status care.Status, element care.ElementStatus) lake.Row {
		return lake.Bundle{
			EventID: uuid.New(), ID: id, Version: version, Ward: "4B", Protocol: "hour-1", Status: status, OpenedAt: start,
			Elements: []lake.Element{{Name: "lactate", Status: element, DueAt: &start}},
		}
	}
	score := func(at, recorded, total int, removed bool) lake.Row {
		return lake.Score{EncounterID: stay, Name: "news2", EffectiveAt: day(at), RecordedAt: day(recorded), Total: &total, Removed: removed}
	}
	late := uuid.New()
	rows := []lake.Row{
		lake.Observation{ID: uuid.New()}, lake.Alert{ID: uuid.New()},
		// Four days on 4B and one in intensive care. The admission and the discharge were both recorded late.
		change(1, "4B", day(1), nil), change(2, "ICU", day(4), nil), change(3, "ICU", day(9), new(day(5))),
		lake.Encounter{ID: uuid.New(), Ward: "4B", AdmittedAt: start, Status: clinical.Cancelled},
		unanswered, answered, page(1, "4B", 2), page(2, "4B", 12), page(3, "ICU", 1),
		bundle(late, 1, care.Open, "pending"), bundle(late, 2, "late", "late"),
		bundle(uuid.New(), 1, "compliant", "done"), bundle(uuid.New(), 1, "ruled_out", "overdue"),
		score(0, 0, 7, false), score(0, 1, 4, false), score(1, 1, 6, false), score(1, 2, 6, true),
	}
	for _, row := range rows {
		require.NoError(t, lake.Lake{Bucket: reader.bucket}.Stage(t.Context(), lake.ShardOf(row, start, 0), []lake.Row{row}))
	}
	reader.compact()

	views, queries := reader.documented[4], reader.documented[5:]
	want := []string{
		"4B,news2,2,50.0\nICU,news2,1,100.0",
		"4B,3,2,2,7.0,11.0\nICU,3,1,1,1.0,1.0",
		"4B,hour-1,2,50.0",
		"hour-1,lactate,2,1",
		"news2,3,1\nnews2,4,1",
	}
	require.Len(t, queries, len(want))
	for i, query := range queries {
		assert.Equal(t, want[i], reader.rows(views+query), query)
	}
}
