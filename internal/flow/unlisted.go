package flow

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// DivisionKey is how Temporal keeps its own schedulers out of sight: a list leaves out a run that has it, unless its query names it.
var DivisionKey = temporal.NewSearchAttributeKeyKeyword("TemporalNamespaceDivision")

const routine = "VigilRoutine"

// The conditions of a query for the runs that are Unlisted, and for all of Vigil's.
const (
	UnlistedRuns = "TemporalNamespaceDivision = '" + routine + "'"
	AllRuns      = "(TemporalNamespaceDivision IS NULL OR " + UnlistedRuns + ")"
)

// Unlisted starts a frequent run out of the Web UI's default list. Whoever uses it must do without, if Temporal refuses it.
func Unlisted() temporal.SearchAttributes {
	return temporal.NewSearchAttributes(DivisionKey.ValueSet(routine))
}

// List puts an Unlisted run in the default list after all.
func List(ctx workflow.Context) {
	if !workflow.GetTypedSearchAttributes(ctx).ContainsKey(DivisionKey) {
		return
	}
	if err := workflow.UpsertTypedSearchAttributes(ctx, DivisionKey.ValueUnset()); err != nil {
		workflow.GetLogger(ctx).Warn("could not list the workflow", "error", err)
	}
}
