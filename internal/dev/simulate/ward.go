package simulate

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// mrnPrefix marks the patients that a simulation made, and may discharge.
const mrnPrefix = "SYNTHETIC-"

// Ward is a simulation. Illness runs fast: hours pass between rounds that are seconds apart.
type Ward struct {
	Name     string
	Beds     int
	Seed     uint64
	Interval time.Duration
	// Rounds ends the simulation; 0 lets it run until its context ends.
	Rounds int
}

// Run first discharges whoever an earlier simulation left on the ward, so that each run tells the same story.
func (w Ward) Run(ctx context.Context, vigil client.Client) error {
	left, err := client.All[api.Encounter](ctx, vigil, "/encounters?status=active&ward="+url.QueryEscape(w.Name))
	if err != nil {
		return err
	}
	for _, stay := range left {
		if strings.HasPrefix(stay.Patient.MRN, mrnPrefix) {
			if err := discharge(ctx, vigil, stay); err != nil {
				return err
			}
		}
	}
	stays := make([]api.Encounter, w.Beds)
	for round := 0; ; round++ {
		for bed := range stays {
			if err := w.visit(ctx, vigil, &stays[bed], bed, round); err != nil {
				return fmt.Errorf("bed %d: %w", bed+1, err)
			}
		}
		if round+1 == w.Rounds || !ticker.Sleep(ctx, w.Interval) {
			return ctx.Err()
		}
	}
}

func discharge(ctx context.Context, vigil client.Client, stay api.Encounter) error {
	_, err := client.Call[api.Encounter](ctx, vigil, "POST /encounters/"+stay.ID.String()+"/discharge", api.Discharge{Disposition: clinical.WentHome})
	return err
}

func (w Ward) visit(ctx context.Context, vigil client.Client, stay *api.Encounter, bed, wardRound int) error {
	generation := wardRound / StayRounds
	round := wardRound % StayRounds
	patient := NewPatient(w.Seed, bed, generation, time.Now())
	if round == 0 {
		if generation > 0 {
			if err := discharge(ctx, vigil, *stay); err != nil {
				return err
			}
		}
		admitted, err := client.Call[api.Encounter](ctx, vigil, "POST /encounters", api.Admission{
			Patient: api.Person{
				MRN:       fmt.Sprintf("%s%.50s-%d-%d-%d", mrnPrefix, w.Name, w.Seed, bed+1, generation+1),
				Name:      patient.Name,
				BirthDate: patient.BirthDate.Format(time.DateOnly),
			},
			Location: api.Location{Ward: w.Name, Bed: fmt.Sprintf("%02d", bed+1)},
		})
		if err != nil {
			return err
		}
		*stay = admitted
	}
	path := "/encounters/" + stay.ID.String()
	current, err := client.Get[api.Encounter](ctx, vigil, path)
	if err != nil {
		return err
	}
	*stay = current
	if stay.Status != clinical.Active { // someone trying the demo has sent this patient home
		return nil
	}
	if patient.Kind == Pregnant && round == 0 {
		order := api.Order{Pregnant: new(true), OrderedBy: "simulation", Reason: "synthetic pregnancy"}
		if _, err := client.Call[api.SettingsVersion](ctx, vigil, "PATCH "+path+"/settings", order); err != nil {
			return err
		}
	}
	if patient.Course == Sepsis && round == patient.Onset+worsening {
		order := api.Order{Infection: new(clinical.InfectionSuspected), OrderedBy: "simulation", Reason: "synthetic chest infection"}
		if _, err := client.Call[api.SettingsVersion](ctx, vigil, "PATCH "+path+"/settings", order); err != nil {
			return err
		}
	}
	var set api.Submission
	for _, raw := range patient.Round(round) {
		measurement := api.Measurement{Value: web.Scalar(raw.Value), Unit: raw.Unit}
		set.Observations = append(set.Observations, api.NewReading{Measure: raw.Measure, Measurement: measurement})
	}
	_, err = client.Call[api.Receipt](ctx, vigil, "POST "+path+"/observations", set)
	return err
}
