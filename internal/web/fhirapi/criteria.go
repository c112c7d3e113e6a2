package fhirapi

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/outbound"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

var criteriaParameters = []string{"patient", "subject", "code", "category"}

var errNotAPatient = problem.Invalid("criteria", "patient must be the id that Vigil gave a Patient")

// wantsOf reads a Subscription's criteria as the same search would be read. It refuses any that could never find anything.
func wantsOf(criteria string) (outbound.Wants, error) {
	var wants outbound.Wants
	name, rawQuery, _ := strings.Cut(strings.TrimPrefix(criteria, "/"), "?")
	k, _ := kindOf(fhir.Type(name))
	if k.name != fhir.TypeFlag && k.name != fhir.TypeObservation {
		return wants, problem.Invalid("criteria", "must search Flag, or Observation for early warning scores, as in Observation?code=news2")
	}
	query, err := parseQuery(rawQuery)
	if err != nil {
		return wants, err
	}
	s, err := newSearch(k, query)
	if err != nil {
		return wants, problem.Invalid("criteria", "%v", err)
	}
	for given := range s.given {
		if !slices.Contains(criteriaParameters, given) {
			return wants, problem.Invalid("criteria", "can have %s, but not %s", strings.Join(criteriaParameters, ", "), given)
		}
	}
	// None of these lookups can fail.
	wants.Patients, _ = narrow(s, nil, byID, "patient", "subject")
	if wants.Patients != nil && len(wants.Patients) == 0 {
		return wants, errNotAPatient
	}
	if k.name == fhir.TypeFlag {
		wants.Alerts = true
		wants.Scores = []string{}
		wants.Rules, _ = narrow(s, nil, rulesWithCode, "code")
		wants.Severities, _ = narrow(s, severities, severitiesInCategory, "category")
		if len(wants.Severities) == 0 || wants.Rules != nil && len(wants.Rules) == 0 {
			return wants, problem.Invalid("criteria", "a Flag's code is its rule, and its category is clinical or one of %v", severities)
		}
		return wants, nil
	}
	wants.Scores, err = scoresWanted(s)
	return wants, err
}

// checkNames refuses a rule or a patient that does not exist, rather than leave the subscriber waiting.
func (c call) checkNames(ctx context.Context, wants outbound.Wants) error {
	for _, rule := range wants.Rules {
		if !c.Inbox.Intake.Policy.Current().HasRule(clinical.Rule(rule)) {
			return problem.Invalid("criteria", "a Flag's code is its rule, and there is no rule %.60q", rule)
		}
	}
	for _, id := range wants.Patients {
		_, err := chartdb.New(c.tx).GetPatient(ctx, id)
		if postgres.IsNoRows(err) {
			return errNotAPatient
		}
		if err != nil {
			return fmt.Errorf("read patient %s: %w", id, err)
		}
	}
	return nil
}

// scoresWanted refuses a code that is never sent, rather than leave its subscriber waiting.
// Criteria with no code give nil, for any score, those of later policies included.
func scoresWanted(s *search) ([]string, error) {
	sent := outbound.SentScores()
	refusal := problem.Invalid("criteria", "the only Observations that are sent are the early warning scores: code %s, in the category %s",
		strings.Join(sent, ", "), fhir.ScoreCategory)
	var names []string
	for _, asked := range seriesAskedFor(s) {
		switch {
		case asked.isScore && slices.Contains(sent, asked.name):
			names = append(names, asked.name)
		case s.given.Has("code"):
			return nil, refusal
		}
	}
	if len(names) == 0 {
		return nil, refusal
	}
	if !s.given.Has("code") {
		return nil, nil
	}
	return names, nil
}
