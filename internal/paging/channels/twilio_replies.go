package channels

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/reply"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

const (
	// inMindFor is how long a reply with no code might be meant for a text that no longer needs one.
	inMindFor = 30 * time.Minute
	// afterthoughtFor is how long it might be meant for a page that the person has just answered.
	afterthoughtFor = 2 * time.Minute
	// waitingFor bounds the search for pages that are still unanswered.
	waitingFor = 24 * time.Hour
)

const longestNote = 1000

func isGap(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

// meant is the texts that a reply answers or, if there are none, what its sender is told.
type meant struct {
	texts   []pagingdb.TextCode
	refusal string
}

// takeReply gives the words to text back, if any.
func (s sms) takeReply(ctx context.Context, desk pager.Desk, callback twilioCallback) (string, error) {
	body := strings.ToValidUTF8(callback.form.Get("Body"), "")
	read := reply.Read(body)
	found, err := s.findMeant(ctx, callback.form.Get("From"), read)
	if err != nil {
		return "", fmt.Errorf("find the page that a reply means: %w", err)
	}
	var pageIDs []uuid.UUID
	for _, text := range found.texts {
		pageIDs = append(pageIDs, text.PageID)
	}
	// Even a reply that answers nothing is pinned, or to replay it later would answer the page of that moment.
	pinned, err := pagingdb.New(s.db).PinTextReply(ctx, pagingdb.PinTextReplyParams{Sid: callback.sid, PageIds: pageIDs})
	if err != nil {
		return "", fmt.Errorf("record a reply: %w", err)
	}
	if !slices.Equal(pinned, pageIDs) {
		return "", nil
	}
	var lines []string
	for _, text := range found.texts {
		words := "Your reply to the test reached Vigil."
		if text.Kind != escalation.Test {
			answer := pager.Answer{
				PageID: text.PageID, Decline: read.Meaning == reply.Decline, IsComing: read.IsComing, EventID: callback.sid + " " + text.PageID.String(),
			}
			if read.HasNote {
				answer.Note = pager.Clip(strings.Join(strings.FieldsFunc(body, isGap), " "), longestNote)
			}
			words, err = desk.Answer(ctx, answer)
			if err != nil {
				return "", err
			}
		}
		lines = append(lines, text.Code+": "+words)
	}
	return cmp.Or(found.refusal, strings.Join(lines, "\n")), nil
}

func (s sms) findMeant(ctx context.Context, number string, read reply.Reply) (meant, error) {
	queries := pagingdb.New(s.db)
	isKnown, err := queries.WasTexted(ctx, number)
	if err != nil {
		return meant{}, err
	}
	if read.Meaning == reply.OptOut && isKnown {
		slog.Warn("someone has opted out of texts, so their pages go by other channels until they text START", "channel", s.name)
	}
	if !isKnown || read.Meaning == reply.OptOut || read.Meaning == reply.Keyword {
		return meant{}, nil
	}
	now := postgres.Now()
	recent, err := queries.RecentTexts(ctx, pagingdb.RecentTextsParams{Number: number, Channel: s.name, Since: now.Add(-waitingFor)})
	if err != nil {
		return meant{}, err
	}
	if read.Meaning == reply.Unclear {
		return refuseReply("Vigil did not understand that.", recent), nil
	}
	if len(read.Codes) == 0 {
		return onlyTextInMind(recent, now), nil
	}
	named, err := queries.TextsWithCodes(ctx, pagingdb.TextsWithCodesParams{Number: number, Codes: read.Codes})
	if err != nil {
		return meant{}, err
	}
	for _, code := range read.Codes {
		if !slices.ContainsFunc(named, func(text pagingdb.TextCode) bool { return text.Code == code }) {
			return refuseReply("You have no page "+code+".", recent), nil
		}
	}
	return meant{texts: named}, nil
}

// onlyTextInMind takes a reply with no code only if it can mean nothing else, and the text is known to have reached the phone.
func onlyTextInMind(recent []pagingdb.RecentTextsRow, now time.Time) meant {
	var inMind []pagingdb.RecentTextsRow
	for _, text := range recent {
		answeredAt := cmp.Or(text.AcknowledgedAt, text.DeclinedAt)
		isSettled := answeredAt != nil && now.Sub(*answeredAt) > afterthoughtFor
		if !isSettled && (text.AwaitsAnswer || now.Sub(text.SentAt) < inMindFor) {
			inMind = append(inMind, text)
		}
	}
	if len(inMind) != 1 || inMind[0].Kind == escalation.Alarm && !inMind[0].Delivered {
		return refuseReply("Vigil cannot tell which page you mean.", recent)
	}
	return meant{texts: []pagingdb.TextCode{{Code: inMind[0].Code, PageID: inMind[0].PageID, Kind: inMind[0].Kind}}}
}

// refuseReply gives no code, so that nobody answers a page which they have not read.
func refuseReply(why string, recent []pagingdb.RecentTextsRow) meant {
	isWaiting := func(text pagingdb.RecentTextsRow) bool { return text.AwaitsAnswer && text.AcknowledgedAt == nil }
	if !slices.ContainsFunc(recent, isWaiting) {
		return meant{refusal: why + " No page is waiting for your answer. Nobody reads these texts."}
	}
	return meant{refusal: "NOT ANSWERED. " + why + " Reply YES or NO and the 4-digit code in the page."}
}
