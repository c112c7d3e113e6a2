package lake

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/projection/lake/lakedb"
)

const scoresPerPage = 5000

// Score is a score as it was written at one time, or word that it was taken away. A correction adds a row with a later RecordedAt.
type Score struct {
	RecordedAt    time.Time              `parquet:"recorded_at,timestamp(microsecond),delta"`
	EncounterID   uuid.UUID              `parquet:"encounter_id,uuid"`
	Name          clinical.ScoreName     `parquet:"name,dict"`
	EffectiveAt   time.Time              `parquet:"effective_at,timestamp(microsecond),delta"`
	Ward          string                 `parquet:"ward,dict"`
	Removed       bool                   `parquet:"removed"`
	Total         *int                   `parquet:"total"`
	Complete      bool                   `parquet:"complete"`
	Risk          clinical.Risk          `parquet:"risk,optional,dict"`
	Severity      clinical.Severity      `parquet:"severity,optional,dict"`
	Red           bool                   `parquet:"red"`
	RuleVersion   string                 `parquet:"rule_version,optional,dict"`
	PolicyVersion clinical.PolicyVersion `parquet:"policy_version,optional"`
}

func (Score) kind() Kind           { return Scores }
func (s Score) identity() identity { return identity{subject: s.EncounterID} }
func (s Score) about() uuid.UUID   { return s.EncounterID }

func (s Score) change() change {
	// A score has no id of its own.
	id := uuid.NewSHA1(s.EncounterID, strconv.AppendInt([]byte(s.Name+" "), s.EffectiveAt.UnixMicro(), 10))
	return change{subject: id, number: s.RecordedAt.UnixMicro()}
}

// verdict is what the lake takes from a score's explanation.
type verdict struct {
	Risk          clinical.Risk          `json:"risk"`
	Severity      clinical.Severity      `json:"severity"`
	Red           bool                   `json:"red"`
	RuleVersion   string                 `json:"rule_version"`
	PolicyVersion clinical.PolicyVersion `json:"policy_version"`
}

// scoreSpan is a stretch of clinical time in which a stay has scores of one name.
type scoreSpan = lakedb.ChangedScoreSpansRow

// sortScores takes the scores of a span that last changed in the sorter's period.
func (s *sorter) sortScores(ctx context.Context, span scoreSpan, moves []lakedb.MovesForLakeRow) error {
	query := lakedb.ScoresForLakeParams{
		EncounterID: span.EncounterID, Name: span.Name, FirstAt: span.FirstAt, LastAt: span.LastAt, Since: s.since, Until: s.until, RowLimit: scoresPerPage,
	}
	route := routeOf(span.EncounterID)
	for {
		stored, err := lakedb.New(s.db).ScoresForLake(ctx, query)
		if err != nil {
			return fmt.Errorf("read the %s scores of encounter %s: %w", span.Name, span.EncounterID, err)
		}
		for _, score := range stored {
			said, err := s.verdictOf(ctx, score)
			if err != nil {
				return fmt.Errorf("read a %s score of encounter %s: %w", span.Name, span.EncounterID, err)
			}
			s.add(route, score.UpdatedAt, []Row{Score{
				RecordedAt: score.UpdatedAt, EncounterID: span.EncounterID, Name: clinical.ScoreName(span.Name), EffectiveAt: score.At,
				Ward: wardAt(moves, score.At), Removed: score.Removed, Total: score.Total, Complete: score.Complete,
				Risk: said.Risk, Severity: said.Severity, Red: said.Red, RuleVersion: said.RuleVersion, PolicyVersion: said.PolicyVersion,
			}})
		}
		if err := s.spillIfFull(ctx); err != nil || len(stored) < scoresPerPage {
			return err
		}
		// The limit may have parted two rows of one time, so the next page starts with it.
		query.FirstAt = stored[len(stored)-1].At
	}
}

// verdictOf reads each shape once, since a hospital has few.
func (s *sorter) verdictOf(ctx context.Context, score lakedb.ScoresForLakeRow) (said verdict, err error) {
	if score.Removed {
		return verdict{}, nil
	}
	if score.Shape == nil { // format version 1 stored it whole
		err := json.Unmarshal([]byte(score.Detail), &said)
		return said, err
	}
	if known, found := s.verdicts[*score.Shape]; found {
		return known, nil
	}
	detail, err := lakedb.New(s.db).ShapeForLake(ctx, *score.Shape)
	if err != nil {
		return said, err
	}
	if err := json.Unmarshal([]byte(detail), &said); err != nil {
		return said, err
	}
	s.verdicts[*score.Shape] = said
	return said, nil
}

// wardAt is where the patient was at a clinical time, or where they first were.
func wardAt(moves []lakedb.MovesForLakeRow, at time.Time) (ward string) {
	for i, move := range moves {
		if i == 0 || !move.At.After(at) {
			ward = move.Ward
		}
	}
	return ward
}
