package board

import (
	"html/template"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/clinical/rules"
)

var rowsRendered = promauto.NewCounter(prometheus.CounterOpts{Name: "vigil_board_rows_rendered_total", Help: "Patients' rows rendered for boards."})

// row is a patient as last read, which holds until the stay's stamp changes or the row expires.
type row struct {
	patient *patient
	stamp   int64
	expires time.Time
	// Each is empty until a board wants it.
	named, anonymous string
}

// rowView is what the template of a row is given.
type rowView struct {
	Patient *patient
	Wall    bool
}

func (r *row) render(page *template.Template, wall bool) (string, error) {
	kept := &r.named
	if wall {
		kept = &r.anonymous
	}
	if *kept != "" {
		return *kept, nil
	}
	shown := rowView{Patient: r.patient, Wall: wall}
	if wall {
		shown.Patient = r.patient.anonymous()
	}
	html, err := execute(page, "row", shown)
	if err != nil {
		return "", err
	}
	rowsRendered.Inc()
	*kept = html
	return html, nil
}

// trueUntil is when the clock alone may next change the patient's row. Ages and countdowns are in whole minutes,
// so that is a whole number of minutes from one of its times, and never more than a minute away.
func (p *patient) trueUntil(policy *rules.Policy) time.Time {
	if p.beingScored {
		return p.now
	}
	wait := time.Minute
	for _, at := range p.times(policy) {
		untilNext := at.Sub(p.now) % time.Minute
		if untilNext < 0 {
			untilNext += time.Minute
		}
		wait = min(wait, untilNext)
	}
	return p.now.Add(wait)
}

// times are those that a row counts from or toward.
func (p *patient) times(policy *rules.Policy) (times []time.Time) {
	for _, v := range p.Vitals {
		if v.Text != "" {
			times = append(times, v.At, v.At.Add(policy.Freshness))
		}
	}
	if p.Score != nil {
		times = append(times, p.Score.At, p.Score.At.Add(policy.ShelfLife(p.Table.Name)))
	}
	if from := p.CarriedFrom(); from != nil {
		times = append(times, *from)
	}
	if p.DueAt != nil {
		times = append(times, *p.DueAt)
	}
	if frequency := p.Frequency(); frequency != nil {
		times = append(times, frequency.Until)
	}
	for _, off := range p.RulesOff() {
		times = append(times, off.Until)
	}
	for _, bundle := range p.Bundles {
		if bundle.Next != nil {
			times = append(times, bundle.Next.DueAt)
		}
	}
	return times
}
