package outbound

import (
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// result is one version of a score or of an alert. It is stored, so its fields may only be added to.
type result struct {
	// Score has only a name and a time if it is withdrawn.
	Score *clinical.Score `json:"score,omitempty"`
	Alert *events.Alert   `json:"alert,omitempty"`
	// Corrects says that the receiver has had a final version.
	Corrects  bool `json:"corrects,omitempty"`
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Routine is true of a new score that no person or laboratory caused.
	Routine bool `json:"routine,omitempty"`
}

// scoreResult leaves out the readings, which no receiver is sent.
func scoreResult(score clinical.Score) result {
	score.Parts = slices.Clone(score.Parts)
	for i := range score.Parts {
		score.Parts[i].Readings = nil
	}
	return result{Score: &score}
}

func removedScore(name clinical.ScoreName, at time.Time) result {
	return result{Score: &clinical.Score{Name: name, At: at}, Withdrawn: true}
}

func alertResult(alert events.Alert) result {
	alert.Explanation.Readings = nil
	alert.Explanation.Score = nil
	return result{Alert: &alert, Withdrawn: alert.Status == triage.Retracted}
}

func (r result) isFinal() bool { return r.Alert != nil || r.Score.Complete || r.Withdrawn }

// digest differs between two versions if a receiver should hear of the second.
func (r result) digest(patient string) int64 {
	if r.Withdrawn {
		return 0
	}
	if r.Alert != nil {
		return hashOf(patient, r.Alert.Status, r.Alert.Severity, r.Alert.Explanation.Summary)
	}
	said := []any{patient, r.gist(), r.Score.Missing, r.Score.SpO2Scale}
	for _, part := range r.Score.Parts {
		if part.Points != nil {
			said = append(said, part.Name, *part.Points)
		}
	}
	return hashOf(said...)
}

// gist is the same for two scores that say the same of a patient, whatever their parts.
func (r result) gist() int64 {
	if r.Score == nil || r.Score.Total == nil {
		return 0
	}
	return hashOf(r.Score.Name, *r.Score.Total, r.Score.Complete, r.Score.Risk, r.Score.Severity)
}

func hashOf(values ...any) int64 {
	hash := fnv.New64a()
	fmt.Fprintln(hash, values...)
	return int64(hash.Sum64()) | 1 //nolint:gosec // Any bits will do, so long as they are not all 0.
}

// message is a result on its way. The patient and the stay are as they stand now, so a merge or a mended record number is followed.
type message struct {
	result
	controlID string
	created   time.Time
	stay      models.Encounter
	patient   models.Patient
	// ward is the name within the site.
	ward, site string
}

// resource is the type and the id under which /fhir serves the result.
func (m message) resource() (fhir.Type, string) {
	if m.Alert != nil {
		return fhir.TypeFlag, m.Alert.ID.String()
	}
	return fhir.TypeObservation, fhir.ScoreID(m.stay.ID, m.Score.Name, m.Score.At)
}
