package flow

import "github.com/google/uuid"

// LakeQueue has workers of its own, so that compaction holds up nothing else.
const LakeQueue = "vigil-lake"

// CompactionWorkflow moves the lake's staged files into its tables.
const CompactionWorkflow = "LakeCompaction"

// CompactionSchedule is the id of the schedule, and starts that of each run.
const CompactionSchedule = "lake-compaction"

// NewCompactionID is the workflow id for a run on demand. Runs may overlap.
func NewCompactionID() string { return CompactionSchedule + "-" + uuid.NewString() }

// Compaction is how far CompactionWorkflow has come. It is its input, which starts as zero, its status and its result.
type Compaction struct {
	// After is the last shard that was tried.
	After string `json:"after,omitempty"`
	// Files were staged, and are now deleted.
	Files int `json:"files"`
	// Rows are new to the tables.
	Rows int `json:"rows"`
	// Failed counts the shards that keep staged files, and Failure says why the last does.
	Failed  int    `json:"failed,omitempty"`
	Failure string `json:"failure,omitempty"`
	// ExportFailure says why scores and pages could not be staged.
	ExportFailure string `json:"export_failure,omitempty"`
}
