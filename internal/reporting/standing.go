package reporting

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// patientsAtOnce bounds a report's child workflows. A patient whose step has a case gives up their turn.
const patientsAtOnce = 10

const casesNamed = 5

// Standing is where a report stands, and why. It holds no patient data.
type Standing struct {
	Status state.Report `json:"status"`
	// PeriodEnd is in the facility's zone.
	PeriodEnd time.Time `json:"period_end"`
	// Working are the patients whose turn it is, by the ids of their work.
	Working []uuid.UUID `json:"working,omitempty"`
	// Settled is true once no patient holds up the manifest.
	Settled bool `json:"settled,omitempty"`
	// InTransit is true while the report waits for Kafka alone.
	InTransit bool `json:"in_transit,omitempty"`
	// Stuck is true while a case of the report waits for an operator.
	Stuck      bool     `json:"stuck,omitempty"`
	WaitingFor []string `json:"waiting_for,omitempty"`
	// CasesInBrief is one line for all the cases in WaitingFor.
	CasesInBrief string `json:"cases_in_brief,omitempty"`
	// Excluded counts the patients whom operators left out of a finished report.
	Excluded int64 `json:"excluded,omitempty"`
}

func (s *Standing) waitsFor(format string, args ...any) {
	s.WaitingFor = append(s.WaitingFor, fmt.Sprintf(format, args...))
}

// StandingOf reads a report's.
func (p *Pipeline) StandingOf(ctx context.Context, id uuid.UUID) (Standing, error) {
	report, err := p.Queries().GetReport(ctx, id)
	if err != nil {
		return Standing{}, err
	}
	s := Standing{Status: report.Status}
	if report.Status.Final() {
		s.Excluded, err = p.Queries().CountExcluded(ctx, id)
		return s, err
	}
	f, err := loadFacility(ctx, p.Queries().GetFacility, report.FacilityID)
	if err != nil {
		return s, err
	}
	s.PeriodEnd = report.EndsAt.Add(time.Second).In(f.Zone())
	cases, err := p.Queries().OpenCasesOf(ctx, reportingdb.OpenCasesOfParams{JobID: id.String(), RowLimit: casesNamed})
	if err != nil {
		return s, err
	}
	s.noteCases(cases)
	s.Working, err = p.Queries().WorkInTurn(ctx, reportingdb.WorkInTurnParams{ReportID: id, RowLimit: patientsAtOnce})
	if err != nil {
		return s, err
	}
	s.notePatients(f)
	switch {
	case report.Status == state.Open:
		s.waitsFor("the end of its period, at %s", clock(f, s.PeriodEnd))
	case len(s.Working) > 0:
	case report.Status == state.Acquiring:
		err = p.noteEntries(ctx, &s, report, len(cases) > 0)
	case len(cases) > 0:
	case report.Status == state.Requested:
		s.InTransit = true
		s.waitsFor("its request to come through Kafka")
	case report.Status == state.Submitting:
		s.InTransit = true
		s.waitsFor("its manifest to be submitted, through Kafka")
	}
	return s, err
}

func clock(f *storedFacility, at time.Time) string {
	return at.In(f.Zone()).Format("15:04 MST on 2006-01-02")
}

// noteCases takes those that wait for an operator first.
func (s *Standing) noteCases(cases []reportingdb.OpenCasesOfRow) {
	if len(cases) == 0 {
		return
	}
	for _, open := range cases {
		if recovery.Status(open.Status) == recovery.Waiting {
			s.Stuck = true
			s.waitsFor("an operator to retry or discard case %s, of %s: %s", open.ID, open.Topic, open.Cause)
		} else {
			s.waitsFor("a retry of case %s, of %s: %s", open.ID, open.Topic, open.Cause)
		}
	}
	if cases[0].Total > casesNamed {
		s.waitsFor("more cases (%d)", cases[0].Total-casesNamed)
	}
	awaited := "a retry"
	if s.Stuck {
		awaited = "an operator to retry or discard"
	}
	s.CasesInBrief = fmt.Sprintf("%s (open cases: %d): %s", awaited, cases[0].Total, cases[0].Cause)
}

func (s *Standing) notePatients(f *storedFacility) {
	if len(s.Working) == 0 {
		return
	}
	now := postgres.Now()
	if opens := f.nextOpening(now); opens.After(now) {
		s.waitsFor("the facility's server, which is throttling or outside its allowed hours until %s", clock(f, opens))
	}
	s.waitsFor("patients to be acquired and evaluated, at most %d at a time", patientsAtOnce)
}

func (p *Pipeline) noteEntries(ctx context.Context, s *Standing, report reportingdb.Report, hasCases bool) error {
	unsettled, err := p.Queries().IsUnsettled(ctx, report.ID)
	s.Settled = !unsettled
	if err != nil || hasCases {
		return err
	}
	inTransit, err := p.Queries().EntriesInTransit(ctx, report.ID)
	switch {
	case s.Settled:
		s.waitsFor("its manifest to be built")
	case len(inTransit) > 0:
		s.InTransit = true
		s.waitsFor("patients' requests or files to come through Kafka (%d)", len(inTransit))
	case report.CensusGap != nil && *report.CensusGap != "":
		s.waitsFor("the facility's server to say who was in hospital, as %s", *report.CensusGap)
	default:
		s.waitsFor("discharged patients to wait out the facility's discharge_lag")
	}
	return err
}
