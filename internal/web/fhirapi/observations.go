package fhirapi

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web/fhirapi/fhirapidb"
)

// readObservation gives a reading under the id of its first version, which is the one that a FHIR client knows.
func (c call) readObservation(ctx context.Context, id string) (fhir.Resource, error) {
	if parts := strings.Split(id, "-"); len(parts) == 3 {
		return c.readScore(ctx, id, parts)
	}
	first, err := lookUp(ctx, fhir.TypeObservation, id, chartdb.New(c.tx).GetObservation)
	for err == nil && first.Replaces != nil {
		first, err = chartdb.New(c.tx).GetObservation(ctx, *first.Replaces)
	}
	if err != nil {
		return nil, err
	}
	versions, err := chart.Versions(ctx, c.tx, first.ID)
	if err != nil {
		return nil, err
	}
	latest := versions[len(versions)-1]
	other, err := inbox.OtherPressure(ctx, c.tx, latest)
	if err != nil {
		return nil, err
	}
	version := *cmp.Or(latest.EndedSeq, &latest.Seq)
	var partner *clinical.Reading
	if other != nil {
		partner = new(chart.Reading(*other))
		version = max(version, other.Seq)
	}
	observation := fhir.NewObservation(new(chart.Reading(latest)), partner)
	observation.ID = first.ID.String()
	observation.Meta.VersionID = fmt.Sprint(version)
	if latest.Status == clinical.Withdrawn {
		observation.Status = fhir.EnteredInError
	} else if len(versions) > 1 || other != nil && other.Replaces != nil {
		observation.Status = fhir.Corrected
	}
	_, observation.Subject, observation.Encounter, err = c.about(ctx, first.EncounterID, "observation.read")
	if err != nil {
		return nil, err
	}
	observation.Identifier, err = c.identifiersOf(ctx, first.ID, nil)
	return observation, err
}

// readScore takes an id that is the encounter, the score's name and its time in microseconds.
func (c call) readScore(ctx context.Context, id string, parts []string) (fhir.Resource, error) {
	// An id that cannot be read finds no score.
	stay, _ := uuid.Parse(parts[0])
	micros, _ := strconv.ParseUint(parts[2], 10, 56)
	row, err := fhirapidb.New(c.tx).ScoreAt(ctx, fhirapidb.ScoreAtParams{
		EncounterID: stay, Name: clinical.ScoreName(parts[1]), At: time.UnixMicro(int64(micros)),
	})
	if postgres.IsNoRows(err) {
		return nil, problem.NotFound("there is no Observation/%.64s", id)
	}
	if err != nil {
		return nil, err
	}
	score, err := chart.Score(row)
	if err != nil {
		return nil, err
	}
	observation := fhir.NewScore(id, &score)
	_, observation.Subject, observation.Encounter, err = c.about(ctx, stay, "score.read")
	return observation, err
}

// series is a measure or a score, with all that a search can ask for it by.
type series struct {
	name     string
	isScore  bool
	category string
	codes    []terminology.Code
}

func everySeries() (all []*series) {
	for _, definition := range clinical.Catalogue() {
		measure := definition.Measure
		codes := terminology.CodesFor(measure)
		if fhir.IsPressure(measure) {
			codes = append(codes, terminology.BloodPressurePanel)
		}
		all = append(all, &series{name: string(measure), category: fhir.Category(measure), codes: codes})
	}
	for _, name := range rules.ScoreNames {
		all = append(all, &series{name: string(name), isScore: true, category: fhir.ScoreCategory, codes: fhir.ScoreCodes(name)})
	}
	return all
}

func seriesAskedFor(s *search) []*series {
	all := everySeries()
	having := func(codesOf func(*series) []terminology.Code) func(string) ([]*series, error) {
		return func(token string) ([]*series, error) {
			wanted, anySystem := fhir.ParseToken(token)
			meaning, _ := terminology.Lookup(terminology.NewCode(cmp.Or(wanted.System, "LN"), wanted.Value))
			return slices.DeleteFunc(slices.Clone(all), func(candidate *series) bool {
				return candidate.name != string(meaning.Measure) && !slices.ContainsFunc(codesOf(candidate), func(code terminology.Code) bool {
					return code.Code == wanted.Value && (anySystem || string(code.System) == wanted.System)
				})
			}), nil
		}
	}
	// Neither lookup can fail.
	asked, _ := narrow(s, all, having(func(candidate *series) []terminology.Code { return candidate.codes }), "code")
	asked, _ = narrow(s, asked, having(func(candidate *series) []terminology.Code {
		return []terminology.Code{{System: fhir.CategorySystem, Code: candidate.category}}
	}), "category")
	return asked
}

func spanAskedFor(s *search) (since, until time.Time, err error) {
	since = clinical.Beginning
	until = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, value := range s.given["date"] {
		comparison := strings.TrimRight(value[:min(2, len(value))], "0123456789")
		// An offset's plus sign arrives as a space from a client that did not escape it.
		from, after, err := fhir.DateTime(strings.ReplaceAll(value[len(comparison):], " ", "+")).Span()
		bounds, known := map[string][2]time.Time{
			"": {from, after}, "eq": {from, after}, "ge": {from, until}, "gt": {after, until}, "le": {since, after}, "lt": {since, from},
		}[comparison]
		if err != nil || !known || from.IsZero() {
			return since, until, badRequest("date takes eq, ge, gt, le or lt, and a date or a time with its offset, not %.60q", value)
		}
		since = slices.MaxFunc([]time.Time{since, bounds[0]}, time.Time.Compare)
		until = slices.MinFunc([]time.Time{until, bounds[1]}, time.Time.Compare)
	}
	return since, until, nil
}

func (c call) searchObservations(ctx context.Context, s *search) ([]match, error) {
	query := fhirapidb.SearchObservationsParams{
		Direction: 1, AfterRank: cmp.Or(s.after.Rank, math.MinInt64), AfterKey: s.after.Key, RowLimit: s.count + 1,
	}
	if s.newestFirst {
		query.Direction = -1
	}
	named, err := c.named(ctx, s, fhir.TypeObservation, nil)
	if err != nil {
		return nil, err
	}
	query.Encounters, err = c.staysAskedFor(ctx, s)
	if err != nil {
		return nil, err
	}
	query.Since, query.Until, err = spanAskedFor(s)
	if err != nil {
		return nil, err
	}
	if named == nil && query.Encounters == nil {
		return nil, badRequest("search for Observations by patient, encounter or identifier")
	}
	for _, asked := range seriesAskedFor(s) {
		if !asked.isScore {
			query.Measures = append(query.Measures, asked.name)
		} else if named == nil {
			query.Scores = append(query.Scores, asked.name)
		}
	}
	if slices.Contains(query.Measures, string(clinical.DiastolicBP)) {
		query.Measures = append(query.Measures, string(clinical.SystolicBP))
	}
	if named != nil {
		query.Ids = []uuid.UUID{}
	}
	anyStay := query.Encounters == nil
	for _, id := range named {
		versions, err := chart.Versions(ctx, c.tx, id)
		if postgres.IsNoRows(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		query.Ids = append(query.Ids, versions[len(versions)-1].ID)
		if anyStay {
			query.Encounters = append(query.Encounters, versions[0].EncounterID)
		}
	}
	rows, err := fhirapidb.New(c.tx).SearchObservations(ctx, query)
	matches := make([]match, len(rows))
	for i, row := range rows {
		matches[i] = match(row)
	}
	return matches, err
}
