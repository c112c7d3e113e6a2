package flow

import (
	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
)

// Revision is that of the workflows' code. Raise it with any change that a recorded history would not replay under:
// workers end the runs of a lower one, and the reconciler starts each again from Postgres.
const Revision = 2

const revisionKey = "vigil_revision"

// Memo stamps a workflow, as it is started, with the Revision.
func Memo() map[string]any { return map[string]any{revisionKey: Revision} }

// RevisionOf reads the stamp. A workflow that has none is of the first.
func RevisionOf(memo *common.Memo) int {
	var revision int
	stamp := memo.GetFields()[revisionKey]
	if stamp == nil || converter.GetDefaultDataConverter().FromPayload(stamp, &revision) != nil {
		return 1
	}
	return revision
}
