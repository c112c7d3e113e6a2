package discharge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
)

// CaseGroup has the cases of steps that have spent their retries.
const CaseGroup = "discharge-summary"

// CauseStepFailed is the cause of each of them.
const CauseStepFailed problem.CauseCode = "summary_step_failed"

// caseOf names a step's case, and gives its status, which is empty if it has not been opened.
// A step can fail again after its case was resolved, as each reminder of one version may, and then gets another.
func caseOf(ctx context.Context, cases recovery.Cases, step Step) (string, recovery.Status, error) {
	for number := 1; ; number++ {
		name := fmt.Sprintf("%s/%d", step.name(), number)
		status, err := cases.StatusOf(ctx, CaseGroup, name)
		if err != nil || status != recovery.Resolved {
			return name, status, err
		}
	}
}

// Park opens a step's case, which waits for an operator. It is safe to repeat.
func Park(ctx context.Context, cases recovery.Cases, step Step, cause string, attempts int) (ParkedStep, error) {
	name, _, err := caseOf(ctx, cases, step)
	if err != nil {
		return ParkedStep{}, err
	}
	value, err := json.Marshal(step)
	if err != nil {
		return ParkedStep{}, err
	}
	letter := recovery.DeadLetter{
		Group: CaseGroup, Name: name, Err: problem.Permanent(CauseStepFailed, errors.New(cause)), Attempts: attempts,
		Message: events.Message{Topic: events.SummaryUpdated, Key: []byte(step.EncounterID.String()), Value: value},
	}
	err = cases.DB.InTx(ctx, func(tx *postgres.Tx) error { return cases.Open(ctx, tx, letter) })
	return ParkedStep{Step: step, CaseID: recovery.CaseID(CaseGroup, name)}, err
}
