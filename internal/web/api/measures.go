package api

import (
	"context"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/web"
)

// Measure is something that can be charted.
type Measure struct {
	Name        clinical.Measure `json:"name"`
	Label       string           `json:"label"`
	Own         bool             `json:"own" doc:"It is the hospital's, and not built in."`
	Retired     bool             `json:"retired,omitempty" doc:"It has left the policy, and is kept for its readings."`
	Lab         bool             `json:"lab"`
	Unit        clinical.Unit    `json:"unit,omitempty" doc:"The canonical one: that of every value which the API gives, and of one that is sent with none. Absent from a coded measure."`
	DisplayUnit clinical.Unit    `json:"display_unit,omitempty" doc:"That of screens and pages."`
	Units       []clinical.Unit  `json:"units,omitempty" doc:"All that a value may be sent in."`
	NeedsUnit   bool             `json:"needs_unit,omitempty" doc:"A value that states no unit is refused."`
	Plausible   []clinical.Value `json:"plausible,omitempty" doc:"The least and the greatest, in the canonical unit."`
	Values      []clinical.Value `json:"values,omitempty" doc:"Those of a coded measure."`
	LOINC       []string         `json:"loinc" doc:"The codes that are read as it."`
}

// Measures are the catalogue in force, whole.
type Measures struct {
	Items         []Measure              `json:"items"`
	PolicyVersion clinical.PolicyVersion `json:"policy_version"`
}

func measureOf(d *clinical.Definition) Measure {
	measure := Measure{Name: d.Measure, Label: d.Label, Own: d.Own, Retired: d.Retired, Lab: d.Lab, LOINC: terminology.LOINCOf(d.Measure)}
	for _, code := range d.Codes() {
		measure.Values = append(measure.Values, clinical.Value{Code: code})
	}
	if d.HasNumbers() {
		measure.Unit = d.Unit
		measure.DisplayUnit = d.Shown
		measure.Units = d.Units()
		measure.NeedsUnit = d.NeedsUnit()
		measure.Plausible = []clinical.Value{{Number: d.Min}, {Number: d.Max}}
	}
	return measure
}

func (r routes) measures(router *web.Router) {
	roles := append(web.Roles{auth.Operator}, web.Senders...)
	web.Route(router, web.Operation{Route: "GET /measures", Summary: "List the measures, built in and the hospital's own", Roles: roles},
		func(ctx context.Context, _ auth.Principal, _ *struct{}) (*web.Reply[Measures], error) {
			if err := r.policy.Refresh(ctx, r.db); err != nil {
				return nil, err
			}
			current := r.policy.Current()
			list := Measures{PolicyVersion: current.Version()}
			for _, definition := range current.Catalogue().Measures() {
				list.Items = append(list.Items, measureOf(definition))
			}
			return web.ReplyWith(list, nil)
		})
}
