package channels

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"

	"github.com/PagerDuty/go-pagerduty/webhookv3"
	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
)

// pagerDutyLongestBody is far below the 512 KB that an event may be.
const pagerDutyLongestBody = 10_000

// pageInTitle finds the page of an incident that was made from an alert, whose incident_key may be null.
var pageInTitle = regexp.MustCompile(`\[page ([0-9a-f-]{36})\]$`)

// pagerDuty sends Events API v2 events. Each page has its own dedup key, since PagerDuty calls nobody again for a key that it has.
type pagerDuty struct {
	url, routingKey string
	// webhookSecret is empty if PagerDuty does not call back.
	webhookSecret string
}

func openPagerDuty(address Address, _ Env) (pager.Channel, error) {
	if _, err := address.Options("api"); err != nil {
		return nil, err
	}
	const keyLength = 32
	if len(address.User.Username()) != keyLength {
		return nil, errors.New("write pagerduty://INTEGRATION_KEY:WEBHOOK_SECRET@events.pagerduty.com, with a key of 32 characters")
	}
	api, err := address.Service("https://" + address.Host)
	secret, _ := address.User.Password()
	return pagerDuty{url: api + "/v2/enqueue", routingKey: address.User.Username(), webhookSecret: secret}, err
}

// Reaches is true of everyone: PagerDuty's own schedule decides whom it calls.
func (pagerDuty) Reaches(rota.Contact) bool { return true }

func (p pagerDuty) Send(ctx context.Context, message pager.Message) (pager.Sent, error) {
	page := message.Pages[0]
	payload := object{
		"summary":  fmt.Sprintf("%s [page %s]", pager.Clip(page.Headline(), longestHeadline), page.ID),
		"source":   "Vigil",
		"severity": pagerDutySeverity(page),
		// These are for the routing rules of PagerDuty's services.
		"group": page.Ward, "class": page.Recipient,
		"custom_details": object{"page": forWhom(page) + page.BodyWithin(pagerDutyLongestBody)},
	}
	event := object{"event_action": "trigger", "payload": payload}
	if links := linksOf(page); len(links) > 0 {
		event["links"] = links
	}
	return pager.Sent{}, p.enqueue(ctx, page.ID, event)
}

// pagerDutySeverity gives no alarm less than error, below which a service may be set to wake nobody.
func pagerDutySeverity(page pager.Page) string {
	switch {
	case page.Kind == escalation.Correction:
		return "info"
	case page.Severity == clinical.Critical:
		return "critical"
	default:
		return "error"
	}
}

// Follow stops PagerDuty calling about a page that has been dealt with in Vigil.
func (p pagerDuty) Follow(ctx context.Context, page uuid.UUID, outcome pager.Outcome) error {
	if outcome == pager.Answered {
		return p.enqueue(ctx, page, object{"event_action": "acknowledge"})
	}
	return p.enqueue(ctx, page, object{"event_action": "resolve"})
}

func (p pagerDuty) enqueue(ctx context.Context, page uuid.UUID, event object) error {
	event["routing_key"] = p.routingKey
	event["dedup_key"] = page
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return pager.Post(ctx, "PagerDuty", p.url, nil, body)
}

// pagerDutyEvent is as much as Vigil reads of a v3 webhook.
type pagerDutyEvent struct {
	ID    string
	Type  string `json:"event_type"`
	Agent struct{ Type, Summary string }
	Data  struct {
		Title       string
		IncidentKey string `json:"incident_key"`
	}
}

// answer is false for anything but a person's acknowledging or resolving a page's incident. A timeout or a rule has seen no patient.
func (e pagerDutyEvent) answer() (pager.Answer, bool) {
	pageID, err := uuid.Parse(e.Data.IncidentKey)
	if inTitle := pageInTitle.FindStringSubmatch(strings.TrimSpace(e.Data.Title)); inTitle != nil {
		pageID, err = uuid.Parse(inTitle[1])
	}
	isAnswer := e.Type == "incident.acknowledged" || e.Type == "incident.resolved"
	answer := pager.Answer{PageID: pageID, By: cmp.Or(e.Agent.Summary, "someone") + " (PagerDuty)", EventID: e.ID}
	return answer, err == nil && isAnswer && e.Agent.Type == "user_reference"
}

// Callbacks takes v3 webhooks. It accepts those that it has no use for, since PagerDuty turns off a subscription that is refused.
func (p pagerDuty) Callbacks(desk pager.Desk) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.webhookSecret == "" || webhookv3.VerifySignature(r, p.webhookSecret) != nil {
			http.Error(w, "not signed by PagerDuty", http.StatusForbidden)
			return
		}
		var webhook struct{ Event pagerDutyEvent }
		err := json.NewDecoder(r.Body).Decode(&webhook)
		answer, isAnswer := webhook.Event.answer()
		if err != nil || !isAnswer {
			return
		}
		if _, err := desk.Answer(r.Context(), answer); err != nil {
			slog.Warn("could not take an answer from PagerDuty", "page_id", answer.PageID, "error", err)
			http.Error(w, "try again", http.StatusServiceUnavailable)
		}
	})
}
