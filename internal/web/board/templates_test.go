package board

import (
	"maps"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/testkit/templatetest"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

// contents has what each page's loader gives it.
var contents = map[string]any{
	"admit.html":            view[[]wards.Summary]{},
	"analytics.html":        view[analyticsPage]{},
	"audit.html":            view[web.List[api.AuditEntry]]{},
	"case.html":             view[casePage]{},
	"cases.html":            view[casesPage]{},
	"downtime.html":         view[downtimeSheet]{},
	"emergency.html":        view[emergencyPage]{},
	"emergency-review.html": view[web.List[api.EmergencyAccess]]{},
	"feeds.html":            view[feedsPage]{},
	"handover.html":         view[handoverPage]{},
	"mappings.html":         view[mappingsPage]{},
	"me.html":               view[mePage]{},
	"message.html":          view[api.InboundContent]{},
	"mine.html":             view[boardPage]{},
	"observe.html":          view[bedsideForm]{},
	"operations.html":       view[healthPage]{},
	"outside.html":          view[outsidePage]{},
	"policy.html":           view[policyPage]{},
	"readings.html":         view[readingsPage]{},
	"refusal.html":          view[web.Refusal]{},
	"report.html":           view[reportPage]{},
	"reports.html":          view[reportsPage]{},
	"respond.html":          view[respondPage]{},
	"result.html":           view[resultPage]{},
	"rota.html":             view[rotaPage]{},
	"search.html":           view[*api.SearchResults]{},
	"sign-in.html":          view[signInChoices]{},
	"signed-out.html":       view[signedOutPage]{},
	"stay.html":             view[stayPage]{},
	"summary.html":          view[summaryPage]{},
	"unsigned.html":         view[web.List[api.UnsignedSummary]]{},
	"wall.html":             view[boardPage]{},
	"ward.html":             view[boardPage]{},
}

func TestEveryBranchOfEveryPageRenders(t *testing.T) {
	hospital, err := policy.Parse(OwnPolicy)
	require.NoError(t, err)
	hospital.Catalogue().Use()
	t.Cleanup(clinical.BuiltIn.Use)
	// Made-up data has "text" for every name.
	zoned, err := policy.Parse("wards: {text: {time_zone: Asia/Tokyo}}")
	require.NoError(t, err)
	b := &Board{Policy: policies.NewLive(zoned)}
	b.parseTemplates()
	sets := b.templates.in(time.UTC)
	var pages []templatetest.Page
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		require.Contains(t, contents, name)
		pages = append(pages, templatetest.Page{Set: sets[name], Name: "layout", Data: contents[name]})
	}
	for _, shows := range []kind{wardBoard, wallBoard, myBoard} {
		set := sets[shows.page()]
		pages = append(pages, templatetest.Page{Set: set, Name: "overview", Data: overview{}}, templatetest.Page{Set: set, Name: "row", Data: rowView{}})
	}

	samples := templatetest.Samples{}
	templatetest.Add(samples, clinical.InUse().Tables()...)
	templatetest.Add(samples,
		search.Document{Kind: search.Patient, EncounterID: uuid.New(), Name: "Synthetic Patient", MRN: "SYNTHETIC-1"},
		search.Document{Kind: search.Alert, Summary: "Potassium is high", Severity: clinical.Critical},
		search.Document{Kind: search.Reading, Measure: clinical.Potassium, Display: "4.2 mmol/L"},
		search.Document{Kind: search.Bundle, Protocol: "hour-1"})
	templatetest.Add(samples, clinical.PartName(clinical.HeartRate), clinical.PartName(clinical.CapillaryRefill))
	templatetest.Add(samples, clinical.RiskLow, clinical.RiskMedium, clinical.RiskHigh)
	templatetest.Add(samples, rules.ScoreNames()...)
	templatetest.Add(samples, vital{Text: "9", Points: 9}, vital{Text: "1", Points: 1, Old: true}, vital{Text: "2", Implausible: true}, vital{Text: "3", Unverified: true}, vital{})
	templatetest.Add(samples, &clinical.Reading{Measure: clinical.Glucose, ReportedValue: "90", ReportedUnit: "mg/dL"}, &clinical.Reading{Measure: clinical.CRP, Flag: clinical.DayOnly})
	templatetest.Add(samples, clinical.Active, clinical.Discharged)
	templatetest.Add(samples, clinical.RuleWardFeedSilent, clinical.Rule("infection_question"))
	templatetest.Add(samples, triage.Open, triage.Acknowledged)
	templatetest.Add(samples, care.Open, care.Late, care.RuledOut)
	templatetest.Add(samples, pager.MessageDelivered, pager.MessageFailed, pager.MessageAccepted)
	templatetest.Add(samples, care.Sepsis, care.Group("aki"))
	templatetest.Add(samples, care.Pending, care.Overdue, care.Done)
	for _, role := range []auth.Role{auth.Physician, auth.Operator, auth.Admin} {
		by := auth.Principal{Role: role}
		templatetest.Add(samples,
			frame{By: by, Path: "/", Query: url.Values{"kind": {"alert"}}, Demo: true, Reports: true},
			frame{By: by, Path: "/wall", Query: url.Values{"kind": {"reading"}}})
	}
	limited := auth.Principal{Role: auth.Nurse, Limit: &auth.Limit{Wards: []string{"5X"}}}
	templatetest.Add(samples, frame{By: limited, SeesNoWard: true}, frame{By: limited, UnknownPlaces: []string{"5X"}})
	templatetest.Add(samples, frame{Query: url.Values{"kind": {"bundle"}, "reviewed": {"true"}}})
	for _, definition := range clinical.InUse().Measures() {
		templatetest.Add(samples, definition.Measure.Definition())
		templatetest.Add(samples, definition.Measure)
	}
	templatetest.RenderEveryBranch(t, samples, pages...)
}
