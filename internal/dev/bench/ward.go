package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

const (
	bedsPerWard = 25
	// pageTimeout is longer than the backstop takes, so a page that misses it is lost and not merely slow.
	pageTimeout = 90 * time.Second
)

var errAllCritical = errors.New("every patient is waiting for a page")

// patient is who is in a bed, by each name that a way in uses.
type patient struct {
	id, encounter uuid.UUID
	mrn           string
}

// Ward is the synthetic patients of a run.
type Ward struct {
	API client.Client

	mu sync.Mutex
	// beds holds nil while a patient is critical or being replaced.
	beds []*patient
	// awaited maps an encounter to the channel that is told when its page comes.
	awaited sync.Map
}

// Staff puts someone in each role of the rota, so that there is a person to page.
func (w *Ward) Staff(ctx context.Context) error {
	duties, err := client.Get[web.List[rota.Duty]](ctx, w.API, "/rota/on-call")
	if err != nil {
		return err
	}
	for _, duty := range duties.Items {
		person := rota.Contact{Name: "Synthetic " + string(duty.Role)}
		shift := rota.Shift{Post: rota.Post{Role: duty.Role}, Person: person, Start: "00:00", End: "24:00"}
		if _, err := client.Call[client.Nothing](ctx, w.API, "POST /rota/shifts", shift); err != nil {
			return err
		}
	}
	return nil
}

// Fill admits the patients, and backfills each with so many sets, a minute apart.
func (w *Ward) Fill(ctx context.Context, beds, history int) error {
	w.beds = make([]*patient, beds)
	now := time.Now()
	admitting, ctx := errgroup.WithContext(ctx)
	admitting.SetLimit(8)
	for bed := range beds {
		admitting.Go(func() error { return w.fillBed(ctx, bed, history, now) })
	}
	return admitting.Wait()
}

func (w *Ward) fillBed(ctx context.Context, bed, history int, now time.Time) error {
	since := now.Add(-time.Duration(history+1) * time.Minute)
	admitted, err := w.admit(ctx, bed, since)
	if err != nil {
		return err
	}
	w.beds[bed] = admitted
	if history == 0 {
		return nil
	}
	var past []api.NewReading
	for minute := range history {
		for _, reading := range steadySet().readings() {
			reading.EffectiveAt = since.Add(time.Duration(minute) * time.Minute)
			past = append(past, reading)
		}
	}
	_, err = client.Call[client.Nothing](ctx, w.API, recordRoute(admitted), api.Submission{Observations: past, Backfill: true})
	return err
}

func recordRoute(of *patient) string {
	return "POST /encounters/" + of.encounter.String() + "/observations"
}

// post sends a set by REST.
func (w *Ward) post(ctx context.Context, of *patient, values set) error {
	if of == nil {
		return errAllCritical
	}
	_, err := w.API.Send(ctx, client.APIRequest(recordRoute(of), values.submission()))
	return err
}

// postBundle sends a set by FHIR.
func (w *Ward) postBundle(ctx context.Context, taken chartedSet) error {
	_, err := w.API.Send(ctx, client.Request{Method: http.MethodPost, Path: "/fhir", ContentType: "application/fhir+json", Body: taken.bundle()})
	return err
}

func (w *Ward) admit(ctx context.Context, bed int, at time.Time) (*patient, error) {
	admission := api.Admission{Location: api.Location{Ward: fmt.Sprintf("Bench %d", bed/bedsPerWard), Bed: strconv.Itoa(bed)}, AdmittedAt: at}
	admission.Patient.MRN = "BENCH-" + uuid.NewString()
	admission.Patient.Name = "Synthetic patient"
	admission.Patient.BirthDate = "1960-01-01"
	encounter, err := client.Call[api.Encounter](ctx, w.API, "POST /encounters", admission)
	if err != nil {
		return nil, err
	}
	return &patient{id: encounter.Patient.ID, encounter: encounter.ID, mrn: admission.Patient.MRN}, nil
}

// occupant gives the first patient at or after a bed, and if asked takes them out of the steady load.
func (w *Ward) occupant(from int, take bool) (bed int, found *patient) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.beds {
		bed = (from + i) % len(w.beds)
		if w.beds[bed] != nil {
			break
		}
	}
	found = w.beds[bed]
	if take {
		w.beds[bed] = nil
	}
	return bed, found
}

// Paged is for the webhook.
func (w *Ward) Paged(page pager.Page) {
	if page.EncounterID != nil {
		if arrival, awaited := w.awaited.LoadAndDelete(*page.EncounterID); awaited {
			arrival.(chan time.Time) <- time.Now()
		}
	}
}

// crisis turns one patient critical, answers their page and replaces them. It gives the time at which the page came.
func (w *Ward) crisis(ctx context.Context) (paged time.Time, err error) {
	bed, critical := w.occupant(rand.N(len(w.beds)), true)
	if critical == nil {
		return paged, errAllCritical
	}
	encounter := critical.encounter
	arrival := make(chan time.Time, 1)
	w.awaited.Store(encounter, arrival)
	if err := w.post(ctx, critical, criticalSet()); err != nil {
		return paged, err
	}
	select {
	case paged = <-arrival:
	case <-time.After(pageTimeout):
		return paged, fmt.Errorf("no page came for encounter %s within %s", encounter, pageTimeout)
	case <-ctx.Done():
		return paged, ctx.Err()
	}
	if err := w.acknowledge(ctx, encounter); err != nil {
		return paged, err
	}
	return paged, w.replace(ctx, bed, encounter)
}

// acknowledge answers one alert that pages, which answers the patient's whole episode.
func (w *Ward) acknowledge(ctx context.Context, encounter uuid.UUID) error {
	alerts, err := client.All[events.Alert](ctx, w.API, "/alerts?encounter_id="+encounter.String())
	if err != nil {
		return err
	}
	for _, alert := range alerts {
		if alert.EpisodeID != nil {
			_, err := client.Call[client.Nothing](ctx, w.API, "POST /alerts/"+alert.ID.String()+"/acknowledge", client.Nothing{})
			return err
		}
	}
	return nil
}

// replace discharges a patient, and admits another to the bed.
func (w *Ward) replace(ctx context.Context, bed int, encounter uuid.UUID) error {
	if _, err := client.Call[client.Nothing](ctx, w.API, "POST /encounters/"+encounter.String()+"/discharge", client.Nothing{}); err != nil {
		return err
	}
	next, err := w.admit(ctx, bed, time.Now())
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.beds[bed] = next
	return nil
}

// isScored reports whether the scorers have applied every change to the patients who are in.
func (w *Ward) isScored(ctx context.Context) (bool, error) {
	stays, err := client.All[api.Encounter](ctx, w.API, "/encounters?status=active")
	return !slices.ContainsFunc(stays, func(stay api.Encounter) bool { return stay.ScoringBehind }), err
}
