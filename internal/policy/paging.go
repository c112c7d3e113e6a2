package policy

import (
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/problem"
)

// Paging says who is called about an episode.
type Paging struct {
	Steps []Step `json:"steps"`
}

// Step is one rung of an escalation.
type Step struct {
	Roles []string      `json:"roles"`
	Wait  time.Duration `json:"wait"`
}

func (p Paging) validate() error {
	if len(p.Steps) == 0 {
		return problem.Invalid("steps", "an escalation needs at least one step")
	}
	for i, step := range p.Steps {
		field := fmt.Sprintf("steps[%d]", i)
		if len(step.Roles) == 0 {
			return problem.Invalid(field, "a step needs at least one role")
		}
		if err := between(field+".wait", step.Wait, time.Second, time.Hour); err != nil {
			return err
		}
	}
	return nil
}
