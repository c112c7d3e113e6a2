package flow

import (
	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// The search attributes by which operators find workflows in Temporal's Web UI.
var (
	WardKey      = temporal.NewSearchAttributeKeyKeyword("VigilWard")
	EncounterKey = temporal.NewSearchAttributeKeyKeyword("VigilEncounter")
	StateKey     = temporal.NewSearchAttributeKeyKeyword("VigilState")
)

// Labels are a workflow's search attributes. A zero field is left as it is.
type Labels struct {
	Ward      string
	Encounter uuid.UUID
	State     string
}

// Label sets those of a workflow's search attributes that have changed.
//
// Setting an attribute that the namespace lacks would stall the workflow for
// good. So a workflow is labelled only if it was started with StateKey, which
// Vigil's Temporal client adds wherever the namespace accepts it.
func Label(ctx workflow.Context, labels Labels) {
	current := workflow.GetTypedSearchAttributes(ctx)
	if !current.ContainsKey(StateKey) {
		return
	}
	var updates []temporal.SearchAttributeUpdate
	set := func(key temporal.SearchAttributeKeyKeyword, value string) {
		if old, _ := current.GetKeyword(key); value != "" && value != old {
			updates = append(updates, key.ValueSet(value))
		}
	}
	set(WardKey, labels.Ward)
	set(StateKey, labels.State)
	if labels.Encounter != uuid.Nil {
		set(EncounterKey, labels.Encounter.String())
	}
	if len(updates) == 0 {
		return
	}
	if err := workflow.UpsertTypedSearchAttributes(ctx, updates...); err != nil {
		workflow.GetLogger(ctx).Warn("could not label the workflow", "error", err)
	}
}
