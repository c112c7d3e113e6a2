package flow

import "time"

// RetentionQueue has workers of its own, since removing years of stays can take hours.
const RetentionQueue = "vigil-retention"

// RetentionWorkflow deletes what has expired. It takes no input, so only the worker's settings can say what has.
const RetentionWorkflow = "Retention"

// RetentionSchedule is the id of the schedule, and starts that of each run.
const RetentionSchedule = "retention"

// RetentionPeriods say how long things are kept. Clinical is zero if stays are kept for good.
type RetentionPeriods struct {
	Clinical        time.Duration `json:"clinical"`
	Messages        time.Duration `json:"messages"`
	ReportResources time.Duration `json:"report_resources"`
	IdempotencyKeys time.Duration `json:"idempotency_keys"`
}

// Deleted is how much each of RetentionWorkflow's steps has deleted, by the step's name. It is its status and its result.
type Deleted map[string]int64
