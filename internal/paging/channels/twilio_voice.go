package channels

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twilio/twilio-go/twiml"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// The keys differ and lie apart, so that to press one twice, or to miss, answers nothing.
const (
	listenKey      = "5"
	acknowledgeKey = "1"
	declineKey     = "9"
)

const (
	ringFor       = 30 * time.Second
	longestCall   = 10 * time.Minute
	longestSpeech = 1500
)

var callEndings = map[string]string{
	"completed": "the call ended with no key pressed, as it does on voicemail",
	"busy":      "the line was busy",
	"no-answer": "nobody picked up",
	"failed":    "the call could not be made",
	"canceled":  "the call was cancelled",
}

// voice rings people. A call says nothing of its page, and is no delivery, until a key is pressed:
// that tells a person from voicemail, where detecting a machine only guesses.
type voice struct{ twilio }

func openVoice(address Address, env Env) (pager.Channel, error) {
	options, err := address.Options("country", "api")
	if err != nil {
		return nil, err
	}
	if env.PublicURL == "" {
		return nil, errors.New("needs --public-url, to which Twilio sends the keys that are pressed")
	}
	account, err := openTwilio(address, env, options)
	return voice{account}, err
}

// Send places the call.
func (v voice) Send(ctx context.Context, message pager.Message) (pager.Sent, error) {
	number, err := v.numberOf(ctx, message.To)
	if err != nil {
		return pager.Sent{}, err
	}
	if err := v.keepScript(ctx, message); err != nil {
		return pager.Sent{}, fmt.Errorf("store what a call is to say: %w", err)
	}
	greeting, err := twiml.Voice(v.greet(message.ID))
	if err != nil {
		return pager.Sent{}, err
	}
	return pager.Sent{AwaitsReceipt: true}, v.create(ctx, "Calls", number, url.Values{
		"Twiml": {greeting}, "StatusCallback": {v.statusCallback(message.ID)},
		"Timeout": {fmt.Sprint(ringFor.Seconds())}, "TimeLimit": {fmt.Sprint(longestCall.Seconds())},
	})
}

func (v voice) keepScript(ctx context.Context, message pager.Message) error {
	if err := v.dropScript(ctx, message.ID); err != nil {
		return err
	}
	for position, page := range message.Pages {
		// A word in capitals may be spelled out.
		urgency, rest, _ := strings.Cut(page.Headline(), " ")
		spoken := pagingdb.InsertSpokenPageParams{
			MessageID: message.ID, Position: position, Kind: page.Kind, CalledAt: postgres.Now(),
			Headline: pager.Clip(strings.ToLower(urgency)+". "+rest, longestPhoneHeadline), Body: page.BodyWithin(longestSpeech),
		}
		if page.Kind != escalation.Test {
			spoken.PageID = &page.ID
		}
		if err := pagingdb.New(v.db).InsertSpokenPage(ctx, spoken); err != nil {
			return err
		}
	}
	return nil
}

// dropScript also drops those of calls whose end was never reported.
func (v voice) dropScript(ctx context.Context, message uuid.UUID) error {
	return pagingdb.New(v.db).DeleteSpokenPages(ctx, pagingdb.DeleteSpokenPagesParams{MessageID: message, Before: postgres.Now().Add(-2 * longestCall)})
}

func say(words string) twiml.Element { return twiml.VoiceSay{Message: words} }

// ask says something three times, or until a key is pressed, and sends the key to a step.
func (v voice) ask(step, words string) []twiml.Element {
	gather := twiml.VoiceGather{NumDigits: "1", Timeout: "4", Action: v.callbacks + "/" + step, InnerElements: []twiml.Element{say(words)}}
	return []twiml.Element{gather, gather, gather}
}

func (v voice) greet(message uuid.UUID) []twiml.Element {
	return v.ask("listen/"+message.String(), "This is Vigil, with a page. Press "+listenKey+" to hear it.")
}

// read goes through the pages up to the first that needs an answer. No key cuts a headline short, so nobody answers without hearing where.
func (v voice) read(script []pagingdb.SpokenPage) (verbs []twiml.Element) {
	for i, page := range script {
		if more := len(script) - i; more > 1 {
			verbs = append(verbs, say(fmt.Sprintf("You have %d pages to hear.", more)))
		}
		verbs = append(verbs, say(page.Headline))
		if page.Kind == escalation.Alarm {
			prompt := fmt.Sprintf("%s\nPress %s to acknowledge, %s to decline, or %s to hear it again.", page.Body, acknowledgeKey, declineKey, listenKey)
			verbs = append(verbs, v.ask(fmt.Sprintf("answer/%s/%s", page.MessageID, page.PageID), prompt)...)
			return append(verbs, say("You have not answered, and paging goes on. Goodbye."))
		}
		verbs = append(verbs, say(page.Body))
	}
	return append(verbs, say("Goodbye."))
}

// Callbacks takes the keys that are pressed, and the end of the call.
func (v voice) Callbacks(desk pager.Desk) http.Handler {
	return v.serve("CallSid", func(ctx context.Context, callback twilioCallback) ([]twiml.Element, error) {
		switch callback.step {
		case "listen":
			return v.takeListen(ctx, desk, callback)
		case "answer":
			return v.takeAnswer(ctx, desk, callback)
		case "status":
			return nil, v.takeEnd(ctx, desk, callback)
		default:
			return []twiml.Element{say("This number only sends pages. Please ring the ward.")}, nil
		}
	})
}

func (v voice) takeListen(ctx context.Context, desk pager.Desk, callback twilioCallback) ([]twiml.Element, error) {
	if callback.form.Get("Digits") != listenKey {
		return v.greet(callback.message), nil
	}
	if err := desk.Receipt(ctx, callback.message, nil); err != nil {
		return nil, err
	}
	script, err := pagingdb.New(v.db).SpokenPages(ctx, callback.message)
	return v.read(script), err
}

// takeAnswer has the page from the path, since the script may be gone if the person hangs up as they press.
func (v voice) takeAnswer(ctx context.Context, desk pager.Desk, callback twilioCallback) ([]twiml.Element, error) {
	pageID, _ := uuid.Parse(callback.rest) // Vigil wrote it, and Twilio has signed it
	script, err := pagingdb.New(v.db).SpokenPages(ctx, callback.message)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(script, func(page pagingdb.SpokenPage) bool { return page.PageID != nil && *page.PageID == pageID })
	key := callback.form.Get("Digits")
	if key != acknowledgeKey && key != declineKey {
		return v.read(script[max(at, 0):]), nil
	}
	words, err := desk.Answer(ctx, pager.Answer{PageID: pageID, Decline: key == declineKey, EventID: callback.sid + " " + pageID.String()})
	return append([]twiml.Element{say(words)}, v.read(script[at+1:])...), err
}

// takeEnd reports a failure, which changes nothing if a key was pressed.
func (v voice) takeEnd(ctx context.Context, desk pager.Desk, callback twilioCallback) error {
	ending, hasEnded := callEndings[callback.form.Get("CallStatus")]
	if !hasEnded {
		return nil
	}
	if err := desk.Receipt(ctx, callback.message, withTwilioCode(errors.New(ending), callback.errorCode())); err != nil {
		return err
	}
	return v.dropScript(ctx, callback.message)
}
