package rules

import (
	"maps"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Hospital is what the rules of all its wards have in common. A stay can pass through any of
// them, so a tracker follows what any may need, and judges each moment by the ward's own.
type Hospital struct {
	Version   clinical.PolicyVersion
	Catalogue *clinical.Catalogue

	usual *Policy
	wards map[clinical.WardKey]*Policy
	// widest has the longest of each span, from which the lookbacks follow. It is nil if the wards do not differ.
	widest *Policy
	// parameters are those of every table, and primaries the rules of those that can be a patient's primary score.
	parameters []clinical.Measure
	primaries  []clinical.Rule
	// inputs are the measures that custom rules read.
	inputs []clinical.Measure
}

// Join makes one hospital of its usual rules and those of the wards that have others.
func Join(catalogue *clinical.Catalogue, usual *Policy, wards map[clinical.WardKey]*Policy) {
	h := &Hospital{Catalogue: catalogue, usual: usual, wards: wards}
	widest := *usual
	usual.Hospital = h
	h.addInputs(usual)
	for _, ward := range slices.Sorted(maps.Keys(wards)) {
		own := wards[ward]
		own.Hospital = h
		h.addInputs(own)
		widest.Hospital = h
		widest.widen(own)
		h.widest = &widest
	}
	for _, table := range catalogue.Tables() {
		if !usual.IsBeside(table.Name) && !table.Retired {
			h.primaries = append(h.primaries, table.Rule())
		}
		for _, parameter := range table.Parameters {
			if !table.Retired && !slices.Contains(h.parameters, parameter.Measure) {
				h.parameters = append(h.parameters, parameter.Measure)
			}
		}
	}
}

func (h *Hospital) addInputs(policy *Policy) {
	for _, rule := range policy.Custom {
		for _, measure := range rule.measures {
			if !slices.Contains(h.inputs, measure) {
				h.inputs = append(h.inputs, measure)
			}
		}
	}
}

func (p *Policy) widen(other *Policy) {
	p.Freshness = max(p.Freshness, other.Freshness)
	p.Sustain = max(p.Sustain, other.Sustain)
	p.Trends.DriftWindow = max(p.Trends.DriftWindow, other.Trends.DriftWindow)
	p.Trends.PreviousSet = max(p.Trends.PreviousSet, other.Trends.PreviousSet)
	p.Trends.GCSFallWindow = max(p.Trends.GCSFallWindow, other.Trends.GCSFallWindow)
}

// spans is the policy by which to work out a lookback.
func (p *Policy) spans() *Policy {
	if p.widest != nil {
		return p.widest
	}
	return p
}

// In gives a ward's rules. Two wards with the same give the same pointer.
func (h *Hospital) In(ward clinical.WardKey) *Policy {
	if own := h.wards[ward]; own != nil {
		return own
	}
	return h.usual
}

// VariesByWard reports whether where a patient is can change a score or a finding.
func (h *Hospital) VariesByWard() bool { return len(h.wards) > 0 }

// forPatient is p itself unless the patient's whereabouts are known.
func (p *Policy) forPatient(patient *clinical.Patient, at time.Time) *Policy {
	if len(patient.Moves) == 0 {
		return p
	}
	return p.In(patient.WardAt(at))
}

// IsBeside reports whether a score is one of the hospital's own that is kept beside the primary one.
func (p *Policy) IsBeside(score clinical.ScoreName) bool {
	return slices.ContainsFunc(p.Beside, func(table *clinical.ScoreTable) bool { return table.Name == score })
}

// Raises reports whether the ward has a rule.
func (p *Policy) Raises(rule clinical.Rule) bool {
	isCustom := slices.ContainsFunc(p.Custom, func(custom CustomRule) bool { return custom.Name == rule })
	return isCustom || p.Catalogue.HasRule(rule) || slices.Contains(scorersRules, rule)
}

// IsKnown reports whether any ward has a rule, so that a policy may name it.
func (h *Hospital) IsKnown(rule clinical.Rule) bool {
	for _, own := range h.wards {
		if own.Raises(rule) {
			return true
		}
	}
	return h.usual.Raises(rule)
}
