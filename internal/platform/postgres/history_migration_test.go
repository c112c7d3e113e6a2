package postgres_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/projection/timeline"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestAlertsFromBeforeTheHistoryGetOneAndCarryOn(t *testing.T) {
	t.Parallel()
	const beforeHistory = 21
	ctx := t.Context()
	database := testenv.Open(t, testenv.EmptyDatabaseURL(t))
	old, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(database.Pool), os.DirFS("migrations"))
	require.NoError(t, err)
	_, err = old.UpTo(ctx, beforeHistory)
	require.NoError(t, err)
	require.NoError(t, old.Close())
	rows, err := os.ReadFile("testdata/alerts_before_history.sql")
	require.NoError(t, err)
	_, err = database.Exec(ctx, string(rows))
	require.NoError(t, err)
	_, err = database.Migrate(ctx)
	require.NoError(t, err)

	stayOn := func(ward string) (id uuid.UUID) {
		require.NoError(t, database.QueryRow(ctx, "SELECT id FROM encounters WHERE ward = $1", ward).Scan(&id))
		return id
	}
	change := func(ward string, do func(*alerts.Subject)) {
		require.NoError(t, database.InTx(ctx, func(tx *postgres.Tx) error {
			return alerts.Update(ctx, tx, policies.NewLive(policy.Default()), stayOn(ward), func(account *alerts.Subject) error {
				do(account)
				return nil
			})
		}))
	}
	for ward, want := range map[string]struct {
		escalating bool
		story      []string
	}{
		"worsened": {true, []string{
			"^raised critical : .*were not kept$", "^acknowledged critical synthetic nurse", "^worsened critical : .*Potassium 8.0$",
			"^page_declined critical synthetic nurse: .*— in theatre$",
		}},
		"concerns": {false, []string{
			"^raised urgent synthetic nurse: .*Chest pain$", "^worsened urgent synthetic nurse: .*Family asking for update$",
			"^acknowledged urgent synthetic nurse", "^snoozed urgent synthetic nurse: Snoozed until .*— doctor is there$",
		}},
		"joined after the answer": {false, []string{"^raised .*Pressure", "^acknowledged .*Pressure", "^raised .*GCS"}},
		"caller resolved": {true, []string{
			"^raised .*Pressure", "^acknowledged .*Pressure", "^persisted .*Pressure", "^raised .*grey", "^resolved .*— wrong patient$",
		}},
		"eased":        {false, []string{"^raised critical : .*It later read: Potassium 5.7"}},
		"comfort care": {false, []string{"^raised critical : .*Potassium 7.1"}},
	} {
		entries, err := timeline.Read(ctx, database, time.UTC, timeline.Query{EncounterID: stayOn(ward), Limit: 100})
		require.NoError(t, err)
		var story []string
		for _, entry := range entries {
			if entry.Kind != "page" {
				story = append(story, fmt.Sprintf("%s %s %s: %s", entry.Kind, entry.Severity, entry.Actor, entry.Text))
			}
		}
		if assert.Len(t, story, len(want.story), ward) {
			for i, pattern := range want.story {
				assert.Regexp(t, pattern, story[i], ward)
			}
		}
		change(ward, func(account *alerts.Subject) {
			episode := account.OpenEpisode()
			assert.Equal(t, want.escalating, episode != nil && episode.Answered < episode.LastPageRequest(), ward)
			assert.Equal(t, want.escalating, len(account.Unanswered()) > 0, ward)
		})
	}

	asks, err := dischargedb.New(database).AsksOfStay(ctx, dischargedb.AsksOfStayParams{EncounterID: stayOn("worsened"), Until: time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)})
	require.NoError(t, err)
	require.Len(t, asks, 2)
	assert.Equal(t, []string{"synthetic nurse", ""}, []string{asks[0].AnsweredBy, asks[1].AnsweredBy})
	change("worsened", func(account *alerts.Subject) {
		account.AnswerPage(triage.Page{PageRequest: 1}, "a nurse")
		assert.Len(t, account.Unanswered(), 1, "the first page did not show the worsening")
		account.AnswerPage(triage.Page{PageRequest: 2}, "a nurse")
		assert.Equal(t, 2, account.OpenEpisode().Answered)
	})
	change("comfort care", func(account *alerts.Subject) {
		account.Care = triage.Monitored
		account.ApplyCare()
		assert.Len(t, account.Unanswered(), 1)
	})
	_, err = database.Exec(ctx, "UPDATE alert_history SET note = ''")
	assert.ErrorContains(t, err, "append-only")
}
