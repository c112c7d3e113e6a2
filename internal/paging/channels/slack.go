package channels

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
)

const (
	// A section holds 3,000 characters, and Slack refuses blocks of over about 13,000 in all. The rest is left for headlines and links.
	slackLongestBody, slackAllBodies = 2500, 6000
	slackReplyTimeout                = 10 * time.Second
)

var (
	slackRoom = regexp.MustCompile(`^[CG][A-Z0-9]{6,}$`)
	// slackCode is the shape of an error's code. Anything else might quote the page.
	slackCode = regexp.MustCompile(`^[a-z_]{1,50}$`)
	// slackPassing are the codes that Slack says are worth another attempt.
	slackPassing = []string{"internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited", "rate_limited"}
)

// slackApp posts as a Slack app's bot.
type slackApp struct {
	client *slack.Client
	// room is empty if each person gets a direct message.
	room string
	// signingSecret is empty if the app has no buttons.
	signingSecret string
}

func openSlack(address Address, _ Env) (pager.Channel, error) {
	if _, err := address.Options("api"); err != nil {
		return nil, err
	}
	isDirect := address.Host == "direct"
	if address.User.Username() == "" || !isDirect && !slackRoom.MatchString(address.Host) {
		return nil, errors.New("write slack://BOT_TOKEN:SIGNING_SECRET@direct, or in place of direct a Slack channel's id, such as C0123456789")
	}
	api, err := address.Service("https://slack.com/api")
	if err != nil {
		return nil, err
	}
	app := slackApp{client: slack.New(address.User.Username(), slack.OptionAPIURL(api+"/"), slack.OptionHTTPClient(pager.HTTPClient))}
	app.signingSecret, _ = address.User.Password()
	if !isDirect {
		app.room = address.Host
	}
	return app, nil
}

// Reaches finds a person by their e-mail address, unless pages go to a room.
func (s slackApp) Reaches(person rota.Contact) bool { return s.room != "" || person.Email != "" }

func (s slackApp) Send(ctx context.Context, message pager.Message) (pager.Sent, error) {
	to := s.room
	if to == "" {
		user, err := s.client.GetUserByEmailContext(ctx, message.To.Email)
		if err != nil {
			return pager.Sent{}, slackError(err)
		}
		to = user.ID
	}
	_, stamp, err := s.client.PostMessageContext(ctx, to, slackText(pager.Clip(message.Headline(), longestHeadline)), slack.MsgOptionBlocks(s.blocks(message)...))
	if err != nil {
		return pager.Sent{}, slackError(err)
	}
	if stamp == "" {
		return pager.Sent{}, errors.New("the reply from Slack names no message") // the library takes any reply with no error for a success
	}
	return pager.Sent{}, nil
}

// slackText mentions nobody, and has Slack fetch no link.
func slackText(text string) slack.MsgOption {
	return slack.MsgOptionCompose(
		slack.MsgOptionText(text, true), slack.MsgOptionDisableMarkdown(), slack.MsgOptionParse(false),
		slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
	)
}

func (s slackApp) blocks(message pager.Message) (blocks []slack.Block) {
	plain := func(text string) *slack.TextBlockObject {
		return slack.NewTextBlockObject(slack.PlainTextType, text, false, false)
	}
	const longestHeader = 150
	if len(message.Pages) > 1 {
		blocks = append(blocks, slack.NewSectionBlock(plain(pager.Clip(message.Headline(), longestHeadline)), nil, nil))
	}
	for _, page := range message.Pages {
		body := forWhom(page) + page.BodyWithin(min(slackLongestBody, slackAllBodies/len(message.Pages)))
		blocks = append(blocks, slack.NewHeaderBlock(plain(pager.Clip(page.Headline(), longestHeader))), slack.NewSectionBlock(plain(body), nil, nil))
		var links []string
		for _, link := range linksOf(page) {
			links = append(links, fmt.Sprintf("<%s|%s>", slackutilsx.EscapeMessage(link.Href), link.Text))
		}
		if len(links) > 0 {
			blocks = append(blocks, slack.NewSectionBlock(slack.NewTextBlockObject(slack.MarkdownType, strings.Join(links, " · "), false, true), nil, nil))
		}
		if page.Kind == escalation.Alarm && s.signingSecret != "" {
			blocks = append(blocks, slack.NewActionBlock("",
				slack.NewButtonBlockElement("acknowledge", page.ID.String(), plain("Acknowledge")).WithStyle(slack.StylePrimary),
				slack.NewButtonBlockElement("decline", page.ID.String(), plain("Decline")),
			))
		}
	}
	return blocks
}

