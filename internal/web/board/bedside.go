package board

import (
	"net/http"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web"
)

// bedsideForm is in the order of a paper chart.
type bedsideForm struct {
	*patient
	// Usual fields make a full set, and More are folded away.
	Usual, More []field
}

func (b *Board) loadBedsideForm(r *http.Request) (bedsideForm, error) {
	p, err := b.loadPatient(r)
	if err != nil {
		return bedsideForm{}, err
	}
	usual, more := bedsideMeasures(b.Policy.For(p.Ward).Rules.Tables(p.Situation()))
	return bedsideForm{patient: p, Usual: fieldsOf(usual), More: fieldsOf(more)}, nil
}

// bedsideMeasures make a usual set of the vital signs, and of whatever else the patient's scores need that is no laboratory's.
func bedsideMeasures(tables []*clinical.ScoreTable) (usual, more []clinical.Measure) {
	scored := parametersOf(tables)
	usual = append(usual, clinical.RespiratoryRate)
	if slices.Contains(scored, clinical.RespiratoryDistress) {
		usual = append(usual, clinical.RespiratoryDistress)
	}
	usual = append(usual, clinical.SpO2)
	usual = append(usual, oxygenMeasures(tables)...)
	usual = append(usual, clinical.HeartRate, clinical.SystolicBP, clinical.DiastolicBP)
	if slices.Contains(scored, clinical.CapillaryRefill) {
		usual = append(usual, clinical.CapillaryRefill)
	}
	usual = append(usual, clinical.ACVPU, clinical.Temperature)
	for _, measure := range scored {
		if measure != clinical.OnOxygen && !measure.Definition().Lab && !slices.Contains(usual, measure) {
			usual = append(usual, measure)
		}
	}

	more = []clinical.Measure{clinical.OxygenFlow, clinical.FiO2, clinical.PainScore, clinical.FluidIntake, clinical.UrineOutput}
	for _, definition := range currentMeasures() {
		if definition.Own && !definition.Lab {
			more = append(more, definition.Measure)
		}
	}
	return usual, slices.DeleteFunc(more, func(measure clinical.Measure) bool { return slices.Contains(usual, measure) })
}

func parametersOf(tables []*clinical.ScoreTable) (measures []clinical.Measure) {
	for _, table := range tables {
		for _, parameter := range table.Parameters {
			measures = append(measures, parameter.Measure)
		}
	}
	return measures
}

// oxygenMeasures ask how much oxygen is given only if a score needs to know.
func oxygenMeasures(tables []*clinical.ScoreTable) []clinical.Measure {
	var needed []clinical.Measure
	for _, table := range tables {
		if oxygen := table.Parameter(clinical.OnOxygen); oxygen != nil {
			if row := oxygen.Row(clinical.OnOxygen, clinical.Yes, clinical.Situation{}); row != nil && row.Needs != "" {
				needed = append(needed, row.Needs)
			}
		}
	}
	switch {
	case len(needed) == 0:
		return []clinical.Measure{clinical.OnOxygen}
	case slices.Contains(needed, clinical.FiO2):
		return []clinical.Measure{clinical.OxygenDevice, clinical.OxygenFlow, clinical.FiO2}
	default:
		return []clinical.Measure{clinical.OxygenDevice, clinical.OxygenFlow}
	}
}

type resultPage struct {
	*patient
	// Scored is false if no set is recent enough.
	Scored bool
}

// loadResult gets the score from the rules themselves, so that a late pipeline cannot hold up the nurse at the bedside.
func (b *Board) loadResult(r *http.Request) (result resultPage, err error) {
	result.patient, err = b.loadPatient(r)
	if err != nil {
		return result, err
	}
	score, err := web.Transact(r.Context(), b.DB, func(tx *postgres.Tx) (*clinical.Score, error) {
		return scoring.Preview(r.Context(), tx, b.Policy.Current(), result.Encounter, tx.Now.Add(-b.Policy.For(result.Ward).Rules.Freshness))
	})
	if err != nil {
		return result, err
	}
	result.Behind = false
	if score != nil {
		result.Scored = true
		result.Score = score
		result.Table = score.Name.Table()
		result.Stale = false
	}
	return result, nil
}
