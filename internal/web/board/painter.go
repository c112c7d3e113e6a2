package board

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

// unstampedLasts is how long the painter keeps what has no stamp: the rota, and the names in notices.
const unstampedLasts = 5 * time.Second

// painter draws boards. It keeps what it has read and rendered, so that a look costs only what has changed.
type painter struct {
	reader    reader
	templates *zonedTemplates

	rows map[uuid.UUID]*row
	// policy is the one that the rows were read under. It has a say in their units and scores, and no stamp shows it.
	policy       *policy.Policy
	notices      map[area]notices
	noticesStamp int64
	// onCall is by ward.
	onCall    map[string]rota.Holders
	clearedAt time.Time
}

// overview is all of a board but its rows.
type overview struct {
	// Ward is empty on a board of several.
	Ward    string
	Wards   []boarddb.BoardWardsRow
	Limited bool
	Wall    bool
	Now     time.Time
	TooMany bool
	Notices notices
	Tally   Tally
	Person  string
	Duties  duties
}

// Columns are the headings of the vital signs.
func (overview) Columns() (labels []string) {
	for _, column := range columns {
		labels = append(labels, column.heading())
	}
	return labels
}

// Tally counts the patients, and those who need someone.
type Tally struct{ Patients, High, Medium, Unanswered, Overdue int }

func (t *Tally) add(p *patient) {
	t.count(p.Tone(), slices.ContainsFunc(p.Alerts, awaitsAnswer), p.Overdue())
}

func (t *Tally) count(risk clinical.Risk, isUnanswered, isOverdue bool) {
	t.Patients++
	if risk == clinical.RiskHigh {
		t.High++
	}
	if risk == clinical.RiskMedium {
		t.Medium++
	}
	if isUnanswered {
		t.Unanswered++
	}
	if isOverdue {
		t.Overdue++
	}
}

func newPainter(read reader, templates *zonedTemplates) *painter {
	return &painter{
		reader: read, templates: templates,
		rows: map[uuid.UUID]*row{}, notices: map[area]notices{}, onCall: map[string]rota.Holders{},
	}
}

// forgetExpired is also how the rows go that no board shows any more.
func (p *painter) forgetExpired(now time.Time) {
	maps.DeleteFunc(p.rows, func(_ uuid.UUID, r *row) bool { return now.After(r.expires) })
}

// read finds who is on the boards, and reads those whose rows are not known to be true.
// Whoever opens a screen may just have changed the rota, so for them nothing unstamped is trusted.
func (p *painter) read(ctx context.Context, scopes []scope, forNewScreen bool) (*census, error) {
	found, err := p.reader.takeCensus(ctx, scopes)
	if err != nil {
		return nil, err
	}
	if current := p.reader.policy.Current(); current != p.policy {
		clear(p.rows)
		p.policy = current
	}
	if forNewScreen || time.Since(p.clearedAt) > unstampedLasts {
		clear(p.notices)
		clear(p.onCall)
		p.clearedAt = time.Now()
	}
	if found.noticesStamp != p.noticesStamp {
		clear(p.notices)
		p.noticesStamp = found.noticesStamp
	}
	if slices.ContainsFunc(scopes, func(watched scope) bool { return watched.kind == myBoard }) {
		if err := p.reader.readOnCall(ctx, found, p.onCall); err != nil {
			return nil, err
		}
	}
	return found, p.readChangedRows(ctx, scopes, found)
}

// readChangedRows gives each the stamp from before it was read, so a change in between is read again and never missed.
func (p *painter) readChangedRows(ctx context.Context, scopes []scope, found *census) error {
	now := time.Now()
	stamps := map[uuid.UUID]int64{}
	for _, watched := range scopes {
		for _, stay := range found.staysOf(watched) {
			known := p.rows[stay.ID]
			if known == nil || known.stamp != stay.Stamp || now.After(known.expires) {
				stamps[stay.ID] = stay.Stamp
			}
		}
	}
	if len(stamps) == 0 {
		return nil
	}
	patients, err := p.reader.loadPatients(ctx, slices.Collect(maps.Keys(stamps)))
	if err != nil {
		return err
	}
	for id, read := range patients {
		p.rows[id] = &row{patient: read, stamp: stamps[id], expires: read.trueUntil(&p.policy.For(read.Ward).Rules)}
	}
	return nil
}

func (p *painter) draw(ctx context.Context, watched scope, found *census) (drawing, error) {
	if watched.kind == oneStay {
		return drawing{overview: found.stampOf(watched)}, nil
	}
	top := overview{
		Ward: watched.ward, Wards: found.wardsWithin(watched), Limited: watched.within.isLimited, Wall: watched.kind == wallBoard, Now: time.Now(),
		TooMany: found.tooMany(watched), Person: watched.person.name,
	}
	var drawn drawing
	var err error
	top.Notices, err = p.noticesOf(ctx, watched.area)
	if err != nil {
		return drawn, err
	}
	if top.Wall {
		top.Notices = top.Notices.anonymous()
	} else {
		drawn.subjects = top.Notices.subjects()
	}
	if watched.kind == myBoard {
		top.Duties = found.dutiesOf(watched.person)
	}
	for _, stay := range found.staysOf(watched) {
		shown := p.rows[stay.ID]
		html, err := shown.render(p.templateOn(stay.Ward, watched.kind), top.Wall)
		if err != nil {
			return drawn, err
		}
		drawn.lines = append(drawn.lines, line{shown.patient, html})
		drawn.subjects = append(drawn.subjects, subject{id: stay.ID})
		top.Tally.add(shown.patient)
	}
	slices.SortFunc(drawn.lines, func(a, b line) int { return byRisk(a.patient, b.patient) })
	drawn.overview, err = execute(p.templateOn(watched.ward, watched.kind), "overview", top)
	return drawn, err
}

func (p *painter) noticesOf(ctx context.Context, of area) (notices, error) {
	if known, isKnown := p.notices[of]; isKnown {
		return known, nil
	}
	found, err := p.reader.loadNotices(ctx, of)
	if err != nil {
		return found, err
	}
	p.notices[of] = found
	return found, nil
}
