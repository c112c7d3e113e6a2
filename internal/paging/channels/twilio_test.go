package channels_test

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/paging/channels"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const (
	twilioAccount = "AC0123456789abcdef0123456789abcdef"
	twilioNumber  = "+447400000001"
)

var e164 = regexp.MustCompile(`^\+[1-9]\d{6,14}$`)

func newSID(prefix string) string { return prefix + strings.ReplaceAll(uuid.NewString(), "-", "") }

// startTwilio serves Messages and Calls as Twilio documents them, and gives a channel's URL. It gives accept each form that it takes.
func startTwilio(t *testing.T, s *channeltest.Service, scheme string, accept func(url.Values)) string {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /2010-04-01/Accounts/"+twilioAccount+"/{resource}", func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, r.ParseForm())
		form := r.PostForm
		refuse := func(status, code int) {
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"code": %d, "message": %q, "status": %d}`, code, form.Get("To")+" "+form.Get("Body"), status)
		}
		user, password, _ := r.BasicAuth()
		mood := s.Mood(r.Context())
		switch {
		case user != twilioAccount || password != channeltest.Secret:
			refuse(http.StatusUnauthorized, 20003)
		case !e164.MatchString(form.Get("To")) || form.Get("From") != twilioNumber:
			refuse(http.StatusBadRequest, 21211)
		case len(utf16.Encode([]rune(form.Get("Body")))) > 1600 || len(form.Get("Twiml")) > 4000:
			refuse(http.StatusBadRequest, 21617)
		case mood == channeltest.Refuses:
			refuse(http.StatusBadRequest, 21610)
		case mood == channeltest.Throttles:
			refuse(http.StatusTooManyRequests, 20429)
		default:
			assert.Equal(t, form.Has("Body"), r.PathValue("resource") == "Messages.json")
			assert.Equal(t, form.Has("Twiml"), r.PathValue("resource") == "Calls.json")
			accept(form)
			w.WriteHeader(http.StatusCreated)
			fmt.Fprint(w, `{"status": "queued"}`)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return fmt.Sprintf("%s://%s:%s@%s?api=%s", scheme, twilioAccount, channeltest.Secret, twilioNumber, server.URL)
}

func twilioSignature(token, address string, form url.Values) string {
	mac := hmac.New(sha1.New, []byte(token))
	mac.Write([]byte(address))
	for _, name := range slices.Sorted(maps.Keys(form)) {
		mac.Write([]byte(name + form.Get(name)))
	}
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// fromTwilio is signed for a public address, and comes as a proxy passes it on: by plain HTTP, to another host.
func fromTwilio(address string, form url.Values) *http.Request {
	address, _, _ = strings.Cut(address, "#")
	form.Set("AccountSid", cmp.Or(form.Get("AccountSid"), twilioAccount))
	_, path, _ := strings.Cut(address, pager.CallbackPath)
	request := httptest.NewRequest(http.MethodPost, "http://vigil.internal:8080"+pager.CallbackPath+path, strings.NewReader(form.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("X-Twilio-Signature", twilioSignature(channeltest.Secret, address, form))
	return request
}

// forgeTwilio signs the same request with another token.
func forgeTwilio(request *http.Request) {
	_ = request.ParseForm() // it is the test's own
	request.Header.Set("X-Twilio-Signature", twilioSignature("another token", "https://vigil.example.org"+request.URL.Path, request.PostForm))
}

// twiML is a document as Twilio would act on it.
type twiML struct {
	verbs  []string
	words  string
	action string
}

func readTwiML(t *testing.T, document string) (read twiML) {
	decoder := xml.NewDecoder(strings.NewReader(document))
	for {
		token, err := decoder.Token()
		if err != nil {
			assert.ErrorIs(t, err, io.EOF, document)
			return read
		}
		switch token := token.(type) {
		case xml.StartElement:
			read.verbs = append(read.verbs, token.Name.Local)
			for _, attribute := range token.Attr {
				if attribute.Name.Local == "action" {
					read.action = attribute.Value
				}
			}
		case xml.CharData:
			read.words += string(token) + " "
		}
	}
}

func answerToTwilio(t *testing.T, rig *channeltest.Rig, request *http.Request) twiML {
	reply := rig.Callback(request)
	assert.Equal(t, http.StatusOK, reply.Code, reply.Body.String())
	assert.Contains(t, reply.Header().Get("Content-Type"), "text/xml")
	return readTwiML(t, reply.Body.String())
}

// signUp makes the rig's person someone who has signed in, with a number of their own.
func signUp(t *testing.T, rig *channeltest.Rig, phone string) (by auth.Principal) {
	name := testenv.UniqueName()
	by = auth.Principal{Name: name, Role: auth.Physician, Identity: auth.IdentityAtProvider("https://id.example.org", name)}
	rig.Do(func(ctx context.Context, tx *postgres.Tx) error {
		person, err := people.Of(ctx, tx, by)
		require.NoError(t, err)
		person.Phone = phone
		rig.Person.ID = person.ID
		_, err = people.Update(ctx, tx, by, person)
		return err
	})
	rig.Pager.Paging.Fallback = rig.Person
	return by
}

func TestTheStandInSignsAsTwilioDoes(t *testing.T) {
	// The example in the tests of Twilio's own library.
	form, err := url.ParseQuery("Digits=1234&CallSid=CA1234567890ABCDE&To=%2B18005551212&Caller=%2B14158675309&From=%2B14158675309&ReasonConferenceEnded=test&Reason=Participant")
	require.NoError(t, err)
	assert.Equal(t, "vOEb5UThFn24KEfnOFLQY2AE5FY=", twilioSignature("12345", "https://mycompany.com/myapp.php?foo=1&bar=2", form))
}

func TestMistakesInAPhoneChannelsURLAreNamed(t *testing.T) {
	account := twilioAccount + ":" + channeltest.Secret
	public := channels.Env{PublicURL: "https://vigil.example.org"}
	for address, cause := range map[string]string{
		"twilio-sms://" + twilioNumber:                                   "ACCOUNT_SID:AUTH_TOKEN",
		"twilio-sms://SK" + account[2:] + "@" + twilioNumber:             "API key",
		"twilio-voice://" + account + "@07400000001":                     "country code",
		"twilio-sms://" + account + "@" + twilioNumber + "?country=44":   "two-letter",
		"twilio-sms://" + account + "@" + twilioNumber + "?one-way=what": "true or false",
		"webpush://push.example.org":                                     "trust=",
		"webpush://?trust=*":                                             "must be a host",
		"webpush://?contact=nobody":                                      "e-mail address",
	} {
		_, err := channels.Open(address, public)
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), channeltest.Secret)
	}
	for _, address := range []string{"twilio-sms://" + account + "@" + twilioNumber, "twilio-voice://" + account + "@" + twilioNumber, "webpush://"} {
		_, err := channels.Open(address, channels.Env{})
		assert.ErrorContains(t, err, "--public-url")
		_, err = channels.Open(address, public)
		assert.NoError(t, err)
	}
}
