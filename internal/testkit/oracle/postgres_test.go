package oracle_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/oracle"
	"github.com/vigil-health/vigil/internal/testkit/oracle/oracletest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// Here the order of arrival, and each step of a correction, is as the story tells it.
func TestIntakeAndTheScorersPageForEveryPlainDangerAndNoWellPatient(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	for seed := range testenv.Volume(60, 250) {
		story := oracle.New(seed)
		now := postgres.Now()
		hospital.Start = now.Add(-oracle.StayLength)
		stay := hospital.AdmitBorn("4B", new(now.AddDate(0, -story.AgeMonths, -1)))
		play(stay, story, now)
		hospital.Recheck(5 * time.Minute)
		assert.Equal(t, story.MustPage, stay.PageRequests() > 0, story.String())
	}
}

func play(stay scoringtest.Stay, story oracle.Story, now time.Time) {
	type taken struct {
		measure string
		ago     time.Duration
	}
	ids := map[taken]uuid.UUID{}
	for _, step := range story.Steps {
		switch {
		case step.Set != nil:
			submission := intake.Submission{Backfill: step.Set.IsBackfill}
			for _, value := range step.Set.Values {
				submission.Readings = append(submission.Readings, reportOf(value, now.Add(-step.Set.Ago), step.Set.Monitor))
			}
			for i, outcome := range stay.Submit(submission) {
				ids[taken{step.Set.Values[i].Measure, step.Set.Ago}] = outcome.Reading.ID
			}
		case step.Order != nil:
			stay.Order(oracletest.Order(*step.Order, now))
		case step.Correction.Value.Value == "":
			stay.Withdraw(ids[taken{step.Correction.Value.Measure, step.Correction.Ago}])
		default:
			stay.Amend(ids[taken{step.Correction.Value.Measure, step.Correction.Ago}], step.Correction.Value.Value)
		}
		stay.Score()
	}
}
