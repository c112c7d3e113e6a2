package terminology

import (
	"slices"
	"strings"
	"unicode"

	"github.com/vigil-health/vigil/internal/clinical"
)

// The usual words for an attempt that gave no value, in lower case and without spaces or punctuation.
var (
	notMeasurableWords = strings.Fields(`
		notmeasurable unmeasurable immeasurable nonmeasurable unabletomeasure cannotmeasure couldnotmeasure cannotbemeasured couldnotbemeasured
		unrecordable notrecordable nonrecordable unabletorecord cannotrecord couldnotrecord cannotberecorded couldnotberecorded
		unobtainable notobtainable notobtained unabletoobtain cannotobtain couldnotobtain cannotbeobtained couldnotbeobtained uto
		undetectable notdetectable nondetectable notdetected unabletodetect unreadable notreadable unabletoread noreading notrace
		notpalpable nonpalpable impalpable unpalpable unabletopalpate inaudible notaudible
		unabletoassess notassessable unassessable unable`)
	refusedWords = strings.Fields(`refused declined patientrefused patientdeclined ptrefused ptdeclined refusedbypatient declinedbypatient`)
)

// Absence reads words such as "unrecordable" or "declined", and is empty for any others.
// It reads none for a laboratory measure, where "undetectable" is a result, and may be a critical one.
func Absence(measure clinical.Measure, words string) clinical.Code {
	definition := clinical.InUse().Definition(measure)
	if definition == nil || definition.Lab || definition.HasChoice(words) {
		return ""
	}
	folded := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, words)
	switch {
	case definition.Own && strings.Contains(folded, "detect"): // it may be a bedside test
		return ""
	case slices.Contains(notMeasurableWords, folded):
		return clinical.NotMeasurable
	case slices.Contains(refusedWords, folded):
		return clinical.Refused
	default:
		return ""
	}
}

// vitalSigns are the bedside observations that a score would otherwise carry forward from an earlier set.
var vitalSigns = []clinical.Measure{
	clinical.HeartRate, clinical.RespiratoryRate, clinical.SpO2, clinical.Temperature, clinical.SystolicBP, clinical.DiastolicBP, clinical.MAP,
	clinical.ACVPU, clinical.OnOxygen, clinical.OxygenFlow, clinical.FiO2, clinical.OxygenDevice, clinical.RespiratoryDistress, clinical.CapillaryRefill,
	clinical.GCSEye, clinical.GCSVerbal, clinical.GCSMotor, clinical.GCSTotal,
}

// AddStandIns gives "not measurable" to each unreadable row of a person's vital sign, so that the earlier value does not
// pass for current. The rows are one patient's. One gets none if another gives its measure for the same time.
func AddStandIns(rows []*Row) {
	isUnreadable := func(row *Row) bool { return row.Obstacle == Unreadable && !row.At.IsZero() && !row.DayOnly }
	if !slices.ContainsFunc(rows, isUnreadable) {
		return
	}
	given := Given(rows)
	for _, row := range rows {
		if !isUnreadable(row) {
			continue
		}
		for _, measure := range row.Measures {
			standIn := clinical.RawReading{Measure: string(measure), Value: string(clinical.NotMeasurable), At: row.At, Source: row.Source}
			if needsStandIn(standIn) && !given[OccasionOf(measure, row.At)] {
				given[OccasionOf(measure, row.At)] = true
				row.StandIns = append(row.StandIns, standIn)
			}
		}
	}
}

func needsStandIn(standIn clinical.RawReading) bool {
	reading, err := clinical.Normalize(standIn)
	return err == nil && reading.Verified() && (slices.Contains(vitalSigns, reading.Measure) || isScoredAtBedside(reading.Measure))
}

// isScoredAtBedside finds what a hospital's own scores would carry forward.
func isScoredAtBedside(measure clinical.Measure) bool {
	scores := func(table *clinical.ScoreTable) bool { return !table.Retired && table.Parameter(measure) != nil }
	return !measure.Definition().Lab && !measure.AddsUp() && slices.ContainsFunc(clinical.InUse().Tables(), scores)
}
