// Package discharge makes, versions, signs and publishes the summary of a stay.
package discharge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
)

// Status is where one version of a summary stands.
type Status string

// The statuses. A Superseded or Withdrawn version keeps any signature that it had.
const (
	Draft      Status = "draft"
	Signed     Status = "signed"
	Superseded Status = "superseded"
	Withdrawn  Status = "withdrawn"
)

func (s Status) inForce() bool { return s == Draft || s == Signed }

// Summary is one version of a stay's discharge summary.
type Summary struct {
	ID          uuid.UUID        `json:"id"`
	EncounterID uuid.UUID        `json:"encounter_id"`
	Version     int              `json:"version"`
	Status      Status           `json:"status" enum:"draft,signed,superseded,withdrawn"`
	Outdated    bool             `json:"outdated,omitempty" doc:"The chart or the stay has changed since, and Vigil has yet to replace, withdraw or confirm this version."`
	CreatedAt   time.Time        `json:"created_at"`
	ChangedAt   time.Time        `json:"changed_at" doc:"When it took its status."`
	SignedAt    *time.Time       `json:"signed_at,omitempty"`
	SignedBy    string           `json:"signed_by,omitempty"`
	EditedBy    string           `json:"edited_by,omitempty" doc:"The physician whose edit of the notes made this version."`
	Previous    *PreviousVersion `json:"previous,omitempty"`
	Changes     []Change         `json:"changes,omitempty" doc:"How it differs from the previous version."`
	Notes       []Note           `json:"notes" doc:"Each physician's own text."`
	Content
}

// PreviousVersion is the one that a summary replaces.
type PreviousVersion struct {
	ID      uuid.UUID `json:"id"`
	Version int       `json:"version"`
	Status  Status    `json:"status" enum:"superseded,withdrawn"`
	URL     string    `json:"url,omitempty" doc:"Where it is in the same format, relative to this version."`
}

// Content is what Vigil gathers from the chart. It is stored as JSON: add fields, and never rename one.
type Content struct {
	Patient         Inpatient                            `json:"patient"`
	Stay            FinishedStay                         `json:"stay"`
	Scores          []ScoreRange                         `json:"scores" doc:"Only the scores that were ever given."`
	NEWS2Course     []CoursePoint                        `json:"news2_course" doc:"At most 240 points: the highest score in each slice of the stay."`
	PEWSCourse      []CoursePoint                        `json:"pews_course,omitempty"`
	MaternityCourse []CoursePoint                        `json:"maternity_course,omitempty"`
	OwnCourses      map[clinical.ScoreName][]CoursePoint `json:"own_courses,omitempty" doc:"Those of the hospital's own scores, by name."`
	Alerts          []AlertResponse                      `json:"alerts" doc:"All but those that were retracted."`
	Responses       ResponseTimes                        `json:"responses"`
	ResponseSteps   []StaffStep                          `json:"response_steps,omitempty" doc:"What staff recorded of their response, and their notes on alerts. Steps that were withdrawn are left out."`
	Bundles         []care.Bundle                        `json:"sepsis_bundles"`
	OtherBundles    []care.Bundle                        `json:"other_bundles,omitempty"`
	AbnormalResults []LastResult                         `json:"abnormal_results" doc:"Last results that are outside the hospital's alert thresholds, or that have points in an early warning score other than NEWS2."`
	OtherResults    []LastResult                         `json:"other_results"`
}

// Inpatient is whom the summary is about.
type Inpatient struct {
	ID        uuid.UUID `json:"id"`
	MRN       string    `json:"mrn"`
	Authority string    `json:"authority,omitempty"`
	Name      string    `json:"name"`
	BirthDate string    `json:"birth_date,omitempty" format:"date"`
}

