package board

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/projection/timeline"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

// A patient's entry has at most this many of each. The chart has the rest.
const (
	responsesAShift = 16
	changesAShift   = 8
)

// HandoverPatient is one patient, as the next shift is told of them.
type HandoverPatient struct {
	EncounterID uuid.UUID           `json:"encounter_id"`
	Name        string              `json:"name"`
	MRN         string              `json:"mrn"`
	BirthDate   string              `json:"birth_date,omitempty" format:"date"`
	Age         string              `json:"age,omitempty"`
	Ward        string              `json:"ward"`
	Bed         string              `json:"bed,omitempty"`
	Ended       string              `json:"ended,omitempty" enum:"Discharged,Died"`
	Score       HandoverScore       `json:"score"`
	Limits      []string            `json:"treatment_limits,omitempty"`
	Cautions    []string            `json:"cautions,omitempty" doc:"Why the score may mislead, and the orders that change how the patient is watched."`
	Vitals      []HandoverVital     `json:"vitals,omitempty"`
	Alerts      []HandoverAlert     `json:"alerts,omitempty" doc:"Those that have not ended, worst first."`
	Paging      []escalation.Role   `json:"paging,omitempty" doc:"The roles that are being paged."`
	AnsweredBy  string              `json:"answered_by,omitempty"`
	Due         []HandoverTask      `json:"due,omitempty" doc:"Soonest first."`
	Responses   []response.Response `json:"responses,omitempty" doc:"The last 16 of the shift, in the order in which they happened, without those that were withdrawn."`
	Changes     []api.TimelineEntry `json:"changes,omitempty" doc:"The last 8 of the shift, oldest first."`
	More        bool                `json:"more,omitempty" doc:"The shift had earlier responses or changes, which the timeline has."`

	// table is the primary score's.
	table *clinical.ScoreTable
}

// HandoverScore is the primary score.
type HandoverScore struct {
	Label string        `json:"label"`
	Total string        `json:"total,omitempty" doc:"As it is shown: ≥ marks a lower bound. Absent if there is none."`
	Level string        `json:"level"`
	Risk  clinical.Risk `json:"risk" doc:"Never low while the score is incomplete, old or behind."`
	At    time.Time     `json:"at,omitzero"`
	Was   string        `json:"was,omitempty" doc:"The total at the start of the shift."`
}

// HandoverVital is the newest value of a vital sign.
type HandoverVital struct {
	Label  string    `json:"label" doc:"With the unit, if it is not the usual one."`
	Text   string    `json:"text" doc:"In the hospital's unit. * marks an unverified value, and ? an implausible one."`
	At     time.Time `json:"at"`
	Points int       `json:"points"`
	Old    bool      `json:"old,omitempty" doc:"It is too old to count."`
	Shade  int       `json:"-"`
}

// HandoverAlert is an alert that has not ended.
type HandoverAlert struct {
	ID           uuid.UUID         `json:"id"`
	Version      int64             `json:"version"`
	Severity     clinical.Severity `json:"severity,omitempty"`
	Summary      string            `json:"summary"`
	Unanswered   bool              `json:"unanswered"`
	RaisedAt     time.Time         `json:"raised_at,omitzero"`
	SnoozedUntil time.Time         `json:"snoozed_until,omitzero"`
}

// HandoverTask is something that is due.
type HandoverTask struct {
	Kind    string    `json:"kind" enum:"observations,reassessment,bundle"`
	Text    string    `json:"text"`
	At      time.Time `json:"at"`
	Overdue bool      `json:"overdue"`
}

// shift is what has happened to some patients since a time.
type shift struct {
	zones     map[uuid.UUID]*time.Location
	scores    map[uuid.UUID]string
	responses map[uuid.UUID][]response.Response
	changes   map[uuid.UUID][]timeline.Entry
}

