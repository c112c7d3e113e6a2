package fhirapi

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web/fhirapi/fhirapidb"
)

var errScoresOnly = problem.Forbidden("of Observations, the integration role may read only scores")

// series is a measure or a score, with all that a search can ask for it by.
type series struct {
	name     string
	isScore  bool
	category string
	codes    []terminology.Code
}

func everySeries() (all []*series) {
	for _, definition := range clinical.InUse().Measures() {
		measure := definition.Measure
		codes := terminology.CodesFor(measure)
		if fhir.IsPressure(measure) {
			codes = append(codes, terminology.BloodPressurePanel)
		}
		all = append(all, &series{name: string(measure), category: fhir.Category(measure), codes: codes})
	}
	for _, name := range rules.ScoreNames() {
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

func (c call) searchObservations(ctx context.Context, s *search) ([]match, error) {
	query := fhirapidb.SearchObservationsParams{NewestFirst: s.newestFirst, AfterKey: s.after.Key, RowLimit: int(s.count) + 1}
	named, err := c.named(ctx, s, fhir.TypeObservation, nil)
	if err != nil {
		return nil, err
	}
	query.Encounters, err = c.staysAskedFor(ctx, s)
	if err != nil {
		return nil, err
	}
	taken, err := spanAskedFor(s, "date")
	if err != nil {
		return nil, err
	}
	query.Since = taken.since
	query.Until = taken.until
	for _, asked := range seriesAskedFor(s) {
		if asked.isScore {
			query.Scores = append(query.Scores, asked.name)
		} else {
			query.Measures = append(query.Measures, asked.name)
		}
	}
	wantsOnlyReadings := named != nil || len(query.Scores) == 0 && len(query.Measures) > 0
	switch {
	case s.scoresOnly && wantsOnlyReadings:
		return nil, errScoresOnly
	case s.byUpdate && wantsOnlyReadings:
		return nil, badRequest("%s finds scores, and not readings", lastUpdated)
	case s.byUpdate && query.Encounters == nil && c.reach != nil:
		return nil, errNameAPatient
	case s.byUpdate:
		return c.searchUpdatedScores(ctx, s, query)
	case s.given.Has("status"):
		return nil, badRequest("status narrows only a search by %s", lastUpdated)
	case named == nil && query.Encounters == nil:
		return nil, badRequest("search for Observations by patient, encounter or identifier, or for scores by %s", lastUpdated)
	case s.scoresOnly:
		query.Measures = nil
	}
	if slices.Contains(query.Measures, string(clinical.DiastolicBP)) {
		query.Measures = append(query.Measures, string(clinical.SystolicBP))
	}
	if named != nil {
		return c.searchNamedReadings(ctx, s, named, query)
	}

	if s.after != (match{}) {
		query.AfterTime = s.timeOf(s.after)
	}
	taken = taken.within(s.remaining())
	query.Since = taken.since
	query.Until = taken.until
	rows, err := fhirapidb.New(postgres.ByValue(c.tx)).SearchObservations(ctx, query)
	if err != nil {
		return nil, err
	}
	matches := make([]match, len(rows))
	for i, row := range rows {
		matches[i] = s.matchAt(row.At, row.Key)
	}
	return matches, nil
}

// searchNamedReadings applies the rest of a query to the few readings that _id and identifier allow.
func (c call) searchNamedReadings(ctx context.Context, s *search, named []uuid.UUID, query fhirapidb.SearchObservationsParams) ([]match, error) {
	var readings []models.Observation
	for _, id := range named {
		latest, err := c.latestVersion(ctx, id)
		if postgres.IsNoRows(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		inReach, err := c.reach.Keep(ctx, c.tx, access.Stay, []uuid.UUID{latest.EncounterID})
		if err != nil {
			return nil, err
		}
		inStay := len(inReach) > 0 && (query.Encounters == nil || slices.Contains(query.Encounters, latest.EncounterID))
		inSpan := !latest.EffectiveAt.Before(query.Since) && latest.EffectiveAt.Before(query.Until)
		if inStay && inSpan && latest.Status == clinical.Current && slices.Contains(query.Measures, string(latest.Measure)) {
			readings = append(readings, latest)
		}
	}
	others, err := c.otherPressures(ctx, readings)
	if err != nil {
		return nil, err
	}
	var matches []match
	for _, reading := range readings {
		found := s.matchAt(reading.EffectiveAt, reading.ID.String())
		inPanel := reading.Measure == clinical.DiastolicBP && others[reading.ID] != nil
		onEarlierPage := s.after != (match{}) && found.compare(s.after) <= 0
		if !inPanel && !onEarlierPage {
			matches = append(matches, found)
		}
	}
	slices.SortFunc(matches, match.compare)
	return slices.Compact(matches), nil
}

// matchAt ranks by time, in microseconds, which are negative when the newest come first.
func (s *search) matchAt(at time.Time, key string) match {
	if s.newestFirst {
		return match{Rank: -at.UnixMicro(), Key: key}
	}
	return match{Rank: at.UnixMicro(), Key: key}
}

func (s *search) timeOf(m match) time.Time {
	if s.newestFirst {
		return time.UnixMicro(-m.Rank)
	}
	return time.UnixMicro(m.Rank)
}

func (m match) compare(other match) int {
	return cmp.Or(cmp.Compare(m.Rank, other.Rank), cmp.Compare(m.Key, other.Key))
}
