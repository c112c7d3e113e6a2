package discharge

import "github.com/vigil-health/vigil/internal/discharge"

// What the activities take and give. A workflow may import no package that reaches a database, and so names them here.
type (
	// Step is one piece of work on one version.
	Step = discharge.Step
	// ParkedStep waits with its case.
	ParkedStep = discharge.ParkedStep
	// Standing is where a summary is, and what it needs.
	Standing = discharge.Standing
)

// The kinds of step.
const (
	DraftStep    = discharge.DraftStep
	PublishStep  = discharge.PublishStep
	RemindStep   = discharge.RemindStep
	WithdrawStep = discharge.WithdrawStep
)

// Draft is the status of a version that waits for its signature.
const Draft = discharge.Draft