// loadShift reads one more of each than is shown, to know whether there are more.
func (r reader) loadShift(ctx context.Context, stays []handedOver, since time.Time) (shift, error) {
	found := shift{zones: map[uuid.UUID]*time.Location{}, scores: map[uuid.UUID]string{}}
	query := boarddb.ScoresAsOfParams{AsOf: since}
	for _, p := range stays {
		found.zones[p.ID] = r.policy.For(p.Ward).TimeZone.Location
		query.EncounterIds = append(query.EncounterIds, p.ID)
		query.Names = append(query.Names, string(p.Table.Name))
	}
	scores, err := boarddb.New(r.db).ScoresAsOf(ctx, query)
	if err != nil {
		return found, fmt.Errorf("read the scores at the start of the shift: %w", err)
	}
	for _, score := range scores {
		found.scores[score.EncounterID] = totalText(score.Total, score.Complete)
	}
	found.responses, err = response.Recent(ctx, r.db, since, responsesAShift+1, query.EncounterIds...)
	if err != nil {
		return found, err
	}
	found.changes, err = timeline.News(ctx, r.db, found.zones, since, changesAShift+1)
	return found, err
}

func totalText(total int, complete bool) string {
	if !complete {
		return "≥" + strconv.Itoa(total)
	}
	return strconv.Itoa(total)
}

func (s shift) tell(p *patient) HandoverPatient {
	zone := s.zones[p.ID]
	told := HandoverPatient{
		EncounterID: p.ID, Name: p.Person.Name, MRN: p.Person.MRN, Ward: p.Ward, Bed: p.Bed, Ended: p.ending(),
		Score: p.handoverScore(zone), Cautions: p.cautions(zone), Vitals: p.handoverVitals(zone), Alerts: p.handoverAlerts(zone), Due: p.tasks(zone),
		More: len(s.responses[p.ID]) > responsesAShift || len(s.changes[p.ID]) > changesAShift, table: p.Table,
	}
	told.Score.Was = s.scores[p.ID]
	if p.Person.BirthDate != nil {
		told.BirthDate = p.Person.BirthDate.Format(time.DateOnly)
		told.Age = p.Age()
	}
	for _, limit := range p.Settings.TreatmentLimits {
		told.Limits = append(told.Limits, capital(limit.Label()))
	}
	switch {
	case p.Escalating():
		told.Paging = p.Paging.Status().Roles
	case p.Paging != nil:
		told.AnsweredBy = p.Paging.Episode.AnsweredBy
	}
	for _, step := range last(s.responses[p.ID], responsesAShift) {
		if step.Withdrawn == nil {
			step.At = step.At.In(zone)
			step.RecordedAt = step.RecordedAt.In(zone)
			told.Responses = append(told.Responses, step)
		}
	}
	slices.SortStableFunc(told.Responses, func(a, b response.Response) int { return a.At.Compare(b.At) })
	for _, change := range last(s.changes[p.ID], changesAShift) {
		change.At = change.At.In(zone)
		told.Changes = append(told.Changes, api.TimelineEntry(change))
	}
	return told
}

func last[Item any](items []Item, most int) []Item { return items[max(len(items)-most, 0):] }

// asLeft drops what is now somebody else's to watch.
func (p HandoverPatient) asLeft() HandoverPatient {
	p.Cautions = nil
	p.Vitals = nil
	p.Alerts = nil
	p.Paging = nil
	p.AnsweredBy = ""
	p.Due = nil
	return p
}

// Born is the birth date as the board writes it.
func (p HandoverPatient) Born() string {
	born, _ := time.Parse(time.DateOnly, p.BirthDate) // tell wrote it
	return born.Format("2 Jan 2006")
}

func (p *patient) ending() string {
	switch {
	case p.Status == clinical.Active:
		return ""
	case p.Disposition == clinical.Died:
		return "Died"
	default:
		return "Discharged"
	}
}

func (p *patient) handoverScore(zone *time.Location) HandoverScore {
	score := HandoverScore{Label: p.Table.Label, Level: "No score", Risk: p.Tone()}
	if p.Score != nil && p.Score.Total != nil {
		score.Total = totalText(*p.Score.Total, p.Score.Complete)
		score.Level = p.Level()
		score.At = p.Score.At.In(zone)
	}
	return score
}

