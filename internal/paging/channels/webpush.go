package channels

import (
	"cmp"
	"context"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/mail"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	webpush "github.com/SherClockHolmes/webpush-go"
	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people/devices"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/seal"
)

const (
	// pushBytes is the size of every push. Firefox on Android refuses the 4,096 that RFC 8030 promises.
	pushBytes = 2800
	// longestPush is what RFC 8291 leaves of that.
	longestPush = pushBytes - 103
	// pushLifetime is how long a service keeps a push for a phone that is out of reach.
	pushLifetime = 10 * time.Minute
)

var (
	errNoDevice   = errors.New("they have no device that takes pages")
	errDeviceGone = errors.New("the device's subscription has ended, so it was removed")
)

// push sends pages to the board installed on a phone.
type push struct {
	db       *postgres.DB
	services devices.Services
	// contact is whom a push service may ask about this sender.
	contact  string
	callback string
	tokens   cipher.AEAD
}

// pushed is what the service worker reads.
type pushed struct {
	Pages    []pushedPage `json:"pages"`
	Callback string       `json:"callback"`
	// Token is the sealed ids of the message and the device. Only that device can decrypt it, so it is the credential of a callback.
	Token []byte `json:"token"`
}

type pushedPage struct {
	ID         uuid.UUID `json:"id"`
	Title      string    `json:"title"`
	Body       string    `json:"body"`
	Link       string    `json:"link,omitempty"`
	Answerable bool      `json:"answerable"`
}

func openPush(address Address, env Env) (pager.Channel, error) {
	options, err := address.Options("trust", "contact")
	if err != nil {
		return nil, err
	}
	if address.Host != "" || address.Opaque != "" {
		return nil, errors.New("must be webpush:// and its options; name push services with trust=")
	}
	public, err := url.Parse(env.CallbackURL(address.Name))
	if err != nil || public.Host == "" {
		return nil, errors.New("needs --public-url, at which phones reach the board")
	}
	channel := push{db: env.DB, contact: "https://" + public.Host, callback: public.Path, tokens: seal.With("push." + string(env.Secret))}
	if options.Has("contact") {
		contact, err := mail.ParseAddress(strings.TrimPrefix(options.Get("contact"), "mailto:"))
		if err != nil {
			return nil, errors.New("contact: must be an e-mail address")
		}
		channel.contact = contact.Address
	}
	channel.services, err = devices.ParseServices(cmp.Or(options.Get("trust"), "usual"))
	if err != nil {
		return nil, fmt.Errorf("trust: %w", err)
	}
	return channel, nil
}

// PushServices are those that the channel trusts.
func (p push) PushServices() devices.Services { return p.services }

// Reaches is true of anyone who could have a device.
func (push) Reaches(to rota.Contact) bool { return to.ID != uuid.Nil }

// Send pushes to all the person's devices at once. The page is delivered when one of them says that it has shown it.
func (p push) Send(ctx context.Context, message pager.Message) (pager.Sent, error) {
	own, err := devices.Of(ctx, p.db, message.To.ID)
	if err != nil {
		return pager.Sent{}, err
	}
	if len(own) == 0 {
		return pager.Sent{}, pager.Refused(errNoDevice)
	}
	key, err := devices.ReadKey(ctx, p.db)
	if err != nil {
		return pager.Sent{}, err
	}
	failures := make([]error, len(own))
	var pushing sync.WaitGroup
	for i, device := range own {
		pushing.Go(func() { failures[i] = p.pushTo(ctx, device, key, message) })
	}
	pushing.Wait()
	if slices.Contains(failures, nil) {
		return pager.Sent{AwaitsReceipt: true}, nil
	}
	// One device that may yet take the page is reason to try again.
	hopeful := slices.IndexFunc(failures, func(failure error) bool { return !pager.IsRefused(failure) })
	return pager.Sent{}, failures[max(hopeful, 0)]
}

