package wardtest

import (
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// pageLog is what the webhook has received. Delivery is at least once, so it knows pages by id.
type pageLog struct {
	mu       sync.Mutex
	received []pager.Page
	arrivals map[uuid.UUID]time.Time
	expected map[uuid.UUID]bool
	ignored  []func(pager.Page) bool
}

func (l *pageLog) add(page pager.Page) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.ContainsFunc(l.received, func(seen pager.Page) bool { return seen.ID == page.ID }) {
		l.received = append(l.received, page)
		l.arrivals[page.ID] = time.Now()
	}
}

func (l *pageLog) unexpected() []pager.Page {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.received), func(page pager.Page) bool {
		return l.expected[page.ID] || slices.ContainsFunc(l.ignored, func(ignore func(pager.Page) bool) bool { return ignore(page) })
	})
}

// unaccounted are the unexpected pages but one kind. By default a critical episode calls the registrar
// together with the nurse in charge, so each page to the nurse that a test expected accounts for one of those.
func (l *pageLog) unaccounted() []pager.Page {
	left := l.unexpected()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, nurses := range l.received {
		if !l.expected[nurses.ID] || nurses.Recipient != "nurse in charge" {
			continue
		}
		twin := slices.IndexFunc(left, func(page pager.Page) bool {
			return page.EpisodeID == nurses.EpisodeID && page.Kind == nurses.Kind && page.Recipient == "registrar" && page.Step == 1
		})
		if twin >= 0 {
			left = slices.Delete(left, twin, twin+1)
		}
	}
	return left
}

// ExpectPage waits for a page that has not been expected before.
func (w *Ward) ExpectPage(description string, matches func(pager.Page) bool) (page pager.Page) {
	w.T.Helper()
	testenv.Eventually(w.T, func() error {
		waiting := w.pages.unexpected()
		found := slices.IndexFunc(waiting, matches)
		if found >= 0 {
			page = waiting[found]
		}
		return testenv.Unless(found >= 0, "no page %s; the others are %+v", description, waiting)
	})
	w.pages.mu.Lock()
	defer w.pages.mu.Unlock()
	if w.pages.expected == nil {
		w.pages.expected = map[uuid.UUID]bool{}
	}
	w.pages.expected[page.ID] = true
	return page
}

// Pages are all that the webhook has received, each once.
func (w *Ward) Pages() []pager.Page {
	w.pages.mu.Lock()
	defer w.pages.mu.Unlock()
	return slices.Clone(w.pages.received)
}

// ArrivalOf is when the webhook first received a page.
func (w *Ward) ArrivalOf(page pager.Page) time.Time {
	w.pages.mu.Lock()
	defer w.pages.mu.Unlock()
	return w.pages.arrivals[page.ID]
}

// IgnorePages is for pages that a test cannot count, such as repeats on a timer.
func (w *Ward) IgnorePages(matches func(pager.Page) bool) {
	w.pages.mu.Lock()
	defer w.pages.mu.Unlock()
	w.pages.ignored = append(w.pages.ignored, matches)
}

// EmptyRota leaves the rota to the test. Otherwise someone holds each of the policy's roles at all hours.
func EmptyRota() Option { return func(w *Ward) { w.emptyRota = true } }

func (w *Ward) staffRota() {
	if w.emptyRota {
		return
	}
	hospital, err := policy.Load(w.Settings["CONFIG"])
	require.NoError(w.T, err)
	require.NoError(w.T, w.DB.InTx(w.T.Context(), func(tx *postgres.Tx) error {
		return rota.Rota{Policy: policies.NewLive(hospital)}.AddStandIns(w.T.Context(), tx, nil)
	}))
}

// Pager is one recipient's pager.
type Pager struct {
	ward      *Ward
	recipient string
}

// Pager returns the pager of a role, such as "registrar".
func (w *Ward) Pager(recipient string) Pager { return Pager{w, recipient} }

// Expect waits for a page about a bed.
func (p Pager) Expect(bed *Bed) pager.Page {
	p.ward.T.Helper()
	return p.ward.ExpectPage("to "+p.recipient+" about "+bed.Name, func(page pager.Page) bool {
		return page.Recipient == p.recipient && page.EncounterID != nil && *page.EncounterID == bed.ID
	})
}
