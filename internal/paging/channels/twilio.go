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
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/twilio/twilio-go/client"
	"github.com/twilio/twilio-go/twiml"

	"github.com/vigil-health/vigil/internal/paging/dial"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

var (
	accountSID = regexp.MustCompile(`^AC[\da-fA-F]{32}$`)
	// Twilio signs its fields joined with nothing between, so an id of any other length may have taken in part of the next.
	eventSID = regexp.MustCompile(`^(?:SM|MM|CA)[\da-fA-F]{32}$`)

	errNoNumber = errors.New("they have no number that can be dialled from outside")

	// twilioCauses stand in for Twilio's own words, which quote the number.
	twilioCauses = map[int]string{
		20003: "the account's SID or token is wrong, or the account is suspended",
		21211: "the number is not valid",
		21215: "the account may not call that country",
		21408: "the account may not text that country",
		21608: "a trial account may text only verified numbers",
		21610: "they have opted out of texts, and must text START to get them again",
		21614: "the number is not a mobile's",
		30003: "the phone is off or out of reach",
		30005: "the number is unknown to its carrier",
		30006: "the number is a landline, or its carrier cannot be reached",
		30007: "the text was filtered",
	}
)

// twilio is the account that texts and calls share. Its library's REST client takes no context, so a request that hung could not be ended.
type twilio struct {
	db             *postgres.DB
	api            string
	account, token string
	from           dial.Number
	home           dial.Country
	// callbacks is where Twilio is told to call back.
	callbacks string
}

// openTwilio reads SCHEME://ACCOUNT_SID:AUTH_TOKEN@+NUMBER.
func openTwilio(address Address, env Env, options url.Values) (twilio, error) {
	t := twilio{db: env.DB, account: address.User.Username(), callbacks: env.CallbackURL(address.Name)}
	t.token, _ = address.User.Password()
	if !accountSID.MatchString(t.account) || t.token == "" {
		return t, fmt.Errorf("must be %s://ACCOUNT_SID:AUTH_TOKEN@+NUMBER, where the SID starts with AC; an API key cannot check Twilio's signatures", address.Scheme)
	}
	var err error
	t.from, err = dial.Parse(address.Host, "")
	if err != nil {
		return t, errors.New("the Twilio number after the @ must be whole, with + and its country code")
	}
	t.home = t.from.Country()
	if options.Has("country") {
		t.home, err = dial.ParseCountry(options.Get("country"))
		if err != nil {
			return t, fmt.Errorf("country: %w", err)
		}
	}
	t.api, err = address.Service("https://api.twilio.com")
	return t, err
}

// Dial is the number that the channel would dial for what someone has typed.
func (t twilio) Dial(typed string) (dial.Number, error) { return dial.Parse(typed, t.home) }

// Reaches is also true of someone whose post has a bleep, since they may have a number of their own.
func (t twilio) Reaches(to rota.Contact) bool {
	_, err := t.Dial(to.Phone)
	return err == nil || to.Phone != "" && to.ID != uuid.Nil
}

func (t twilio) numberOf(ctx context.Context, to rota.Contact) (dial.Number, error) {
	if number, err := t.Dial(to.Phone); err == nil {
		return number, nil
	}
	person, err := people.Get(ctx, t.db, to.ID)
	if err != nil && !problem.Is(err, problem.KindNotFound) {
		return "", err
	}
	number, err := t.Dial(person.Phone)
	if err != nil {
		return "", pager.Refused(errNoNumber)
	}
	return number, nil
}

// create makes one of the account's Messages or Calls.
func (t twilio) create(ctx context.Context, resource string, to dial.Number, form url.Values) error {
	const longestError = 16 << 10
	form.Set("From", string(t.from))
	form.Set("To", string(to))
	address := fmt.Sprintf("%s/2010-04-01/Accounts/%s/%s.json", t.api, t.account, resource)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return pager.WithoutURL(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.SetBasicAuth(t.account, t.token)
	response, err := pager.HTTPClient.Do(request)
	if err != nil {
		return fmt.Errorf("call Twilio: %w", pager.WithoutURL(err))
	}
	defer response.Body.Close()
	failure := pager.StatusError("Twilio", response)
	var refusal client.TwilioRestError
	if failure != nil && json.NewDecoder(io.LimitReader(response.Body, longestError)).Decode(&refusal) == nil {
		return withTwilioCode(failure, refusal.Code)
	}
	return failure
}

func withTwilioCode(failure error, code int) error {
	if cause, isKnown := twilioCauses[code]; isKnown {
		return fmt.Errorf("%w: %s (error %d)", failure, cause, code)
	}
	if code != 0 {
		return fmt.Errorf("%w (error %d)", failure, code)
	}
	return failure
}

// statusCallback asks Twilio to try again if Vigil is briefly away, which by itself it does only when it cannot connect.
func (t twilio) statusCallback(message uuid.UUID) string {
	return fmt.Sprintf("%s/status/%s#rc=2&rp=all", t.callbacks, message)
}

// twilioCallback is a request whose signature holds.
type twilioCallback struct {
	// step and message are from the path, which ends with rest.
	step, rest string
	message    uuid.UUID
	// sid is that of the text or the call.
	sid  string
	form url.Values
}

func (c twilioCallback) errorCode() int {
	code, _ := strconv.Atoi(c.form.Get("ErrorCode")) // most have none
	return code
}

// serve checks each callback, and answers it in TwiML.
func (t twilio) serve(sidField string, handle func(context.Context, twilioCallback) ([]twiml.Element, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !t.isSigned(r) || !eventSID.MatchString(r.PostForm.Get(sidField)) {
			slog.Warn("refused a callback that Twilio has not signed for this address and token", "address", t.callbacks)
			http.Error(w, "not a request that Twilio signed", http.StatusForbidden)
			return
		}
		callback := twilioCallback{sid: r.PostForm.Get(sidField), form: r.PostForm}
		var message string
		callback.step, message, _ = strings.Cut(r.PathValue("rest"), "/")
		message, callback.rest, _ = strings.Cut(message, "/")
		callback.message, _ = uuid.Parse(message) // a reply has none
		verbs, err := handle(r.Context(), callback)
		if err != nil {
			askToRetry(w, err)
			return
		}
		document, err := twiml.Voice(verbs) // the document is the same for a text
		if err != nil {
			askToRetry(w, err)
			return
		}
		w.Header().Set("Content-Type", "text/xml; charset=utf-8")
		_, _ = io.WriteString(w, document) // Twilio has gone
	})
}

// isSigned checks against the public address, which is the one that Twilio called whatever a proxy has made of it.
func (t twilio) isSigned(r *http.Request) bool {
	if r.ParseForm() != nil || r.PostForm.Get("AccountSid") != t.account {
		return false
	}
	address := t.callbacks
	if rest := r.PathValue("rest"); rest != "" || strings.HasSuffix(r.URL.Path, "/") {
		address += "/" + rest
	}
	if r.URL.RawQuery != "" {
		address += "?" + r.URL.RawQuery
	}
	fields := map[string]string{}
	for name := range r.PostForm {
		fields[name] = r.PostForm.Get(name)
	}
	validator := client.NewRequestValidator(t.token)
	return validator.Validate(address, fields, r.Header.Get("X-Twilio-Signature"))
}

func askToRetry(w http.ResponseWriter, cause error) {
	slog.Warn("could not take a channel's callback", "error", cause)
	http.Error(w, "not taken; send it again", http.StatusServiceUnavailable)
}
