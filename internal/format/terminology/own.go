package terminology

import (
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
)

// The systems of what Vigil works out itself.
const (
	Scores     System = "urn:vigil:score"
	ScoreParts System = "urn:vigil:score-part"
	// Reported has the scores and alerts that go out as HL7 v2, where a local system's name starts with 99.
	Reported System = "99VIGIL"
)

// isOwnResult is true of a score or an alert that has been sent back to Vigil, which must neither chart nor hold it.
func isOwnResult(codes []Code) bool {
	return slices.ContainsFunc(codes, func(code Code) bool {
		return code.System == Scores || code.System == ScoreParts || code.System == Reported
	})
}

// PartCode is Vigil's own code for one part of a score.
func PartCode(score clinical.ScoreName, part clinical.PartName) string {
	return string(score) + "." + string(part)
}
