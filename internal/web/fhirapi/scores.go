package fhirapi

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web/fhirapi/fhirapidb"
)

// scoreKey is written as a score's id: the encounter, the score's name and its time in microseconds.
type scoreKey struct {
	stay uuid.UUID
	name string
	at   time.Time
}

func (k scoreKey) String() string {
	return fhir.ScoreID(k.stay, clinical.ScoreName(k.name), k.at)
}

// parseScoreKey gives, for any other text, a key that finds no score.
func parseScoreKey(text string) (key scoreKey, isKey bool) {
	parts := strings.SplitN(text, "-", 3)
	if len(parts) != 3 {
		return scoreKey{}, false
	}
	stay, badStay := uuid.Parse(parts[0])
	micros, badTime := strconv.ParseInt(parts[2], 10, 57)
	return scoreKey{stay: stay, name: scoreNamed(parts[1]), at: time.UnixMicro(micros)}, badStay == nil && badTime == nil
}

// scoreNamed takes the name as an id has it, or as it is, which is how a search's keys come from Postgres.
func scoreNamed(written string) string {
	for _, table := range clinical.InUse().Tables() {
		if fhir.NameInID(table.Name) == written {
			return string(table.Name)
		}
	}
	return written
}

// readScores passes over the keys that are not a score's.
func (c call) readScores(ctx context.Context, keys []string) (resources, error) {
	var query fhirapidb.ScoresAtParams
	askedAs := map[string]string{}
	for _, text := range keys {
		if key, isKey := parseScoreKey(text); isKey {
			askedAs[key.String()] = text
			query.Encounters = append(query.Encounters, key.stay)
			query.Names = append(query.Names, key.name)
			query.Times = append(query.Times, key.at)
		}
	}
	rows, err := fhirapidb.New(c.tx).ScoresAt(ctx, query)
	if err != nil {
		return nil, err
	}
	stayIDs := make([]uuid.UUID, len(rows))
	for i, row := range rows {
		stayIDs[i] = row.EncounterID
	}
	about, err := c.readStays(ctx, "score.read", stayIDs)
	if err != nil {
		return nil, err
	}
	found := resources{}
	for _, row := range rows {
		observation, err := scoreOf(row)
		if err != nil {
			return nil, err
		}
		observation.Meta.LastUpdated = fhir.Instant(row.UpdatedAt)
		observation.Subject, observation.Encounter = about.references(row.EncounterID)
		found[askedAs[observation.ID]] = observation
	}
	return found, nil
}

func scoreOf(row fhirapidb.ScoresAtRow) (fhir.Observation, error) {
	name := clinical.ScoreName(row.Name)
	id := scoreKey{stay: row.EncounterID, name: string(name), at: row.At}.String()
	if row.Detail == nil {
		return fhir.NewRemovedScore(id, name, row.At), nil
	}
	stored := models.ExplainedScore{EncounterID: row.EncounterID, Name: name, At: row.At, Detail: row.Detail, Particulars: row.Particulars}
	score, err := chart.Score(stored)
	if err != nil {
		return fhir.Observation{}, err
	}
	return fhir.NewScore(id, &score), nil
}

var scoreStatuses = []string{string(fhir.Final), string(fhir.Preliminary), string(fhir.EnteredInError)}

// searchUpdatedScores takes the stays, the scores and the span of clinical time from the rest of the query.
func (c call) searchUpdatedScores(ctx context.Context, s *search, asked fhirapidb.SearchObservationsParams) ([]match, error) {
	updated, err := c.updatesAskedFor(ctx, s, "score_changes")
	if err != nil {
		return nil, err
	}
	after, _ := parseScoreKey(s.after.Key) // the first page has none
	rows, err := fhirapidb.New(postgres.ByValue(c.tx)).ScoresUpdated(ctx, fhirapidb.ScoresUpdatedParams{
		Encounters: asked.Encounters, Names: asked.Scores, Statuses: statusesAskedFor(s, scoreStatuses),
		TakenSince: asked.Since, TakenUntil: asked.Until, Since: updated.since, Until: updated.until,
		AfterTime: s.timeOf(s.after), AfterEncounter: after.stay, AfterName: after.name, AfterAt: after.at,
		NewestFirst: s.newestFirst, RowLimit: asked.RowLimit,
	})
	if err != nil {
		return nil, err
	}
	matches := make([]match, len(rows))
	for i, row := range rows {
		matches[i] = s.matchAt(row.UpdatedAt, scoreKey{stay: row.EncounterID, name: row.Name, at: row.At}.String())
	}
	return matches, nil
}