func (p push) pushTo(ctx context.Context, device models.Device, key devices.Key, message pager.Message) error {
	// The setting may have changed since the device was added.
	if err := p.services.Check(device.Endpoint); err != nil {
		return pager.Refused(err)
	}
	content, err := p.contentOf(message, device.ID)
	if err != nil {
		return pager.Refused(err)
	}
	subscription := &webpush.Subscription{Endpoint: device.Endpoint, Keys: webpush.Keys{P256dh: device.P256dh, Auth: device.Auth}}
	response, err := webpush.SendNotificationWithContext(ctx, content, subscription, &webpush.Options{
		HTTPClient: pager.HTTPClient, RecordSize: pushBytes, TTL: int(pushLifetime.Seconds()), Urgency: webpush.UrgencyHigh,
		Subscriber: p.contact, VAPIDPublicKey: key.PublicKey, VAPIDPrivateKey: key.PrivateKey,
	})
	if err != nil {
		return fmt.Errorf("call the push service: %w", pager.WithoutURL(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNotFound && response.StatusCode != http.StatusGone {
		return pager.StatusError("the push service", response)
	}
	err = p.db.InTx(ctx, func(tx *postgres.Tx) error {
		_, err := devices.Remove(ctx, tx, auth.Vigil, device.PersonID, device.ID, "its push service no longer knows it")
		return err
	})
	return cmp.Or(err, pager.Refused(errDeviceGone))
}

// contentOf cuts the bodies shorter until all the pages fit.
func (p push) contentOf(message pager.Message, device uuid.UUID) ([]byte, error) {
	content := pushed{Callback: p.callback, Token: p.tokens.Seal(nil, nil, slices.Concat(message.ID[:], device[:]), nil)}
	for most := longestPush; most > 0; most = most * 3 / 4 {
		content.Pages = nil
		for _, page := range message.Pages {
			content.Pages = append(content.Pages, pushedPage{
				ID: page.ID, Title: pager.Clip(page.Headline(), min(2*most, longestPhoneHeadline)), Body: page.BodyWithin(most),
				Link: page.Link, Answerable: page.Kind == escalation.Alarm,
			})
		}
		encoded, err := json.Marshal(content)
		if err != nil || len(encoded) <= longestPush {
			return encoded, err
		}
	}
	return nil, errors.New("the pages' links are too long for a push")
}

// pushReport is a device's receipt or, with a page, its answer.
type pushReport struct {
	Token  []byte    `json:"token"`
	Page   uuid.UUID `json:"page"`
	Answer string    `json:"answer"`
}

// Callbacks takes what the service worker sends, and answers in words for it to show.
func (p push) Callbacks(desk pager.Desk) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var report pushReport
		if json.NewDecoder(r.Body).Decode(&report) != nil || !slices.Contains([]string{"", "acknowledge", "decline"}, report.Answer) {
			http.Error(w, "not a receipt or an answer", http.StatusBadRequest)
			return
		}
		words, err := p.takeReport(r.Context(), desk, report)
		switch {
		case errors.Is(err, errNotPushedHere):
			http.Error(w, "Not answered: this device no longer takes these pages. Tap to open the page.", http.StatusForbidden)
		case err != nil:
			askToRetry(w, err)
		default:
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = io.WriteString(w, words) // the device has gone
		}
	})
}

var errNotPushedHere = errors.New("the page was not pushed to a device that the person still has")

func (p push) takeReport(ctx context.Context, desk pager.Desk, report pushReport) (string, error) {
	ids, err := p.tokens.Open(nil, nil, report.Token, nil)
	if err != nil {
		return "", errNotPushedHere
	}
	message, device := uuid.UUID(ids[:len(uuid.Nil)]), uuid.UUID(ids[len(uuid.Nil):])
	held, err := devices.MarkReached(ctx, p.db, device)
	if err != nil {
		return "", err
	}
	if !held {
		return "", errNotPushedHere
	}
	if report.Answer == "" {
		return "", desk.Receipt(ctx, message, nil)
	}
	pages, err := desk.Pages(ctx, message)
	if err != nil {
		return "", err
	}
	if !slices.Contains(pages, report.Page) {
		return "", errNotPushedHere
	}
	return desk.Answer(ctx, pager.Answer{PageID: report.Page, Decline: report.Answer == "decline", EventID: fmt.Sprint(message, device, report.Page)})
}
