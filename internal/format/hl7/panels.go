package hl7

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/format/versions"
)

// panelRow is a panel's own OBX, which speaks for its parts only if no rows follow for them.
type panelRow struct {
	row      Row
	readings []clinical.RawReading
	fault    error
}

// readPanel keeps what a panel's row says until the patient's other rows are known. It reports false for a mere heading.
func (r *reader) readPanel(obx segment, row Row, letter string, panel terminology.Panel) bool {
	_, carries := stages[letter]
	var absence clinical.Code
	var text string
	switch {
	case letter == "X" && !r.XWithdraws:
		absence = absenceIn(obx, row, panel[0])
	case row.Stage == versions.Withdrawn:
		absence = clinical.NotMeasurable // a withdrawal needs only the measures
	case !carries, !hasValue(obx, panel[0]):
	case row.Source != clinical.Monitor:
		absence = terminology.Absence(panel[0], row.Value)
		text = row.Value
	case strings.ContainsAny(row.Value, "123456789") && !hasFlag(obx, "INV"):
		text = row.Value
	}
	value, err := notation.ReadPanel(panel, absence, text, unitOf(obx.at(6), terminology.Meaning{Measure: panel[0]}))
	speaks := err != nil || len(value.Readings) > 0
	if speaks {
		row.Measures = panel
		r.panels = append(r.panels, panelRow{row, value.Readings, err})
	}
	return speaks
}

// finishPatient settles what depends on all of a patient's rows.
func (r *reader) finishPatient() {
	if len(r.Patients) == 0 {
		return
	}
	r.addPanels()
	r.addStandIns()
}

func (r *reader) addPanels() {
	if len(r.panels) == 0 {
		return
	}
	given := terminology.Given(r.standingRows())
	for _, panel := range r.panels {
		isGiven := func(part clinical.Measure) bool { return given[terminology.OccasionOf(part, panel.row.At)] }
		switch {
		case slices.ContainsFunc(panel.row.Measures, isGiven):
		case panel.fault != nil:
			r.leave(panel.row, terminology.Unreadable, Skip{Reason: Unreadable, Detail: fmt.Sprintf("%s: %v", panel.row.Measures[0], panel.fault)})
		default:
			r.addResults(panel.row, panel.readings)
		}
	}
	r.panels = nil
}

func (r *reader) addStandIns() {
	terminology.AddStandIns(r.standingRows())
	patient := r.patient()
	for _, row := range patient.Rows {
		for _, standIn := range row.StandIns {
			patient.Results = append(patient.Results, r.newResult(row, standIn, 1))
		}
	}
}

// standingRows are the patient's rows that are no withdrawals.
func (r *reader) standingRows() []*terminology.Row {
	var standing []*terminology.Row
	rows := r.patient().Rows
	for i := range rows {
		if rows[i].Stage != versions.Withdrawn {
			standing = append(standing, &rows[i].Row)
		}
	}
	return standing
}
