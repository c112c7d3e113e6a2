package discharge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery"
)

// StepKind is something that Vigil does to a summary.
type StepKind string

// The kinds of step.
const (
	DraftStep    StepKind = "draft"
	PublishStep  StepKind = "publish"
	RemindStep   StepKind = "remind"
	WithdrawStep StepKind = "withdraw"
)

// Step is one piece of work on one version. It holds ids only.
type Step struct {
	EncounterID uuid.UUID `json:"encounter_id"`
	Kind        StepKind  `json:"step"`
	Version     int       `json:"version"`
	// Status is the one to publish.
	Status Status `json:"status,omitempty"`
}

func (s Step) name() string {
	return fmt.Sprintf("%s/%s/v%d/%s", s.EncounterID, s.Kind, s.Version, s.Status)
}

// ParkedStep has spent its retries, and waits with its case.
type ParkedStep struct {
	Step
	CaseID uuid.UUID `json:"case_id"`
}

// Standing is where a stay's summary is, and what it needs. It says nothing about the patient.
type Standing struct {
	Ward string `json:"ward"`
	// Version is 0, and Status is "none", while there is no summary.
	Version int    `json:"version"`
	Status  Status `json:"status"`
	// RemindAt is set while a draft waits for its signature.
	RemindAt time.Time `json:"remind_at,omitzero"`
	// Unwatched is a stay that was over before Vigil heard of it, whose reminders are skipped.
	Unwatched bool         `json:"unwatched,omitempty"`
	Due       []Step       `json:"due,omitempty"`
	Parked    []ParkedStep `json:"parked,omitempty"`
	// Discarded would be due, had an operator not given them up.
	Discarded []Step `json:"discarded,omitempty"`
}

// Next is the first step of a kind that is due.
func (s *Standing) Next(kind StepKind) (step Step, isDue bool) {
	i := slices.IndexFunc(s.Due, func(step Step) bool { return step.Kind == kind })
	if i < 0 {
		return Step{}, false
	}
	return s.Due[i], true
}

// IsFinished reports whether nothing more will happen unless the stay changes.
func (s *Standing) IsFinished() bool {
	return s.Status != Draft && len(s.Due) == 0 && len(s.Parked) == 0
}

// ReadStanding changes nothing.
func ReadStanding(ctx context.Context, db *postgres.DB, encounterID uuid.UUID) (Standing, error) {
	var standing Standing
	var needed []Step
	err := db.InTx(ctx, func(tx *postgres.Tx) error {
		r, err := viewStayRecord(ctx, tx, encounterID)
		if err != nil {
			return err
		}
		standing = r.standing()
		needed, err = r.neededSteps(ctx)
		return err
	})
	if err != nil {
		return Standing{}, err
	}
	for _, step := range needed {
		name, status, err := caseOf(ctx, recovery.Cases{DB: db}, step)
		if err != nil {
			return Standing{}, err
		}
		switch status {
		case "":
			standing.Due = append(standing.Due, step)
			continue
		case recovery.Discarded:
			standing.Discarded = append(standing.Discarded, step)
		default:
			standing.Parked = append(standing.Parked, ParkedStep{Step: step, CaseID: recovery.CaseID(CaseGroup, name)})
		}
		if step.Kind != PublishStep && step.Kind != DraftStep {
			standing.RemindAt = time.Time{} // it has passed, or will bring no reminder
		}
	}
	return standing, nil
}

func (r *stayRecord) standing() Standing {
	standing := Standing{Ward: r.stay.Ward, Version: r.latest.Version, Status: r.status(), Unwatched: r.wasNeverWatched()}
	switch r.status() {
	case "":
		standing.Status = "none"
	case Draft:
		standing.RemindAt = r.latest.RemindAt
	}
	return standing
}

func (r *stayRecord) neededSteps(ctx context.Context) ([]Step, error) {
	var steps []Step
	if r.needsWithdrawal() {
		steps = append(steps, Step{EncounterID: r.stay.ID, Kind: WithdrawStep, Version: r.latest.Version})
	}
	needsDraft, err := r.needsDraft(ctx)
	if err != nil {
		return nil, err
	}
	if needsDraft {
		steps = append(steps, Step{EncounterID: r.stay.ID, Kind: DraftStep, Version: r.latest.Version + 1})
	}
	unpublished, err := dischargedb.New(r.tx).UnpublishedSummaries(ctx, r.stay.ID)
	if err != nil {
		return nil, err
	}
	for _, row := range unpublished {
		steps = append(steps, Step{EncounterID: r.stay.ID, Kind: PublishStep, Version: row.Version, Status: Status(row.Status)})
	}
	if r.needsReminder() {
		steps = append(steps, Step{EncounterID: r.stay.ID, Kind: RemindStep, Version: r.latest.Version})
	}
	return steps, nil
}
