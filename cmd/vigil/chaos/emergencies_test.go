package chaos_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// emergency is a patient about whom someone must be paged.
type emergency struct {
	*chart
	// spell is what was wrong with Vigil at the time.
	spell *spell
	// dueAt is when the collapse was accepted, or the bundle's deadline passed.
	dueAt time.Time
	// answeredAt is when an acknowledgement was accepted. Without one, the whole ladder is called.
	answeredAt time.Time
	isBundle   bool
}

// spell is a time under one fault, or under none.
type spell struct {
	name   string
	isCalm bool
	// backstopPages counts those that it sent, in a calm spell.
	backstopPages int
	harmsPostgres bool
	// postgresBackAt is set for a fault under which nobody can be paged.
	postgresBackAt time.Time
}

func (l *load) newEmergency(during *spell) *emergency {
	begun := &emergency{chart: <-l.spare, spell: during}
	l.told.mu.Lock()
	defer l.told.mu.Unlock()
	l.told.emergencies = append(l.told.emergencies, begun)
	return begun
}

// collapse is one set and no more, so that nothing makes up for its event being lost. The channel closes at its first page.
func (l *load) collapse(during *spell, random *rand.Rand) (paged <-chan struct{}) {
	patient := l.newEmergency(during)
	send := waysIn[random.IntN(len(waysIn))]
	hasJustMoved := random.IntN(3) == 0
	isAnswered := random.IntN(2) == 0
	firstPage := make(chan struct{})
	l.senders.Go(func() {
		if hasJustMoved {
			l.transfer(patient.chart)
		}
		l.record(patient.chart, send, wardtest.FullSet(wardtest.RespRate(28), wardtest.SpO2(89), wardtest.Pulse(115)))
		patient.dueAt = time.Now()
		var page pager.Page
		l.site.insist("the page about "+patient.Name, func(context.Context, int) error {
			pages := pagesAbout(l.site.Ward, patient.chart)
			if len(pages) == 0 {
				return errors.New("none has come")
			}
			page = pages[0]
			return nil
		})
		close(firstPage)
		if isAnswered && page.EncounterID != nil {
			l.site.post(auth.Nurse, "/pages/"+page.ID.String()+"/acknowledge", client.Nothing{})
			patient.answeredAt = time.Now()
		}
	})
	return firstPage
}

// neglectBundle opens one whose antibiotics fall due after a while, and are never given.
func (l *load) neglectBundle(during *spell, after time.Duration) {
	patient := l.newEmergency(during)
	patient.isBundle = true
	patient.dueAt = time.Now().Add(after)
	l.site.post(auth.Nurse, patient.Path+"/sepsis-bundles", api.BundleOpening{Protocol: "hour-1", TimeZero: patient.dueAt.Add(-time.Hour)})
}

// discharge sends a well patient home, for whom a summary must then be drafted.
func (l *load) discharge() {
	patient := <-l.spare
	patient.isDischarged = true
	l.senders.Go(func() {
		l.record(patient, byREST, wardtest.FullSet())
		l.site.post(auth.Physician, patient.Path+"/discharge", api.Discharge{Disposition: clinical.WentHome})
	})
}

func pagesAbout(ward *wardtest.Ward, patient *chart) []pager.Page {
	return slices.DeleteFunc(ward.Pages(), func(page pager.Page) bool { return page.EncounterID == nil || *page.EncounterID != patient.ID })
}

// delay is the time to the first page. It runs from Postgres's return, if that was later. It is 0 if no page has come.
func (e *emergency) delay(ward *wardtest.Ward) time.Duration {
	pages := pagesAbout(ward, e.chart)
	if len(pages) == 0 {
		return 0
	}
	from := e.dueAt
	if e.spell.postgresBackAt.After(from) {
		from = e.spell.postgresBackAt
	}
	return max(ward.ArrivalOf(pages[0]).Sub(from), 0)
}
