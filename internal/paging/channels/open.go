// Package channels sets up the ways to reach people from their URLs, and speaks to each outside service.
package channels

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/serverurl"
)

// kind is what a URL's scheme stands for.
type kind struct {
	name      escalation.Channel
	mostPages int
	// detail is the least unless the service is the hospital's own.
	detail pager.Detail
	// reach is the person unless it is given.
	reach pager.Reach
	open  func(Address, Env) (pager.Channel, error)
}

var (
	webhookKind = kind{name: escalation.Webhook, detail: pager.DetailFull, open: openWebhook}
	emailKind   = kind{name: escalation.Email, mostPages: 20, detail: pager.DetailFull, open: openEmail}
	teamsKind   = kind{name: "teams", mostPages: 8, reach: pager.ReachesRoom, open: openTeams}
)

var kinds = map[string]kind{
	"webhook+https": webhookKind,
	"webhook+http":  webhookKind,
	"smtp":          emailKind,
	"smtps":         emailKind,
	"smtp+plain":    emailKind,
	"teams+https":   teamsKind,
	"teams+http":    teamsKind,
	"slack":         {name: "slack", mostPages: 10, open: openSlack},
	"pagerduty":     {name: "pagerduty", reach: pager.ReachesResponder, open: openPagerDuty},
	"twilio-sms":    {name: "sms", mostPages: 4, open: openSMS},
	"twilio-voice":  {name: "voice", mostPages: 10, open: openVoice},
	"webpush":       {name: "push", mostPages: 5, open: openPush},
}

// Env is what channels need besides their URLs.
type Env struct {
	DB        *postgres.DB
	PublicURL string
	Secret    pager.Secret
	// From is the sender of e-mail.
	From string
}

// CallbackURL is where a channel's service calls back. It is empty if Vigil has no public address.
func (e Env) CallbackURL(name escalation.Channel) string {
	if e.PublicURL == "" {
		return ""
	}
	return strings.TrimRight(e.PublicURL, "/") + pager.CallbackPath + string(name)
}

var nextURL = regexp.MustCompile(`(?i)(?:^|[\s,]+)([a-z][a-z0-9+-]*://)`)

// Split finds the URLs in settings that may each hold several, as a variable or a file does.
func Split(settings []string) (addresses []string) {
	for _, setting := range settings {
		for address := range strings.Lines(nextURL.ReplaceAllString(setting, "\n$1")) {
			if address = strings.TrimSpace(address); address != "" {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

// Open sets up the channel that a URL describes. Its errors quote nothing of the URL, which holds secrets.
func Open(text string, env Env) (pager.Outlet, error) {
	parsed, err := serverurl.Parse(text)
	if err != nil {
		return pager.Outlet{}, err
	}
	kind, known := kinds[parsed.Scheme]
	if !known {
		return pager.Outlet{}, fmt.Errorf("the URL must start with one of %s://", strings.Join(slices.Sorted(maps.Keys(kinds)), "://, "))
	}
	if parsed.Fragment != "" {
		return pager.Outlet{}, errors.New("write a # in the URL as %23")
	}
	if parsed.Scheme == "slack" && slackRoom.MatchString(parsed.Host) {
		kind.reach = pager.ReachesRoom
	}
	address := Address{URL: parsed}
	outlet, err := kind.outlet(address)
	if err != nil {
		return pager.Outlet{}, fmt.Errorf("%s: %w", kind.name, err)
	}
	if strings.Contains(parsed.Path+parsed.RawQuery, " ") && strings.Contains(text, " ") {
		return pager.Outlet{}, fmt.Errorf("%s: what follows a space is no channel's URL; write a space in this one as %%20", kind.name)
	}
	address.Name = outlet.Name
	outlet.Channel, err = kind.open(address, env)
	if err != nil {
		return pager.Outlet{}, fmt.Errorf("%s: %w", kind.name, err)
	}
	return outlet, nil
}

// outlet takes out of the address the options that every channel has.
func (k kind) outlet(address Address) (pager.Outlet, error) {
	options, err := address.take(commonOptions...)
	if err != nil {
		return pager.Outlet{}, err
	}
	outlet := pager.Outlet{
		Name:      cmp.Or(escalation.Channel(strings.ToLower(options.Get("name"))), k.name),
		Detail:    cmp.Or(pager.Detail(strings.ToLower(options.Get("detail"))), k.detail, pager.DetailPlace),
		Reach:     cmp.Or(pager.Reach(strings.ToLower(options.Get("reaches"))), k.reach, pager.ReachesPerson),
		MostPages: k.mostPages,
		Wards:     options["ward"],
	}
	for _, role := range options["role"] {
		outlet.Roles = append(outlet.Roles, escalation.Role(role))
	}
	if !slices.Contains([]pager.Detail{pager.DetailPlace, pager.DetailClinical, pager.DetailFull}, outlet.Detail) {
		return pager.Outlet{}, errors.New("detail must be place, clinical or full")
	}
	if !slices.Contains([]pager.Reach{pager.ReachesPerson, pager.ReachesResponder, pager.ReachesRoom}, outlet.Reach) {
		return pager.Outlet{}, errors.New("reaches must be person, responder or room")
	}
	return outlet, outlet.Name.Validate()
}

// Webhook is the channel of --page-webhook, whose query is all the receiver's.
func Webhook(address string, secret pager.Secret) (pager.Outlet, error) {
	webhook, err := pager.NewWebhook(address, secret)
	return pager.Outlet{Channel: webhook, Name: webhookKind.name, Detail: webhookKind.detail}, err
}

// Email is the channel of --page-smtp.
func Email(server, from string) (pager.Outlet, error) {
	email, err := pager.NewEmail(server, from)
	return pager.Outlet{Channel: email, Name: emailKind.name, Detail: emailKind.detail, MostPages: emailKind.mostPages}, err
}

func openWebhook(address Address, env Env) (pager.Channel, error) {
	if env.Secret == "" {
		return nil, errors.New("it needs --page-secret")
	}
	return pager.NewWebhook(address.web().String(), env.Secret)
}

func openEmail(address Address, env Env) (pager.Channel, error) {
	if _, err := address.Options(); err != nil {
		return nil, err
	}
	if env.From == "" {
		return nil, errors.New("it needs --page-from")
	}
	return pager.NewEmail(address.String(), env.From)
}