// FinishedStay is where the patient was, and how the stay ended.
type FinishedStay struct {
	Visit           string                    `json:"visit,omitempty"`
	AdmittedAt      time.Time                 `json:"admitted_at"`
	DischargedAt    time.Time                 `json:"discharged_at"`
	Disposition     clinical.Disposition      `json:"disposition,omitempty"`
	Moves           []WardMove                `json:"moves" doc:"The admission, then each transfer."`
	TreatmentLimits []clinical.TreatmentLimit `json:"treatment_limits,omitempty"`
}

// WardMove is an arrival in a bed.
type WardMove struct {
	At   time.Time `json:"at"`
	Ward string    `json:"ward"`
	Bed  string    `json:"bed,omitempty"`
}

// ScoreRange is one score at its worst and at the end.
type ScoreRange struct {
	Name clinical.ScoreName `json:"name"`
	Peak *clinical.Score    `json:"peak,omitempty" doc:"The worst: the highest or, for GCS, the lowest. Absent if it never had a total."`
	Last clinical.Score     `json:"last"`
}

// course is an early warning score's totals.
func (c *Content) course(name clinical.ScoreName) []CoursePoint {
	switch name {
	case clinical.NEWS2:
		return c.NEWS2Course
	case clinical.PEWS:
		return c.PEWSCourse
	case clinical.Maternity:
		return c.MaternityCourse
	default:
		return c.OwnCourses[name]
	}
}

func (c *Content) setCourses(courses map[clinical.ScoreName][]CoursePoint) {
	c.NEWS2Course = append([]CoursePoint{}, courses[clinical.NEWS2]...) // an empty one is still written as a list
	c.PEWSCourse = courses[clinical.PEWS]
	c.MaternityCourse = courses[clinical.Maternity]
	c.OwnCourses = maps.Clone(courses)
	maps.DeleteFunc(c.OwnCourses, func(name clinical.ScoreName, _ []CoursePoint) bool { return clinical.BuiltIn.Table(name) != nil })
}

// CoursePoint is one total.
type CoursePoint struct {
	At       time.Time `json:"at"`
	Total    int       `json:"total"`
	Complete bool      `json:"complete"`
}

// AlertResponse is one time that an alert asked for an answer, what it then said, and how soon someone answered.
type AlertResponse struct {
	ID              uuid.UUID         `json:"id"`
	Change          triage.ChangeKind `json:"change,omitempty" doc:"Why it asked: raised, worsened or persisted."`
	Rule            clinical.Rule     `json:"rule"`
	Severity        clinical.Severity `json:"severity"`
	Summary         string            `json:"summary"`
	OnsetAt         time.Time         `json:"onset_at"`
	Historical      bool              `json:"historical"`
	Paged           bool              `json:"paged"`
	ResponseSeconds *int64            `json:"response_seconds,omitempty" doc:"From this ask to its answer."`
	AnsweredBy      string            `json:"answered_by,omitempty"`
	CorrectedTo     string            `json:"corrected_to,omitempty" doc:"What it said after a reading behind it was amended or withdrawn."`
	EndReason       string            `json:"end_reason,omitempty"`
}

// ResponseTimes sums up the asks that paged.
type ResponseTimes struct {
	Paged          int    `json:"paged"`
	Answered       int    `json:"answered"`
	MedianSeconds  *int64 `json:"median_seconds,omitempty"`
	LongestSeconds *int64 `json:"longest_seconds,omitempty"`
}

// StaffStep is one step of a response, or a note that came with an answer.
type StaffStep struct {
	At     time.Time       `json:"at"`
	By     string          `json:"by"`
	Step   response.Step   `json:"step"`
	Choice response.Choice `json:"choice,omitempty"`
	Text   string          `json:"text" doc:"The step and the choice, as they are printed."`
	Note   string          `json:"note,omitempty"`
}

