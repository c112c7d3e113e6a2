package channels

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
)

const (
	// Teams drops a message of over about 28 KB, and only after the workflow has said that it took it.
	teamsMostBytes  = 24_000
	longestHeadline = 200
)

// teams posts Adaptive Cards to a Workflows webhook. That cannot call back, so a page is answered by its link.
type teams struct{ url string }

func openTeams(address Address, _ Env) (pager.Channel, error) {
	if address.User != nil {
		return nil, errors.New("give the URL of a Workflows webhook, with teams+ before it")
	}
	return teams{address.web().String()}, checkPrivate(address.web())
}

// Reaches is true of everyone: the workflow decides where a card goes.
func (teams) Reaches(rota.Contact) bool { return true }

func (t teams) Send(ctx context.Context, message pager.Message) (pager.Sent, error) {
	for longestBody := 4000; longestBody > 50; longestBody /= 2 {
		body, err := json.Marshal(teamsMessage(message, longestBody))
		if err != nil {
			return pager.Sent{}, err
		}
		if len(body) <= teamsMostBytes {
			return pager.Sent{}, pager.Post(ctx, "Teams", t.url, nil, body)
		}
	}
	return pager.Sent{}, pager.Refused(errors.New("the message is too large for Teams"))
}

type object = map[string]any

func teamsMessage(message pager.Message, longestBody int) object {
	var body []object
	if len(message.Pages) > 1 {
		body = append(body, teamsLine(pager.Clip(message.Headline(), longestHeadline), "Bolder"))
	}
	for _, page := range message.Pages {
		body = append(body, object{"type": "Container", "separator": true, "items": teamsPage(page, longestBody)})
	}
	card := object{"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2", "body": body}
	return object{
		"type":        "message",
		"attachments": []object{{"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": nil, "content": card}},
		// For a workflow that posts to the person's own chat.
		"recipient": object{"name": message.To.Name, "email": message.To.Email},
	}
}

func teamsPage(page pager.Page, longestBody int) []object {
	items := []object{teamsLine(pager.Clip(page.Headline(), longestHeadline), "Bolder")}
	for line := range strings.SplitSeq(forWhom(page)+page.BodyWithin(longestBody), "\n") {
		items = append(items, teamsLine(line, "Default"))
	}
	var actions []object
	for _, link := range linksOf(page) {
		actions = append(actions, object{"type": "Action.OpenUrl", "title": link.Text, "url": link.Href})
	}
	if len(actions) > 0 {
		items = append(items, object{"type": "ActionSet", "actions": actions})
	}
	return items
}

// teamsLine is a TextRun, because a TextBlock reads Markdown. Both read {{DATE(…)}}.
func teamsLine(text, weight string) object {
	run := object{"type": "TextRun", "text": strings.ReplaceAll(text, "{{", "{ { "), "weight": weight}
	return object{"type": "RichTextBlock", "spacing": "Small", "inlines": []object{run}}
}
