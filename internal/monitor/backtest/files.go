package backtest

import (
	"iter"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/files"
)

// StaysOf puts a stay for which the files name no ward on the one given, which may be blank.
// Each ward has the first spelling that it had, so that 5a and 5A are counted together.
func StaysOf(collection *files.Collection, ward string) iter.Seq[Stay] {
	return func(yield func(Stay) bool) {
		spellings := map[clinical.WardKey]string{}
		for _, patient := range collection.Patients {
			stay := Stay{
				Name: patient.MRN, Visit: patient.Visit, BirthDate: patient.BirthDate, Outcomes: patient.Outcomes, Readings: patient.Readings(),
				Settings: clinical.Settings{Pregnant: patient.Pregnant && patient.GaveBirthAt.IsZero(), GaveBirthAt: patient.GaveBirthAt},
			}
			moves := patient.Moves
			if len(moves) == 0 && ward != "" {
				moves = []files.Move{{Ward: ward}}
			}
			for _, move := range moves {
				key := clinical.KeyOfWard(move.Ward)
				if _, isKnown := spellings[key]; !isKnown {
					spellings[key] = move.Ward
				}
				stay.Moves = append(stay.Moves, Move{At: move.At, Ward: spellings[key]})
			}
			if !yield(stay) {
				return
			}
		}
	}
}
