package pager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	netmail "net/mail"
	"net/url"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/rota"
)

// Email delivers pages as plain text, by SMTP.
type Email struct {
	client *mail.Client
	from   *netmail.Address
}

// smtpSchemes never fall back to plain text: a page holds patient data.
var smtpSchemes = map[string]struct {
	port     string
	security mail.Option
}{
	"smtp":       {"587", mail.WithTLSPolicy(mail.TLSMandatory)},
	"smtps":      {"465", mail.WithSSL()},
	"smtp+plain": {"25", mail.WithTLSPolicy(mail.NoTLS)},
}

// NewEmail reads a server's URL, which its errors do not quote, and the sender's address.
func NewEmail(server, from string) (*Email, error) {
	sender, err := netmail.ParseAddress(from)
	if err != nil {
		return nil, fmt.Errorf("the sender %q is not an e-mail address", from)
	}
	address, err := url.Parse(server)
	if err != nil || address.Hostname() == "" || smtpSchemes[address.Scheme].security == nil {
		return nil, errors.New("the server must be a URL that starts with smtp://, smtps:// or smtp+plain://")
	}
	scheme := smtpSchemes[address.Scheme]
	port, _ := strconv.Atoi(cmp.Or(address.Port(), scheme.port)) // WithPort refuses one that is out of range
	options := []mail.Option{scheme.security, mail.WithPort(port), mail.WithTimeout(sendTimeout)}
	if password, given := address.User.Password(); given {
		options = append(options, mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), mail.WithUsername(address.User.Username()), mail.WithPassword(password))
	}
	client, err := mail.NewClient(address.Hostname(), options...)
	return &Email{client: client, from: sender}, err
}

// Name is how delivery records know the channel.
func (*Email) Name() escalation.Channel { return escalation.Email }

// Reaches is true of whoever has an address.
func (*Email) Reaches(person rota.Contact) bool { return person.Email != "" }

// Send succeeds once the server has taken the message, whose Message-ID starts with the page's id.
func (e *Email) Send(ctx context.Context, page Page) error {
	message := mail.NewMsg()
	message.FromMailAddress(e.from)
	message.ToMailAddress(&netmail.Address{Name: oneLine(page.Person.Name), Address: page.Person.Email})
	message.SetMessageIDWithValue(page.ID.String() + e.from.Address[strings.LastIndexByte(e.from.Address, '@'):])
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetImportance(mail.ImportanceHigh)
	message.Subject(page.Headline())
	message.SetBodyString(mail.TypeTextPlain, page.Text+"\n")
	err := e.client.DialAndSendWithContext(ctx, message)
	switch refusal, refused := errors.AsType[*mail.SendError](err); {
	case message.IsDelivered():
		return nil
	case refused: // the server's own words may quote the message
		return fmt.Errorf("the mail server failed at %s, with code %d", refusal.Reason, refusal.ErrorCode())
	default:
		return fmt.Errorf("reach the mail server: %w", err)
	}
}
