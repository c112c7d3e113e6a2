package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

const (
	setSize     = 7
	bedsPerWard = 25
	// pageTimeout is longer than the backstop takes, so a page that misses it is lost and not merely slow.
	pageTimeout = 90 * time.Second
)

// Ward is the synthetic patients of a run.
type Ward struct {
	API client.Client

	mu sync.Mutex
	// beds holds uuid.Nil while a patient is critical or being replaced.
	beds []uuid.UUID
	// awaited maps an encounter to the channel that is told when its page comes.
	awaited sync.Map
}

func set(pulse, breaths, spo2, systolic int) []api.NewReading {
	reading := func(measure clinical.Measure, value, unit string) api.NewReading {
		return api.NewReading{Measure: string(measure), Measurement: api.Measurement{Value: web.Scalar(value), Unit: unit}}
	}
	return []api.NewReading{
		reading(clinical.HeartRate, strconv.Itoa(pulse), ""),
		reading(clinical.RespiratoryRate, strconv.Itoa(breaths), ""),
		reading(clinical.SpO2, strconv.Itoa(spo2), ""),
		reading(clinical.SystolicBP, strconv.Itoa(systolic), ""),
		reading(clinical.Temperature, fmt.Sprintf("36.%d", 5+rand.N(5)), "Cel"),
		reading(clinical.ACVPU, "A", ""),
		reading(clinical.OnOxygen, "false", ""),
	}
}

func steadySet() []api.NewReading {
	return set(70+rand.N(12), 14+rand.N(4), 96+rand.N(4), 118+rand.N(12))
}
func criticalSet() []api.NewReading { return set(135, 28, 90, 88) }

// Fill admits the patients, and backfills each with so many sets, a minute apart.
func (w *Ward) Fill(ctx context.Context, beds, history int) error {
	w.beds = make([]uuid.UUID, beds)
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
	encounter, err := w.admit(ctx, bed, since)
	if err != nil {
		return err
	}
	w.beds[bed] = encounter
	if history == 0 {
		return nil
	}
	var past []api.NewReading
	for minute := range history {
		for _, reading := range steadySet() {
			reading.EffectiveAt = since.Add(time.Duration(minute) * time.Minute)
			past = append(past, reading)
		}
	}
	_, err = client.Call[client.Nothing](ctx, w.API, recordRoute(encounter), api.Submission{Observations: past, Backfill: true})
	return err
}

func recordRoute(encounter uuid.UUID) string {
	return "POST /encounters/" + encounter.String() + "/observations"
}

func (w *Ward) admit(ctx context.Context, bed int, at time.Time) (uuid.UUID, error) {
	admission := api.Admission{Location: api.Location{Ward: fmt.Sprintf("Bench %d", bed/bedsPerWard), Bed: strconv.Itoa(bed)}, AdmittedAt: at}
	admission.Patient.MRN = "BENCH-" + uuid.NewString()
	admission.Patient.Name = "Synthetic patient"
	admission.Patient.BirthDate = "1960-01-01"
	encounter, err := client.Call[api.Encounter](ctx, w.API, "POST /encounters", admission)
	return encounter.ID, err
}

// occupant gives the first patient at or after a bed, and if asked takes them out of the steady load.
func (w *Ward) occupant(from int, take bool) (bed int, encounter uuid.UUID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.beds {
		bed = (from + i) % len(w.beds)
		if w.beds[bed] != uuid.Nil {
			break
		}
	}
	encounter = w.beds[bed]
	if take {
		w.beds[bed] = uuid.Nil
	}
	return bed, encounter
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
	bed, encounter := w.occupant(rand.N(len(w.beds)), true)
	arrival := make(chan time.Time, 1)
	w.awaited.Store(encounter, arrival)
	if _, err := client.Call[client.Nothing](ctx, w.API, recordRoute(encounter), api.Submission{Observations: criticalSet()}); err != nil {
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
