// Package channeltest runs a pager on Postgres alone, and holds what every channel must pass.
package channeltest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/channels"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// Secret is for a channel's URL. It has the 32 characters of many services' keys.
const Secret = "5ec2e75ec2e75ec2e75ec2e75ec2e7ab" //nolint:gosec // synthetic

// PatientName is that of every synthetic patient here.
const PatientName = "Synthetic Patient"

// Rig pages one person, who is the fallback since nobody is on the rota.
type Rig struct {
	DB        *postgres.DB
	Person    rota.Contact
	PublicURL string
	Pager     *pager.Pager
	// Policy may be changed until the first page, even to times shorter than a file may give.
	Policy *policy.Policy

	t       testing.TB
	sending sync.WaitGroup
}

// NewRig has no channels yet. Several may share a database.
func NewRig(t testing.TB, database *postgres.DB, yaml string) *Rig {
	t.Helper()
	hospital, err := policy.Parse(yaml)
	require.NoError(t, err)
	r := &Rig{DB: database, PublicURL: "https://vigil.example.org", Policy: hospital, t: t}
	r.Do(func(ctx context.Context, tx *postgres.Tx) error {
		unique := testenv.UniqueName()
		by := auth.Principal{Name: "Synthetic Registrar", Role: auth.Physician, Identity: auth.Identity("demo:" + unique), Email: unique + "@example.org"}
		person, err := people.Of(ctx, tx, by)
		r.Person = rota.Contact{ID: person.ID, Name: person.Name, Email: person.Email, Phone: "+15005550006"}
		return err
	})
	r.Pager = &pager.Pager{
		DB: database, Paging: paging.Service{Policy: policies.NewLive(hospital), Fallback: r.Person},
		Cases: recovery.Cases{DB: database}, Links: pager.Links{URL: r.PublicURL, Secret: Secret},
	}
	t.Cleanup(r.sending.Wait)
	return r
}

// Open adds the channel of a URL.
func (r *Rig) Open(address string) pager.Outlet {
	r.t.Helper()
	outlet, err := channels.Open(address, channels.Env{DB: r.DB, PublicURL: r.PublicURL, Secret: Secret, From: "vigil@example.org"})
	require.NoError(r.t, err)
	r.Pager.Outlets = append(r.Pager.Outlets, outlet)
	return outlet
}

// Do runs a transaction that must succeed.
func (r *Rig) Do(work func(context.Context, *postgres.Tx) error) {
	r.t.Helper()
	require.NoError(r.t, r.DB.InTx(r.t.Context(), func(tx *postgres.Tx) error { return work(r.t.Context(), tx) }))
}

// Admit puts a synthetic patient in a bed of ward 4B.
func (r *Rig) Admit(bed string) (stay uuid.UUID) {
	r.t.Helper()
	r.Do(func(ctx context.Context, tx *postgres.Tx) error {
		admission := intake.Admission{Patient: intake.Person{MRN: "SYNTHETIC-" + testenv.UniqueName(), Name: PatientName}, Ward: "4B", Bed: bed, At: tx.Now}
		encounter, _, err := intake.Service{Policy: r.Pager.Paging.Policy}.Admit(ctx, tx, scoringtest.Physician, admission)
		stay = encounter.ID
		return err
	})
	return stay
}

// Concern records an urgent page about a stay, and does not send it.
func (r *Rig) Concern(stay uuid.UUID, words string) (page uuid.UUID) {
	r.t.Helper()
	r.Do(func(ctx context.Context, tx *postgres.Tx) error {
		_, err := alerts.Service{Policy: r.Pager.Paging.Policy}.RaiseNewConcern(ctx, tx, scoringtest.Physician, stay, words)
		return err
	})
	return r.Call(stay)
}

// Call makes the call that is due about a stay, and gives its page.
func (r *Rig) Call(stay uuid.UUID) (page uuid.UUID) {
	r.t.Helper()
	r.Do(func(ctx context.Context, tx *postgres.Tx) error {
		var episode uuid.UUID
		if err := tx.QueryRow(ctx, "SELECT id FROM episodes WHERE subject_id = $1 AND closed_at IS NULL", stay).Scan(&episode); err != nil {
			return err
		}
		if _, err := r.Pager.Paging.Advance(ctx, tx, episode, paging.Workflow); err != nil {
			return err
		}
		return tx.QueryRow(ctx, "SELECT id FROM pages WHERE episode_id = $1 AND attempted_at IS NULL ORDER BY call DESC LIMIT 1", episode).Scan(&page)
	})
	return page
}

// Send starts to send a page. The channel that it returns is closed when the pager has done with it.
func (r *Rig) Send(page uuid.UUID) <-chan struct{} {
	done := make(chan struct{})
	r.sending.Go(func() {
		defer close(done)
		r.Pager.DeliverNow(r.t.Context(), page, func() {})
	})
	return done
}

// Page admits a patient, raises a concern and starts to send its page.
func (r *Rig) Page(words string) uuid.UUID {
	r.t.Helper()
	page := r.Concern(r.Admit("12"), words)
	r.Send(page)
	return page
}

// Read gives a page and its episode as they stand.
func (r *Rig) Read(id uuid.UUID) (models.Page, models.Episode) {
	r.t.Helper()
	page, episode, err := paging.ReadPage(r.t.Context(), r.DB, id)
	require.NoError(r.t, err)
	return page, episode
}

// AwaitsAnswer reports whether a page is unanswered.
func (r *Rig) AwaitsAnswer(id uuid.UUID) bool { return paging.AwaitsAnswer(r.Read(id)) }

// Await waits until a page has a status.
func (r *Rig) Await(id uuid.UUID, status escalation.PageStatus) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		page, _ := r.Read(id)
		return testenv.Unless(page.Status == status, "the page is %s, after %+v", page.Status, r.Attempts(id))
	})
}

// Attempts are those recorded for a page.
func (r *Rig) Attempts(id uuid.UUID) []models.PageDelivery {
	r.t.Helper()
	attempts, err := pagingdb.New(r.DB).DeliveriesOf(r.t.Context(), []uuid.UUID{id})
	require.NoError(r.t, err)
	return attempts
}

// AwaitAttempt waits for a page's first recorded attempt on a channel.
func (r *Rig) AwaitAttempt(id uuid.UUID, channel escalation.Channel) (first models.PageDelivery) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		for _, first = range r.Attempts(id) {
			if first.Channel == channel {
				return nil
			}
		}
		return testenv.Unless(false, "no attempt on %s is recorded", channel)
	})
	return first
}

// Count runs a query for one number.
func (r *Rig) Count(query string, args ...any) (count int) {
	r.t.Helper()
	require.NoError(r.t, r.DB.QueryRow(r.t.Context(), query, args...).Scan(&count))
	return count
}

// Callback serves a service's request as the api role would.
func (r *Rig) Callback(request *http.Request) *httptest.ResponseRecorder {
	mux := http.NewServeMux()
	for _, pattern := range pager.CallbackRoutes {
		mux.Handle(pattern, pager.Callbacks(r.DB, r.Pager.Paging, r.Pager.Outlets))
	}
	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, request)
	return reply
}