func slackError(err error) error {
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return pager.Throttled(errors.New("a call to Slack was throttled"), limited.RetryAfter)
	}
	if status, ok := errors.AsType[slack.StatusCodeError](err); ok && status.Code/100 != 2 {
		return pager.StatusError("Slack", &http.Response{StatusCode: status.Code})
	}
	refusal, refused := errors.AsType[slack.SlackErrorResponse](err)
	switch {
	case !refused:
		return fmt.Errorf("call Slack: %w", pager.WithoutURL(err))
	case !slackCode.MatchString(refusal.Err):
		return errors.New("a call to Slack failed")
	case slices.Contains(slackPassing, refusal.Err):
		return fmt.Errorf("a call to Slack failed with %s", refusal.Err)
	default:
		return pager.Refused(fmt.Errorf("a call to Slack was refused with %s", refusal.Err))
	}
}

// slackPress is as much as Vigil reads of a block_actions payload.
type slackPress struct {
	User    struct{ ID, Username string }
	Channel struct{ ID string }
	Actions []struct {
		ActionID string `json:"action_id"`
		Value    string
		Stamp    string `json:"action_ts"`
	}
}

// Callbacks takes the presses of buttons.
func (s slackApp) Callbacks(desk pager.Desk) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		press, err := s.readPress(r)
		if err != nil {
			http.Error(w, "not a fresh request signed by Slack", http.StatusUnauthorized)
			return
		}
		if len(press.Actions) != 1 {
			return
		}
		action := press.Actions[0]
		pageID, err := uuid.Parse(action.Value)
		if err != nil || action.ActionID != "acknowledge" && action.ActionID != "decline" {
			return // the app may have other uses
		}
		answer := pager.Answer{PageID: pageID, Decline: action.ActionID == "decline", EventID: press.User.ID + " " + action.Stamp + " " + action.Value}
		if s.room != "" {
			answer.By = fmt.Sprintf("%s (Slack %s)", press.User.Username, press.User.ID)
		}
		words, err := desk.Answer(r.Context(), answer)
		if err != nil {
			slog.Warn("could not take an answer from Slack", "page_id", pageID, "error", err)
			http.Error(w, "try again", http.StatusServiceUnavailable)
			return
		}
		// Slack wants its reply within 3 s, and shows nothing of it.
		go s.tell(context.WithoutCancel(r.Context()), press, words)
	})
}

// readPress refuses a request that is over 5 minutes old, and all of them if there is no secret.
func (s slackApp) readPress(r *http.Request) (press slackPress, err error) {
	verifier, err := slack.NewSecretsVerifier(r.Header, s.signingSecret)
	if err != nil {
		return press, err
	}
	body, err := io.ReadAll(io.TeeReader(r.Body, &verifier))
	if err != nil {
		return press, err
	}
	if err := verifier.Ensure(); err != nil {
		return press, err
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return press, err
	}
	err = json.Unmarshal([]byte(form.Get("payload")), &press)
	return press, err
}

func (s slackApp) tell(ctx context.Context, press slackPress, words string) {
	ctx, cancel := context.WithTimeout(ctx, slackReplyTimeout)
	defer cancel()
	if _, err := s.client.PostEphemeralContext(ctx, press.Channel.ID, press.User.ID, slackText(words)); err != nil {
		slog.Warn("could not tell a Slack user what came of their answer", "error", slackError(err))
	}
}
