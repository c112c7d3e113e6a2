package hl7

import (
	"slices"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/format/versions"
)

// readCulture gives an order at most one row: the first of its samples that was taken for a blood culture, or else why none was.
func (r *reader) readCulture(g *orderGroup) {
	if isOneOf(g.orc.at(1), "PR") { // an earlier result, which is only quoted
		return
	}
	test := conceptIn(g.obr.at(4))
	for _, result := range g.results {
		if result.Obstacle != "" {
			test = append(test, r.cultureTerms(result)...)
		}
	}
	specimens := g.specimens
	if len(specimens) == 0 {
		specimens = []segment{{}}
	}
	var chosen *terminology.TreatmentRow
	for _, spm := range specimens {
		sample := terminology.Sample{Test: test, Specimen: g.specimenIn(spm)}
		culture := r.Treatments.CultureOf(sample)
		if culture == terminology.BloodCulture || culture == terminology.OtherCulture {
			g.ignoreUnmapped()
		}
		row, matters := r.readSample(g, spm, sample, culture)
		if matters && (chosen == nil || isTaken(row) && (!isTaken(*chosen) || row.At.Before(chosen.At))) {
			chosen = &row
		}
	}
	if chosen != nil {
		r.addTreatment(g, *chosen)
	}
}

func isTaken(row terminology.TreatmentRow) bool {
	return row.Kind != "" && row.Outcome == treatment.TookPlace && row.Fault == ""
}

// cultureTerms finds a culture by its result's code, where the order has only the laboratory's own.
func (r *reader) cultureTerms(result *Row) terminology.Concept {
	observed := conceptIn(r.msh.segment(r.text[result.Position-1]).at(3))
	return slices.DeleteFunc(observed, func(term terminology.Term) bool { return !r.Treatments.IsCulture(term.Code) })
}

// specimenIn reads SPM-4 or, without one, OBR-15.
func (g *orderGroup) specimenIn(spm segment) terminology.Concept {
	if spm.name() != "" {
		return conceptIn(spm.at(4))
	}
	source := g.obr.at(15)
	kind := source.part(1)
	if kind.text() == "" {
		return conceptIn(source)
	}
	if kind.subpart(2).raw == "" && kind.subpart(3).raw == "" {
		return terminology.Concept{terminology.NewTerm(source.part(3).short(), kind.short(), source.part(2).short())}
	}
	return terminology.Concept{terminology.NewTerm(kind.subpart(3).short(), kind.subpart(1).short(), kind.subpart(2).short())}
}

// ignoreUnmapped keeps organisms and sensitivities from being held. One that is flagged critical still pages.
func (g *orderGroup) ignoreUnmapped() {
	if g.ignored == nil {
		g.ignored = map[int]bool{}
	}
	for _, result := range g.results {
		hasNoCode := result.Obstacle == terminology.Unreadable && result.Code.Code == ""
		if (result.Obstacle == terminology.Unmapped || hasNoCode) && len(result.Readings) == 0 {
			result.Obstacle = terminology.Ignored
			g.ignored[result.Position] = true
		}
	}
}

// excuseIgnored follows the reading of every order.
func (r *reader) excuseIgnored(groups []*orderGroup) {
	for i, skip := range r.Skipped {
		group := groupOf(groups, skip.Segment)
		if group != nil && group.ignored[skip.Segment] {
			r.Skipped[i] = Skip{Segment: skip.Segment, Reason: NoReading, Detail: skip.Code.Code}
		}
	}
}

// readSample reports false for one that can neither count nor take back what did.
func (r *reader) readSample(g *orderGroup, spm segment, sample terminology.Sample, culture terminology.Culture) (terminology.TreatmentRow, bool) {
	if culture == terminology.NoCulture && !g.isCancelled() {
		return terminology.TreatmentRow{}, false
	}
	row := r.Treatments.Sampled(sample)
	row.Position = g.first
	row.Keys = g.keys()
	row.Outcome = treatment.NotGiven
	row.Dose = g.obr.at(4).part(1).short()
	if g.isVoid(spm) {
		row.Stage = treatment.Withdrawn
		row.Replaces = treatment.WholeKey
		// It may have been known for a blood culture by a specimen or a result, which its cancellation leaves out.
		if culture == terminology.NoCulture || sample.NamesOtherSpecimen() {
			row.Replaces = treatment.OneDose // only of this test, since others may share the order's number
			return row, len(row.Keys) > 0
		}
		if culture != terminology.BloodCulture {
			row.Item = ""
		}
		return row, culture == terminology.BloodCulture || len(row.Keys) > 0
	}
	if isOneOf(g.obr.at(25), "C") || isOneOf(g.orc.at(1), "XO", "XX") {
		row.Stage = treatment.Corrected
		row.Replaces = treatment.WholeKey
	}
	if culture != terminology.BloodCulture {
		row.Keys = row.Keys[:min(len(row.Keys), 1)]
		return row, culture == terminology.UnlistedCulture || culture == terminology.OtherCulture && row.Stage == treatment.Corrected
	}
	name, collected := r.collectionTime(g, spm)
	if collected.text() == "" {
		row.Remark = "the sample has not been collected, or the message does not say when"
		row.Replaces = "" // a change to the order takes back no sample
		return row, true
	}
	row.Outcome = treatment.TookPlace
	var fault error
	row.At, fault = r.timeOfDay(name, collected)
	row.Obstruct(fault)
	return row, true
}

// isVoid reads the order's control code and status, OBR-25, the reason for rejecting a specimen, and the results.
func (g *orderGroup) isVoid(spm segment) bool {
	isAllWithdrawn := len(g.results) > 0 && !slices.ContainsFunc(g.results, func(row *Row) bool { return row.Stage != versions.Withdrawn })
	isNoneObtained := len(g.observations) > 0 && !slices.ContainsFunc(g.observations, func(obx segment) bool { return !isOneOf(obx.at(11), "X") })
	return g.isCancelled() || isOneOf(g.orc.at(5), "CA") || isOneOf(g.obr.at(25), "X") || spm.at(21).text() != "" || isAllWithdrawn || isNoneObtained
}

// collectionTime is empty unless the sample has been taken. In an order, OBR-7 is often only when it is wanted.
func (r *reader) collectionTime(g *orderGroup, spm segment) (string, field) {
	isWithLaboratory := g.obr.at(14).text() != "" || spm.at(18).text() != "" || isOneOf(g.orc.at(5), "IP", "A", "CM") ||
		isOneOf(g.obr.at(25), "I", "A", "P", "R", "F", "C")
	isResult := r.Event.HasResults() && !isOneOf(g.obr.at(25), "O", "S")
	isStillToTake := isOneOf(g.orc.at(1), "NW") && isOneOf(g.obr.at(11), "L", "P") || isOneOf(g.orc.at(5), "HD") ||
		isOneOf(spm.at(20), "N") // not available
	sampled := spm.at(17).part(1).subpart(1)
	switch {
	case isStillToTake && !isWithLaboratory:
		return "", segment{}.at(0)
	case sampled.text() != "":
		return "SPM-17", sampled
	case isWithLaboratory, isResult:
		return "OBR-7", g.obr.at(7)
	default:
		return "", segment{}.at(0)
	}
}
