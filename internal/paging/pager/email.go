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

	"github.com/vigil-health/vigil/internal/paging/rota"
)

// Email delivers pages as plain text, by SMTP.
type Email struct {
	host    string
	options []mail.Option
	from    *netmail.Address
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
	options := []mail.Option{scheme.security, mail.WithPort(port), mail.WithTimeout(sendTimeout), mail.WithoutNoop(), mail.WithoutRset()}
	if password, given := address.User.Password(); given {
		options = append(options, mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), mail.WithUsername(address.User.Username()), mail.WithPassword(password))
	}
	_, err = mail.NewClient(address.Hostname(), options...)
	return &Email{host: address.Hostname(), options: options, from: sender}, err
}

// Reaches is true of whoever has an address.
func (*Email) Reaches(person rota.Contact) bool { return person.Email != "" }

// Send succeeds once the server has taken the mail. Its Message-ID starts with the page's id, unless it holds several.
func (e *Email) Send(ctx context.Context, message Message) (Sent, error) {
	id := message.ID
	if len(message.Pages) == 1 {
		id = message.Pages[0].ID
	}
	var pageIDs []string
	for _, page := range message.Pages {
		pageIDs = append(pageIDs, page.ID.String())
	}
	letter := mail.NewMsg()
	letter.FromMailAddress(e.from)
	letter.ToMailAddress(&netmail.Address{Name: oneLine(message.To.Name), Address: message.To.Email})
	letter.SetMessageIDWithValue(id.String() + e.from.Address[strings.LastIndexByte(e.from.Address, '@'):])
	letter.SetGenHeader("Vigil-Pages", pageIDs...)
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	letter.SetImportance(mail.ImportanceHigh)
	letter.Subject(message.Headline())
	letter.SetBodyString(mail.TypeTextPlain, message.Text()+"\n")
	// Once connected, the library heeds its own timeout and no context.
	outcome := make(chan error, 1)
	go e.hand(ctx, letter, outcome)
	select {
	case err := <-outcome:
		return Sent{}, err
	case <-ctx.Done():
		return Sent{}, fmt.Errorf("wait for the mail server: %w", ctx.Err())
	}
}

// hand gives the outcome before it takes leave of the server, which may be slow at that too.
func (e *Email) hand(ctx context.Context, message *mail.Msg, outcome chan<- error) {
	// A client sends one message at a time, so each has its own.
	client, err := mail.NewClient(e.host, e.options...)
	if err != nil {
		outcome <- err
		return
	}
	if err := client.DialWithContext(ctx); err != nil {
		outcome <- fmt.Errorf("reach the mail server: %w", err)
		return
	}
	defer client.Close()
	err = client.Send(message)
	refusal, refused := errors.AsType[*mail.SendError](err)
	switch {
	case message.IsDelivered():
		outcome <- nil
	case refused: // the server's own words may quote the message
		outcome <- fmt.Errorf("the mail server failed at %s, with code %d", refusal.Reason, refusal.ErrorCode())
	default:
		outcome <- fmt.Errorf("reach the mail server: %w", err)
	}
}
