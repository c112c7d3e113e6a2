package board

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/web/api"
)

const (
	stepsAPage = 30
	// stepsARow allows for a few that were taken back.
	stepsARow = 5
)

// respondPage is drawn once, and not kept up to date: its buttons must answer only what was there to be read.
type respondPage struct {
	*patient
	// Steps are newest first. Recorded is the one that led here, and is not among them.
	Steps    []response.Response
	Recorded *response.Response
}

// Menus are the buttons that have a choice.
func (respondPage) Menus() []response.Menu { return response.Menus() }

// Shown is the part of a response's body that names the alerts which it answers.
func (p respondPage) Shown() (string, error) {
	shown := []api.ShownAlert{}
	for _, alert := range p.Unanswered() {
		shown = append(shown, api.ShownAlert{ID: alert.ID, Version: alert.Version})
	}
	encoded, err := json.Marshal(map[string][]api.ShownAlert{"shown": shown})
	return string(encoded), err
}

func (b *Board) loadRespond(r *http.Request) (shown respondPage, err error) {
	shown.patient, err = b.loadPatient(r)
	if err != nil {
		return shown, err
	}
	recent, err := response.Recent(r.Context(), b.DB, time.Time{}, stepsAPage, shown.ID)
	if err != nil {
		return shown, err
	}
	for _, step := range slices.Backward(recent[shown.ID]) {
		if step.Withdrawn == nil && step.ID.String() == r.URL.Query().Get("recorded") {
			shown.Recorded = &step
			continue
		}
		shown.Steps = append(shown.Steps, step)
	}
	return shown, nil
}

// loadResponding says how far the response has got, for each patient who has an open episode.
func (r reader) loadResponding(ctx context.Context, byID map[uuid.UUID]*patient) error {
	var paged []uuid.UUID
	for id, p := range byID {
		if p.Paging != nil {
			paged = append(paged, id)
		}
	}
	recent, err := response.Recent(ctx, r.db, time.Time{}, stepsARow, paged...)
	if err != nil {
		return err
	}
	for id, steps := range recent {
		p := byID[id]
		for _, step := range steps {
			isOfEpisode := !step.RecordedAt.Before(p.Paging.Episode.OpenedAt)
			isLatest := p.Responding == nil || !step.At.Before(p.Responding.At)
			if isOfEpisode && isLatest && step.Withdrawn == nil && step.Step != response.Note {
				p.Responding = &step
			}
		}
		if p.Responding != nil && p.Escalating() && reassures(p.Responding) {
			p.Responding = nil
		}
	}
	return nil
}

// reassures is true of a step that would mislead beside a call that is unanswered.
func reassures(step *response.Response) bool {
	isOnlyMovement := step.Step == response.OnMyWay || step.Step == response.AtBedside
	return !isOnlyMovement && step.Choice != response.StillUnwell
}
