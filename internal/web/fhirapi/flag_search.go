package fhirapi

import (
	"context"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web/fhirapi/fhirapidb"
)

var (
	flagStatuses = []string{"active", "inactive", "entered-in-error"}
	severities   = []string{string(clinical.Warning), string(clinical.Urgent), string(clinical.Critical)}
)

func (c call) searchFlags(ctx context.Context, s *search) ([]match, error) {
	stays, err := c.staysAskedFor(ctx, s)
	if err != nil {
		return nil, err
	}
	if stays == nil && !s.byUpdate || s.given.Has("_id") {
		return nil, badRequest("search for Flags by patient, encounter or %s", lastUpdated)
	}
	if stays == nil && c.reach != nil {
		return nil, errNameAPatient
	}
	query := fhirapidb.SearchFlagsParams{After: s.afterID(), Encounters: stays, Statuses: statusesAskedFor(s, flagStatuses), RowLimit: s.count + 1}
	// Neither lookup can fail.
	query.Rules, _ = narrow(s, nil, rulesWithCode, "code")
	query.Severities, _ = narrow(s, severities, severitiesInCategory, "category")
	if s.byUpdate {
		return c.searchUpdatedFlags(ctx, s, query)
	}
	return matchesOf(fhirapidb.New(postgres.ByValue(c.tx)).SearchFlags(ctx, query))
}

func (c call) searchUpdatedFlags(ctx context.Context, s *search, asked fhirapidb.SearchFlagsParams) ([]match, error) {
	updated, err := c.updatesAskedFor(ctx, s, "alert_updates")
	if err != nil {
		return nil, err
	}
	rows, err := fhirapidb.New(postgres.ByValue(c.tx)).FlagsUpdated(ctx, fhirapidb.FlagsUpdatedParams{
		Encounters: asked.Encounters, Rules: asked.Rules, Severities: asked.Severities, Statuses: asked.Statuses,
		Since: updated.since, Until: updated.until, AfterTime: s.timeOf(s.after), After: asked.After,
		NewestFirst: s.newestFirst, RowLimit: int(asked.RowLimit),
	})
	if err != nil {
		return nil, err
	}
	matches := make([]match, len(rows))
	for i, row := range rows {
		matches[i] = s.matchAt(row.UpdatedAt, row.ID.String())
	}
	return matches, nil
}

func rulesWithCode(token string) ([]string, error) {
	code, anySystem := fhir.ParseToken(token)
	if anySystem || code.System == "urn:vigil:rule" {
		return []string{code.Value}, nil
	}
	return nil, nil
}

func severitiesInCategory(token string) ([]string, error) {
	code, anySystem := fhir.ParseToken(token)
	switch {
	case code.Value == "clinical" && (anySystem || code.System == "http://terminology.hl7.org/CodeSystem/flag-category"):
		return severities, nil
	case anySystem || code.System == "urn:vigil:severity":
		return []string{code.Value}, nil
	default:
		return nil, nil
	}
}
