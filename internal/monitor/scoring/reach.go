package scoring

import (
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
)

// isSettled reports whether the history that is still unread can be left alone. No score in it can
// differ, and triage needs nothing of it: a finding that rests on a new reading must first be seen
// to be overtaken, and a critical result is told with the newest that followed it.
func (u *Update) isSettled() bool {
	if !u.readTo.After(u.reach.Add(stillPressing)) {
		return false
	}
	for _, c := range u.candidates() {
		if (c.newest == nil || c.AlwaysNews) && slices.ContainsFunc(c.Readings, u.isAdded) {
			return false
		}
	}
	return true
}

// forgetOldAssessments keeps the memory of a long update from growing with the stay.
// The latest stretch stays whole, and of those before it, whatever triage or an effect could use.
func (u *Update) forgetOldAssessments() {
	old := len(u.Assessments) - setsPerStretch
	if old <= 0 {
		return
	}
	needed := make([]bool, len(u.Assessments))
	lastOfRule := map[clinical.Rule]int{}
	lastRound := 0
	for i, assessment := range u.Assessments {
		needed[i] = i >= old || u.restsOnTheChanges(assessment)
		for _, finding := range assessment.Findings {
			lastOfRule[finding.Rule] = i
		}
		if assessment.Round != nil && assessment.Due != nil {
			lastRound = i
		}
	}
	needed[lastRound] = true
	for _, i := range lastOfRule {
		needed[i] = true
	}
	for _, alert := range u.toReview {
		needed[alert.peakAmong(u.Assessments)] = true
	}

	var kept []rules.Assessment
	for i, assessment := range u.Assessments {
		if needed[i] {
			kept = append(kept, assessment)
		}
	}
	u.Assessments = kept
}

func (u *Update) restsOnTheChanges(assessment rules.Assessment) bool {
	citesAdded := func(finding clinical.Finding) bool { return slices.ContainsFunc(finding.Readings, u.isAdded) }
	return slices.ContainsFunc(assessment.Findings, citesAdded) || assessment.Score != nil && u.Touched(assessment.At)
}

// peakAmong is the place of the first assessment with the alert's worst finding, or 0 if there is none.
func (a reviewedAlert) peakAmong(assessments []rules.Assessment) (place int) {
	var peak clinical.Finding
	for i, assessment := range assessments {
		for _, finding := range assessment.Findings {
			isItsOwn := finding.Rule == a.rule && !finding.At.Before(a.onset) && !finding.At.After(a.end)
			if isItsOwn && finding.IsWorseThan(peak) {
				peak = finding
				place = i
			}
		}
	}
	return place
}
