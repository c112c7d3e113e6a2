package pagelink

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

const stepsShown = 12

// view gives a place and who is responding, and nothing else about the patient.
type view struct {
	Heading, Message, Refusal, Chart string
	Expired                          bool
	// Covers is what the buttons answer, and More tells of what they do not.
	Covers, More               string
	CanAcknowledge, CanDecline bool
	// Drawing tells this copy of the form from any other.
	Drawing string
	// FollowsTap is set on the answer to a button.
	FollowsTap bool
	// Note is what was typed and not saved.
	Note string
	// Menus are nil unless the page is about a stay.
	Menus                 []response.Menu
	HasSetOut, HasArrived bool
	// Recorded is the step that this very request made, which alone is shown with its choice. Steps are newest first.
	Recorded *stepLine
	Steps    []stepLine
}

type stepLine struct {
	ID                     uuid.UUID
	Time, Text, By         string
	Withdrawn, CanWithdraw bool
	// PagesNobody warns someone who has said that the patient needs more help.
	PagesNobody bool
}

// MinutesAgo are the choices of when a step happened.
func (view) MinutesAgo() []int { return []int{2, 5, 10, 15, 20, 30, 45, 60, 90} }

func (h handler) show(r *http.Request, tx *postgres.Tx, id uuid.UUID, tapped tap) (view, error) {
	ctx := r.Context()
	page, episode, err := paging.ReadPage(ctx, tx, id)
	if err != nil {
		return view{}, err
	}
	shown := view{Heading: "Not answered", Expired: true}
	if !h.hasExpired(tx, page) {
		tx.Audit(ctx, postgres.Entry{By: recipientOf(page), Action: "page.read", EncounterID: page.EncounterID})
		shown, err = h.showPage(ctx, tx, page, episode, tapped)
	}
	shown.FollowsTap = r.Method == http.MethodPost
	if page.EncounterID != nil {
		shown.Chart = r.URL.Path + chartEnding
	}
	return shown, err
}

func (h handler) showPage(ctx context.Context, tx *postgres.Tx, page models.Page, episode models.Episode, tapped tap) (view, error) {
	shown, err := heading(ctx, tx, page)
	if err != nil {
		return view{}, err
	}
	zone := h.paging.Policy.For(page.Ward).TimeZone.Location
	shown.Message = status(page, episode)
	shown.Drawing = rand.Text()
	if page.EncounterID != nil && page.Kind == escalation.Alarm {
		steps, err := response.Recent(ctx, tx, episode.OpenedAt, stepsShown, *page.EncounterID)
		if err != nil {
			return view{}, err
		}
		shown.Menus = response.Menus()
		shown.addSteps(steps[*page.EncounterID], page, tapped, zone)
	}
	shown.CanAcknowledge = paging.AwaitsAnswer(page, episode) && page.AcknowledgedAt == nil
	if !shown.CanAcknowledge {
		return shown, nil
	}
	shown.CanDecline = page.DeclinedAt == nil
	shown.Covers = "Your answer covers what your page of " + page.CreatedAt.In(zone).Format("15:04") + " said."
	left, err := h.paging.LeftBy(ctx, tx, page, episode)
	if err != nil {
		return view{}, err
	}
	if len(left) > 0 {
		shown.More = fmt.Sprintf("There is more that this page did not show, at worst %s. Paging goes on for that.", left[0].Severity)
	}
	return shown, nil
}

func (v *view) addSteps(steps []response.Response, page models.Page, tapped tap, zone *time.Location) {
	for _, step := range slices.Backward(steps) {
		stands := step.Withdrawn == nil
		isOwn := stands && isFrom(step, page)
		line := stepLine{ID: step.ID, Time: step.At.In(zone).Format("15:04"), Text: step.Step.Label(), By: step.By, Withdrawn: !stands, CanWithdraw: isOwn}
		v.HasArrived = v.HasArrived || isOwn && step.Step == response.AtBedside
		v.HasSetOut = v.HasSetOut || v.HasArrived || isOwn && step.Step == response.OnMyWay
		if stands && step.ID == tapped.recorded {
			line.Text = step.Text
			line.PagesNobody = step.Choice == response.StillUnwell
			v.Recorded = &line
			continue
		}
		v.Steps = append(v.Steps, line)
	}
}

// heading gives the page's own severity, and where the patient is now.
func heading(ctx context.Context, tx *postgres.Tx, page models.Page) (view, error) {
	severity, err := paging.SeverityOf(ctx, tx, page)
	if err != nil {
		return view{}, err
	}
	about := pager.Page{Severity: severity, Ward: page.Ward, Recipient: string(page.Recipient), Step: page.Step}
	if page.EncounterID == nil {
		return view{Heading: about.Headline()}, nil
	}
	stay, err := paging.PresentStay(ctx, tx, *page.EncounterID)
	if err != nil {
		return view{}, err
	}
	about.Place(stay.Encounter)
	return view{Heading: about.Headline()}, nil
}

func status(page models.Page, episode models.Episode) string {
	switch {
	case episode.ClosedAt != nil:
		return "This has ended, and needs no answer."
	case paging.Superseded(page, episode):
		return "This page was answered, but a newer one is waiting for an answer."
	case !paging.AwaitsAnswer(page, episode):
		return "Acknowledged by " + episode.AnsweredBy + "."
	case page.AcknowledgedAt != nil:
		return "Acknowledged by " + page.AcknowledgedBy + ". There is more that this page did not show, and paging goes on for that."
	case page.DeclinedAt != nil:
		return "Declined. Paging goes on, to someone else."
	default:
		return "This page for " + page.Person + " is waiting for an answer."
	}
}
