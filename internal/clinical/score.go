package clinical

import (
	"strings"
	"time"

	"github.com/google/uuid"
)

// RuleVersion changes whenever a rule would give another result for the same readings.
const RuleVersion = "2"

// PolicyVersion numbers a hospital's policies from 1, in the order in which they were applied. It is 0 for one that never was.
type PolicyVersion int

// ScoreName is a score's public name.
type ScoreName string

// The scores that are no early warning score, and so have no table.
const (
	QSOFA ScoreName = "qsofa"
	GCS   ScoreName = "gcs"
	SOFA  ScoreName = "sofa"
)

// Table is nil unless the score is an early warning score.
func (n ScoreName) Table() *ScoreTable { return InUse().Table(n) }

// Label is the name as clinicians write it.
func (n ScoreName) Label() string {
	if table := n.Table(); table != nil {
		return table.Label
	}
	if n == QSOFA {
		return "qSOFA"
	}
	return strings.ToUpper(strings.ReplaceAll(string(n), "_", " "))
}

// Risk is the level of an early warning score.
type Risk string

// The levels. Unscored is for a patient to whom the score does not apply; it never means well.
const (
	RiskNone      Risk = "none"
	RiskLow       Risk = "low"
	RiskLowMedium Risk = "low-medium"
	RiskMedium    Risk = "medium"
	RiskHigh      Risk = "high"
	RiskEmergency Risk = "emergency"
	RiskUnscored  Risk = "unscored"
)

// Words is the level as it reads after a total.
func (r Risk) Words() string {
	switch r {
	case RiskNone:
		return "no concern"
	case RiskEmergency, RiskUnscored:
		return string(r)
	case RiskLow, RiskLowMedium, RiskMedium, RiskHigh:
		return string(r) + " risk"
	default:
		return strings.ReplaceAll(string(r), "_", " ")
	}
}

// PartName is a parameter or an organ of a score.
type PartName string

// Score is a result with everything needed to check it by hand.
type Score struct {
	Name          ScoreName     `json:"name"`
	At            time.Time     `json:"at"`
	Total         *int          `json:"total" doc:"A lower bound unless complete. Null when the score does not apply, and for a GCS that lacks a part."`
	Complete      bool          `json:"complete"`
	Missing       []PartName    `json:"missing"`
	Carried       []PartName    `json:"carried,omitempty" doc:"Parameters whose values come from an earlier set."`
	Parts         []Part        `json:"parts"`
	Risk          Risk          `json:"risk,omitempty" doc:"The level of an early warning score."`
	Severity      Severity      `json:"severity,omitempty" doc:"How soon the score asks for a clinician. One parameter can make it more than the level suggests."`
	Red           bool          `json:"red,omitempty" doc:"One parameter has the highest points: 3 in NEWS2, 4 in PEWS, 2 in the maternity score."`
	SpO2Scale     SpO2Scale     `json:"spo2_scale,omitempty" doc:"NEWS2 only."`
	Positive      *bool         `json:"positive,omitempty" doc:"qSOFA only: 2 or more."`
	Band          string        `json:"band,omitempty" doc:"GCS only: mild, moderate or severe."`
	Notation      string        `json:"notation,omitempty" doc:"GCS only, such as E3 VNT M5."`
	Rise          *int          `json:"rise,omitempty" doc:"SOFA only: points above the baseline."`
	Response      string        `json:"response,omitempty" doc:"What the score's publishers advise."`
	Note          string        `json:"note,omitempty"`
	RuleVersion   string        `json:"rule_version"`
	PolicyVersion PolicyVersion `json:"policy_version,omitempty,omitzero" doc:"The version of the hospital's policy that it was worked out under."`
}

// Unscored stands in for an early warning score where another is the primary one.
func Unscored(name, primary ScoreName, at time.Time) Score {
	return Score{
		Name: name, At: at, Risk: RiskUnscored, Missing: []PartName{}, Parts: []Part{}, RuleVersion: RuleVersion,
		Note: name.Label() + " does not apply to this patient: see " + primary.Label() + ".",
	}
}

// OldestValue is how old the oldest reading that added to the score was at its time.
func (s *Score) OldestValue() (age time.Duration) {
	for _, part := range s.Parts {
		if part.Points != nil && len(part.Readings) > 0 {
			age = max(age, s.At.Sub(part.Readings[0].EffectiveAt))
		}
	}
	return age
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