// cautions give times, and not ages, since a hand-over is read long after it is printed.
func (p *patient) cautions(zone *time.Location) (cautions []string) {
	add := func(applies bool, words string) {
		if applies {
			cautions = append(cautions, words)
		}
	}
	add(p.Behind, "Score may be out of date")
	add(p.Stale, "Score too old to count")
	if from := p.CarriedFrom(); from != nil {
		add(true, "Score uses values from "+onWardClock(from.In(zone)))
	}
	add(p.Score != nil && p.Score.Total != nil && !p.Score.Complete, "Score incomplete")
	add(p.Settings.SpO2Scale == 2, "SpO₂ scale 2")
	add(p.AgeUnknown, "Age unknown: scored as an adult")
	add(p.Settings.Pregnant, "Pregnant")
	add(p.Status == clinical.Active && p.Settings.OffWard, "Off the ward")
	if frequency := p.Frequency(); frequency != nil {
		add(true, fmt.Sprintf("Observations every %s, by order until %s", describeMinutes(frequency.Minutes), onWardClock(frequency.Until.In(zone))))
	}
	for _, off := range p.RulesOff() {
		add(true, fmt.Sprintf("No alerts for “%s” until %s", off.Label, onWardClock(off.Until.In(zone))))
	}
	for _, measure := range slices.Sorted(maps.Keys(p.Settings.Thresholds)) {
		own := p.Settings.Thresholds[measure]
		add(own.Until.After(p.now), fmt.Sprintf("Own limits for %s until %s", measure.Definition().Label, onWardClock(own.Until.In(zone))))
	}
	return cautions
}

func (p *patient) handoverVitals(zone *time.Location) (vitals []HandoverVital) {
	for _, v := range p.Vitals {
		switch {
		case v.Text == "":
			continue
		case v.Implausible:
			v.Text += "?"
		case v.Unverified:
			v.Text += "*"
		}
		vitals = append(vitals, HandoverVital{Label: v.Label, Text: v.Text, At: v.At.In(zone), Points: v.Points, Shade: v.Shade, Old: v.Old})
	}
	for _, v := range p.OtherPoints() {
		text := cmp.Or(v.Text, fmt.Sprintf("%d points", v.Points))
		vitals = append(vitals, HandoverVital{Label: v.Label, Text: text, At: p.Score.At.In(zone), Points: v.Points, Shade: v.Shade})
	}
	return vitals
}

func (p *patient) handoverAlerts(zone *time.Location) (alerts []HandoverAlert) {
	for _, row := range p.Alerts {
		alert := HandoverAlert{ID: row.ID, Version: row.Version, Severity: row.Severity, Summary: row.Summary, Unanswered: awaitsAnswer(row)}
		alert.RaisedAt = row.CreatedAt.In(zone)
		if row.SnoozedUntil != nil && row.SnoozedUntil.After(p.now) {
			alert.SnoozedUntil = row.SnoozedUntil.In(zone)
		}
		alerts = append(alerts, alert)
	}
	return alerts
}

func (p *patient) tasks(zone *time.Location) (tasks []HandoverTask) {
	add := func(kind, text string, at time.Time) {
		tasks = append(tasks, HandoverTask{Kind: kind, Text: text, At: at.In(zone), Overdue: p.now.After(at)})
	}
	if p.DueAt != nil && !p.Paused {
		add("observations", "Observations", *p.DueAt)
	}
	if p.Paging != nil && p.Paging.Phase() == escalation.AwaitingReassessment {
		add("reassessment", "Reassess, with a new set", p.Paging.ReassessBy)
	}
	for _, bundle := range p.Bundles {
		for _, element := range bundle.Elements {
			if bundle.Status == care.Open && element.Outstanding() {
				add("bundle", bundle.Short+": "+element.Request(), element.DueAt)
			}
		}
	}
	slices.SortStableFunc(tasks, func(a, b HandoverTask) int { return a.At.Compare(b.At) })
	return tasks
}
