package channels

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/twilio/twilio-go/twiml"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/dial"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

const (
	// longestText is Twilio's limit.
	longestText          = 1600
	longestPhoneHeadline = 120
	// textValidity is how long Twilio may queue a text. Its own default is 10 hours.
	textValidity = 10 * time.Minute
	// codeLifetime keeps a code from meaning another page while someone might still reply with it.
	codeLifetime = 7 * 24 * time.Hour
)

// sms texts pages, each with a code that a reply gives back.
type sms struct {
	twilio
	name escalation.Channel
	// isOneWay is for a Vigil that Twilio cannot reach.
	isOneWay bool
}

func openSMS(address Address, env Env) (pager.Channel, error) {
	options, err := address.Options("country", "one-way", "api")
	if err != nil {
		return nil, err
	}
	channel := sms{name: address.Name}
	if options.Has("one-way") {
		channel.isOneWay, err = strconv.ParseBool(options.Get("one-way"))
		if err != nil {
			return nil, errors.New("one-way: must be true or false")
		}
	}
	if env.PublicURL == "" && !channel.isOneWay {
		return nil, errors.New("needs --public-url for receipts and replies, or one-way=true to do without them")
	}
	channel.twilio, err = openTwilio(address, env, options)
	return channel, err
}

// Send has not delivered a text until its carrier says so.
func (s sms) Send(ctx context.Context, message pager.Message) (pager.Sent, error) {
	number, err := s.numberOf(ctx, message.To)
	if err != nil {
		return pager.Sent{}, err
	}
	form := url.Values{"SmartEncoded": {"true"}, "ValidityPeriod": {fmt.Sprint(textValidity.Seconds())}}
	codes := make([]string, len(message.Pages))
	if !s.isOneWay {
		form.Set("StatusCallback", s.statusCallback(message.ID))
		codes, err = s.codesFor(ctx, number, message.Pages)
		if err != nil {
			return pager.Sent{}, fmt.Errorf("give a text its reply code: %w", err)
		}
	}
	form.Set("Body", textOf(message.Pages, codes))
	return pager.Sent{AwaitsReceipt: !s.isOneWay}, s.create(ctx, "Messages", number, form)
}

func (s sms) codesFor(ctx context.Context, number dial.Number, pages []pager.Page) (codes []string, err error) {
	if err := pagingdb.New(s.db).DeleteOldTextCodes(ctx, postgres.Now().Add(-codeLifetime)); err != nil {
		return nil, err
	}
	for _, page := range pages {
		code, err := s.codeFor(ctx, number, page)
		if err != nil {
			return nil, err
		}
		codes = append(codes, code)
	}
	return codes, nil
}

// codeFor draws at random, so that a slip of the thumb is unlikely to name another page. A page that is sent again keeps its code.
func (s sms) codeFor(ctx context.Context, number dial.Number, page pager.Page) (string, error) {
	const draws = 50
	queries := pagingdb.New(s.db)
	for range draws {
		drawn := strconv.Itoa(1000 + rand.IntN(9000)) //nolint:gosec // A code is no secret.
		err := queries.InsertTextCode(ctx, pagingdb.InsertTextCodeParams{
			Number: string(number), Code: drawn, PageID: page.ID, Kind: page.Kind, SentAt: postgres.Now(),
		})
		if err != nil {
			return "", err
		}
		code, err := queries.TextCodeOf(ctx, pagingdb.TextCodeOfParams{Number: string(number), PageID: page.ID})
		if !postgres.IsNoRows(err) {
			return code, err
		}
	}
	return "", errors.New("the number has no code left this week")
}

// textOf gives each page an equal share of the text. What is cut is its body, never its place or the way to answer it.
func textOf(pages []pager.Page, codes []string) string {
	// slack covers the lines between pages, and the dots that Twilio makes of an ellipsis.
	const slack = 10
	share := longestText/len(pages) - slack
	parts := make([]string, len(pages))
	for i, page := range pages {
		start := pager.Clip(page.Headline(), longestPhoneHeadline) + "\n"
		end := howToReply(page.Kind, codes[i])
		// In a bundle the code is enough to answer by, and the details matter more than a link.
		wanted := start + end + page.Link
		if len(pages) > 1 && codes[i] != "" {
			wanted += page.Body()
		}
		if page.Link != "" && textLength(wanted) < share {
			end += "\n" + page.Link
		}
		room := share - textLength(start+end)
		body := page.BodyWithin(room)
		if textLength(body) > room {
			body = page.BodyWithin(room / 2)
		}
		parts[i] = start + body + end
	}
	return strings.Join(parts, "\n\n")
}

func howToReply(kind escalation.PageKind, code string) string {
	switch {
	case code == "" || kind == escalation.Correction:
		return ""
	case kind == escalation.Test:
		return fmt.Sprintf("\nReply YES %s to test your replies.", code)
	default:
		return fmt.Sprintf("\nReply YES %[1]s to acknowledge, or NO %[1]s to decline.", code)
	}
}

// textLength counts as a network does, to which an emoji is two characters.
func textLength(text string) int { return len(utf16.Encode([]rune(text))) }

// Callbacks takes replies at the channel's own address, and receipts below it.
func (s sms) Callbacks(desk pager.Desk) http.Handler {
	return s.serve("MessageSid", func(ctx context.Context, callback twilioCallback) ([]twiml.Element, error) {
		if callback.step == "status" {
			return nil, takeTextStatus(ctx, desk, callback)
		}
		words, err := s.takeReply(ctx, desk, callback)
		if words == "" {
			return nil, err
		}
		return []twiml.Element{twiml.MessagingMessage{Body: pager.Clip(words, longestText/2)}}, err
	})
}

// takeTextStatus heeds only the final states, since Twilio's reports keep no order.
func takeTextStatus(ctx context.Context, desk pager.Desk, callback twilioCallback) error {
	switch callback.form.Get("MessageStatus") {
	case "delivered", "read":
		return desk.Receipt(ctx, callback.message, nil)
	case "undelivered", "failed", "canceled":
		return desk.Receipt(ctx, callback.message, withTwilioCode(errors.New("the text was not delivered"), callback.errorCode()))
	default:
		return nil
	}
}
