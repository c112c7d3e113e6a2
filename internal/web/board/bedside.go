package board

import (
	"cmp"
	"net/http"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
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

func (b *Board) loadBedsideForm(r *http.Request) (form bedsideForm, err error) {
	if form.patient, err = b.loadPatient(r); err != nil {
		return form, err
	}
	table := clinical.PrimaryTable(form.Situation())
	usual := func(measures ...clinical.Measure) {
		for _, measure := range measures {
			form.Usual = append(form.Usual, measure.Definition())
		}
	}
	ifScored := func(measure clinical.Measure) {
		if table.Parameter(measure) != nil {
			usual(measure)
		}
	}
	usual(clinical.RespiratoryRate)
	ifScored(clinical.RespiratoryDistress)
	usual(clinical.SpO2)
	if scoresHowMuchOxygen(table) {
		usual(clinical.OxygenDevice, clinical.OxygenFlow)
	} else {
		usual(clinical.OnOxygen)
		form.More = append(form.More, clinical.OxygenFlow.Definition())
	}
	usual(clinical.HeartRate, clinical.SystolicBP, clinical.DiastolicBP)
	ifScored(clinical.CapillaryRefill)
	usual(clinical.ACVPU, clinical.Temperature)
	form.More = append(form.More, clinical.FiO2.Definition())
	return form, nil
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
	if result.patient, err = b.loadPatient(r); err != nil {
		return result, err
	}
	score, err := web.Transact(r.Context(), b.DB, func(tx *postgres.Tx) (*clinical.Score, error) {
		return scoring.Preview(r.Context(), tx, rules.Primary(&b.Policy.Rules), result.Encounter, tx.Now.Add(-b.Policy.Rules.Freshness))
	})
	result.Scored = score != nil
	result.Score = cmp.Or(score, result.Score)
	result.Stale = result.Stale && score == nil
	result.Behind = false
	if score != nil {
		result.Table = score.Name.Table()
	}
	return result, err
}
