package hl7

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/terminology"
)

// order is the OBR segment that rows belong to.
type order struct {
	number string
	// collected is OBR-7, and sampled is SPM-17.
	collected, sampled rowTime
	issued             time.Time
	// noVitals marks waveforms and alarms, whose rows quote values that are no observations.
	noVitals  bool
	specimens []terminology.Specimen
	// site is OBR-15.4, if that is all that is said of the specimen.
	site string
	// inSpecimen marks the rows that describe a sample and not the patient.
	inSpecimen bool
	hasResults bool
	// rows are a device's, by OBX-4, which passes a row's time and mode to those beneath it.
	rows map[string]row
}

// waveformsAndAlarms are values of OBR-4 in IHE PCD.
var waveformsAndAlarms = []string{"69121", "69122", "196616", "WAVEFORM", "CONTINUOUS WAVEFORM", "BOUNDED WAVEFORM"}

// orderNumber prefers the filler's number to the placer's, in ORC or OBR.
func orderNumber(s segment) string { return cmp.Or(s.at(3).part(1).short(), s.at(2).part(1).short()) }

// hasLateORC is true of the messages in which an ORC follows its OBR.
func (e Event) hasLateORC() bool { return e == orderFirst || slices.Contains(specimenFirst, e) }

func (r *reader) readCommonOrder(orc segment) {
	if r.Event.hasLateORC() && r.order.rows != nil && !r.order.hasResults {
		r.order.number = cmp.Or(r.order.number, orderNumber(orc))
		return
	}
	r.order = order{number: orderNumber(orc)}
	r.addSpecimens()
}

func (r *reader) readOrder(obr segment) {
	var common string
	if r.order.rows == nil {
		common = r.order.number // from an ORC that no OBR has used
	}
	r.order = order{
		number: cmp.Or(orderNumber(obr), common), collected: r.rowTime("OBR-7", obr.at(7)), issued: r.rowTime("OBR-22", obr.at(22)).Time.Time,
		noVitals: slices.Contains(waveformsAndAlarms, strings.ToUpper(obr.at(4).part(1).short())), rows: map[string]row{},
	}
	r.addSpecimens()
	if source := obr.at(15); len(r.order.specimens) == 0 && source.text() != "" {
		r.order.addSpecimen(sourceOfSpecimen(source))
	}
	if len(r.order.specimens) == 0 {
		r.order.site = obr.at(15).part(4).short()
	}
}

// sourceOfSpecimen reads OBR-15, whose type has subcomponents by the standard, and components as most send it.
func sourceOfSpecimen(source field) terminology.Specimen {
	kind := source.part(1)
	return terminology.NewSpecimen(kind.subpart(1).short(), kind.subpart(2).short(), kind.subpart(5).short(), source.part(2).short(), source.part(3).short())
}

func (o *order) addSpecimen(specimen terminology.Specimen) {
	isSame := func(other terminology.Specimen) bool { return slices.Equal(other, specimen) }
	if specimen != nil && !slices.ContainsFunc(o.specimens, isSame) {
		o.specimens = append(o.specimens, specimen)
	}
}

func (r *reader) readSpecimen(spm segment) {
	if !slices.Contains(specimenFirst, r.Event) {
		// Some senders put it straight after the OBR, and then the results follow it.
		r.order.inSpecimen = r.order.hasResults
		return
	}
	r.specimens = []segment{spm}
	r.order = order{inSpecimen: true}
	r.addSpecimens()
}

// addSpecimens gives the order that has just begun its SPM segments, which mostly follow its results.
func (r *reader) addSpecimens() {
	if !r.hasSpecimen {
		return
	}
	for _, spm := range r.specimensOfOrder() {
		kind := spm.at(4)
		r.order.addSpecimen(terminology.NewSpecimen(kind.part(1).short(), kind.part(2).short(), kind.part(4).short(), kind.part(5).short(), kind.part(9).short()))
		sampled := r.rowTime("SPM-17", spm.at(17).part(1).subpart(1))
		isUsable := sampled.err == nil && !sampled.IsZero()
		if isUsable && (!r.order.sampled.given() || sampled.After(r.order.sampled.Time.Time)) {
			r.order.sampled = sampled
		}
	}
}

func (r *reader) specimensOfOrder() []segment {
	if slices.Contains(specimenFirst, r.Event) {
		return r.specimens
	}
	const most = 20
	var specimens []segment
	for _, line := range r.text[r.number:] {
		switch name := line[:min(len(line), len("SPM"))]; {
		case name == "OBR", name == "PID", name == "ORC" && !r.Event.hasLateORC():
			return specimens
		case name == "SPM" && len(specimens) < most:
			specimens = append(specimens, r.msh.segment(line))
		}
	}
	return specimens
}

// takenAt prefers the specimen's own time, since some laboratories put that of the request in OBR-7.
func (o *order) takenAt() rowTime {
	if o.sampled.given() && (!o.sampled.DayOnly || !o.collected.given()) {
		return o.sampled
	}
	return o.collected
}
