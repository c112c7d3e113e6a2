package board

import (
	"net/http"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web"
)

// bedsideForm is in the order of a paper chart.
type bedsideForm struct {
	*patient
	// Usual fields make a full set, and More are folded away.
	Usual, More []*clinical.Definition
}

func (b *Board) loadBedsideForm(r *http.Request) (bedsideForm, error) {
	p, err := b.loadPatient(r)
	if err != nil {
		return bedsideForm{}, err
	}
	usual, more := bedsideMeasures(b.Policy.For(p.Ward).Rules.Table(p.Situation()))
	return bedsideForm{patient: p, Usual: definitionsOf(usual), More: definitionsOf(more)}, nil
}

func bedsideMeasures(table *clinical.ScoreTable) (usual, more []clinical.Measure) {
	usual = append(usual, clinical.RespiratoryRate)
	if table.Parameter(clinical.RespiratoryDistress) != nil {
		usual = append(usual, clinical.RespiratoryDistress)
	}
	usual = append(usual, clinical.SpO2)
	if scoresHowMuchOxygen(table) {
		usual = append(usual, clinical.OxygenDevice, clinical.OxygenFlow)
	} else {
		usual = append(usual, clinical.OnOxygen)
		more = append(more, clinical.OxygenFlow)
	}
	usual = append(usual, clinical.HeartRate, clinical.SystolicBP, clinical.DiastolicBP)
	if table.Parameter(clinical.CapillaryRefill) != nil {
		usual = append(usual, clinical.CapillaryRefill)
	}
	usual = append(usual, clinical.ACVPU, clinical.Temperature)
	more = append(more, clinical.FiO2)
	return usual, more
}

func definitionsOf(measures []clinical.Measure) (definitions []*clinical.Definition) {
	for _, measure := range measures {
		definitions = append(definitions, measure.Definition())
	}
	return definitions
}

func scoresHowMuchOxygen(table *clinical.ScoreTable) bool {
	row := table.Parameter(clinical.OnOxygen).Row(clinical.OnOxygen, clinical.Yes, clinical.Situation{})
	return row != nil && row.Needs != ""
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
		return scoring.Preview(r.Context(), tx, b.Policy.Current(), result.Encounter, tx.Now.Add(-b.Policy.Current().Rules.Freshness))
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