// LastResult is the stay's last reading of one measure.
type LastResult struct {
	ID             uuid.UUID           `json:"id"`
	Measure        clinical.Measure    `json:"measure"`
	Value          clinical.Value      `json:"value"`
	Comparator     clinical.Comparator `json:"comparator,omitempty"`
	Unit           clinical.Unit       `json:"unit,omitempty"`
	Display        string              `json:"display,omitempty" doc:"As it is printed: in the hospital's unit when the version was made, and as it was reported."`
	EffectiveAt    time.Time           `json:"effective_at"`
	Source         clinical.Source     `json:"source"`
	Flag           clinical.Flag       `json:"flag,omitempty"`
	Interpretation Interpretation      `json:"interpretation,omitempty" enum:"low,high,critically_low,critically_high,abnormal"`
	AfterDischarge bool                `json:"after_discharge,omitempty" doc:"It reached Vigil after the time of the discharge."`
}

// Interpretation says in what way a result is abnormal.
type Interpretation string

// The interpretations. Abnormal is for a result that is no number.
const (
	Low            Interpretation = "low"
	High           Interpretation = "high"
	CriticallyLow  Interpretation = "critically_low"
	CriticallyHigh Interpretation = "critically_high"
	Abnormal       Interpretation = "abnormal"
)

// Reading is the result as the rest of Vigil writes it.
func (r LastResult) Reading() *clinical.Reading {
	return &clinical.Reading{ID: r.ID, Measure: r.Measure, At: r.EffectiveAt, Value: r.Value, Comparator: r.Comparator, Source: r.Source, Flag: r.Flag}
}

// Printed does not follow the hospital's units, since the words of a signed version must not change.
func (r LastResult) Printed() string { return cmp.Or(r.Display, r.Reading().Canonical()) }

func versionID(encounterID uuid.UUID, version int) uuid.UUID {
	return uuid.NewSHA1(encounterID, []byte("discharge-summary/"+strconv.Itoa(version)))
}

func summaryOf(row models.DischargeSummary) (Summary, error) {
	summary := Summary{
		ID: versionID(row.EncounterID, row.Version), EncounterID: row.EncounterID, Version: row.Version, Status: Status(row.Status),
		CreatedAt: row.CreatedAt, ChangedAt: row.ChangedAt, SignedAt: row.SignedAt, SignedBy: row.SignedBy, EditedBy: row.EditedBy,
	}
	if json.Unmarshal(row.Content, &summary.Content) != nil || json.Unmarshal(row.Notes, &summary.Notes) != nil {
		// The decoder's own error could quote a reading or a note.
		return summary, fmt.Errorf("version %d of the summary of encounter %s cannot be read", row.Version, row.EncounterID)
	}
	return summary, nil
}

// Zone is that of the ward which the patient left.
func (s *Summary) Zone(hospital *policy.Policy) *time.Location {
	var ward string
	if moves := s.Stay.Moves; len(moves) > 0 {
		ward = moves[len(moves)-1].Ward
	}
	return hospital.For(ward).TimeZone.Location
}

// present gives a version with its link to the one before, and what has changed since that.
func present(ctx context.Context, db postgres.Querier, row models.DischargeSummary, hospital *policy.Policy) (Summary, error) {
	summary, err := summaryOf(row)
	if err != nil || row.Version == 1 {
		return summary, err
	}
	earlier, err := readVersion(ctx, db, row.EncounterID, row.Version-1)
	if err != nil {
		return Summary{}, err
	}
	previous, err := summaryOf(earlier)
	if err != nil {
		return Summary{}, err
	}
	summary.Previous = &PreviousVersion{ID: previous.ID, Version: previous.Version, Status: previous.Status}
	summary.Changes, err = summary.ChangesSince(&previous, summary.Zone(hospital))
	return summary, err
}

func readVersion(ctx context.Context, db postgres.Querier, encounterID uuid.UUID, version int) (models.DischargeSummary, error) {
	row, err := dischargedb.New(db).GetSummary(ctx, dischargedb.GetSummaryParams{EncounterID: encounterID, Version: version})
	if err != nil {
		return row, fmt.Errorf("read version %d of the summary of encounter %s: %w", version, encounterID, err)
	}
	return row, nil
}
