package clinical

import (
	"time"

	"github.com/google/uuid"
)

// RuleVersion changes whenever a rule would give another result for the same readings.
const RuleVersion = "1"

// ScoreName is one of the four scores.
type ScoreName string

// The scores, by their public names.
const (
	NEWS2 ScoreName = "news2"
	QSOFA ScoreName = "qsofa"
	GCS   ScoreName = "gcs"
	SOFA  ScoreName = "sofa"
)

// ScoreNames lists the scores in the order that outputs give them.
var ScoreNames = []ScoreName{NEWS2, QSOFA, GCS, SOFA}

var scoreLabels = map[ScoreName]string{NEWS2: "NEWS2", QSOFA: "qSOFA", GCS: "GCS", SOFA: "SOFA"}

// Label is the name as clinicians write it.
func (n ScoreName) Label() string { return scoreLabels[n] }

// Risk is a NEWS2 band.
type Risk string

// The bands. Unscored is for a patient to whom NEWS2 does not apply; it never means well.
const (
	RiskLow       Risk = "low"
	RiskLowMedium Risk = "low-medium"
	RiskMedium    Risk = "medium"
	RiskHigh      Risk = "high"
	RiskUnscored  Risk = "unscored"
)

// PartName is a parameter or an organ of a score.
type PartName string

// Score is a result with everything needed to check it by hand.
type Score struct {
	Name        ScoreName  `json:"name"`
	At          time.Time  `json:"at"`
	Total       *int       `json:"total" doc:"A lower bound unless complete. Null when the score does not apply, and for a GCS that lacks a part."`
	Complete    bool       `json:"complete"`
	Missing     []PartName `json:"missing"`
	Parts       []Part     `json:"parts"`
	Risk        Risk       `json:"risk,omitempty" doc:"NEWS2 only."`
	Red         bool       `json:"red,omitempty" doc:"NEWS2 only: one parameter scores 3."`
	SpO2Scale   SpO2Scale  `json:"spo2_scale,omitempty" doc:"NEWS2 only."`
	Positive    *bool      `json:"positive,omitempty" doc:"qSOFA only: 2 or more."`
	Band        string     `json:"band,omitempty" doc:"GCS only: mild, moderate or severe."`
	Notation    string     `json:"notation,omitempty" doc:"GCS only, such as E3 VNT M5."`
	Rise        *int       `json:"rise,omitempty" doc:"SOFA only: points above the baseline."`
	Response    string     `json:"response,omitempty" doc:"What the score's publishers advise."`
	Note        string     `json:"note,omitempty"`
	RuleVersion string     `json:"rule_version"`
}

// Part is one parameter's or organ's share of a score.
type Part struct {
	Name     PartName   `json:"name"`
	Points   *int       `json:"points" doc:"Null when the parameter was refused, not measurable or not testable."`
	Note     string     `json:"note,omitempty"`
	Readings []Evidence `json:"readings"`
}

// Evidence is a reading as a score or an alert cites it.
type Evidence struct {
	ID          uuid.UUID  `json:"id"`
	Measure     Measure    `json:"measure"`
	Value       Value      `json:"value"`
	Comparator  Comparator `json:"comparator,omitempty"`
	Unit        Unit       `json:"unit,omitempty"`
	EffectiveAt time.Time  `json:"effective_at"`
	AgeSeconds  int64      `json:"age_seconds" doc:"How old the reading was at the time of the score."`
	Unverified  bool       `json:"unverified,omitempty"`
}

// Cite describes readings as seen from a time.
func Cite(at time.Time, readings ...*Reading) []Evidence {
	cited := make([]Evidence, len(readings))
	for i, r := range readings {
		cited[i] = Evidence{
			ID: r.ID, Measure: r.Measure, Value: r.Value, Comparator: r.Comparator, Unit: r.Unit(),
			EffectiveAt: r.At, AgeSeconds: int64(at.Sub(r.At).Seconds()), Unverified: !r.Verified(),
		}
	}
	return cited
}
