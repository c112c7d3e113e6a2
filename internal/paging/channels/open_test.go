package channels_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/channels"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// onLoopback serves until the test ends.
func onLoopback(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func openOutlet(t *testing.T, address string) pager.Outlet {
	t.Helper()
	outlet, err := channels.Open(address, channels.Env{Secret: channeltest.Secret, From: "vigil@example.org"})
	require.NoError(t, err)
	return outlet
}

// markup is what each service would make a mention, a link or a date of.
const markup = `<!channel> <@U0SYNTH> <at>Everyone</at> [tap](https://example.org) *bold* {{DATE(2024-03-04T08:00:00Z)}} & "é🫀"`

// awkwardMessage has the longest pages that staff could cause, full of markup.
func awkwardMessage(pages int) pager.Message {
	message := pager.Message{ID: uuid.New(), To: rota.Contact{Name: markup, Email: "registrar@example.org"}}
	for range pages {
		id := uuid.New()
		links := pager.Links{URL: "https://vigil.example.org", Secret: channeltest.Secret}
		message.Pages = append(message.Pages, pager.Page{
			ID: id, Kind: escalation.Alarm, EncounterID: &id, Person: message.To, Severity: "critical", Ward: markup, Bed: strings.Repeat("<", 1000),
			Summary: strings.Repeat(markup, 6000), Callback: "ext 4410", Link: links.To(id), Chart: links.ToChart(id),
		})
	}
	return message
}

func TestAMistakeInAURLIsNamedAndItsSecretIsNot(t *testing.T) {
	for address, says := range map[string]string{
		"SECRET":                                       "must start with one of",
		"https://hooks.example.org/SECRET":             "teams+https://",
		"slack://SECRET":                               "slack://BOT_TOKEN",
		"slack://SECRET@general":                       "channel's id",
		"slack://SECRET@#general":                      "%23",
		"slack://token@direct?SECRET":                  "option other than api, name",
		"slack://SECRET@direct?detail=all":             "place, clinical or full",
		"slack://SECRET@direct?reaches=all":            "person, responder or room",
		"slack://SECRET@direct?ward=":                  "ward is empty",
		"slack://SECRET@direct?ward=100%":              "%25",
		"slack://token@direct?name=a/SECRET":           "small letters",
		"slack://SECRET@direct?api=http://example.org": "https",
		"teams+http://example.org/?sig=SECRET":         "https",
		"teams+https://example.org/?sig=a SECRET":      "follows a space",
		"teams+https:///SECRET":                        "host",
		"pagerduty://SECRET":                           "32 characters",
		"pagerduty://SECRET@":                          "host",
		"webhook+https://example.org/SECRET":           "--page-secret",
		"smtp://vigil:SECRET@example.org":              "--page-from",
	} {
		_, err := channels.Open(strings.ReplaceAll(address, "SECRET", channeltest.Secret), channels.Env{})
		if assert.ErrorContains(t, err, says, address) {
			assert.NotContains(t, err.Error(), channeltest.Secret)
		}
	}
}

func TestOnlyTheHospitalsOwnServicesAreToldMoreThanThePlace(t *testing.T) {
	for address, detail := range map[string]pager.Detail{
		"slack://token@direct":                                      pager.DetailPlace,
		"teams+https://example.org/run":                             pager.DetailPlace,
		"pagerduty://" + channeltest.Secret + ":a/b+c=@example.org": pager.DetailPlace,
		"teams+https://example.org/run?detail=Clinical":             pager.DetailClinical,
		"webhook+https://example.org":                               pager.DetailFull,
		"smtps://example.org":                                       pager.DetailFull,
		"smtps://example.org?detail=place":                          pager.DetailPlace,
	} {
		assert.Equal(t, detail, openOutlet(t, address).Detail, address)
	}
}

func TestVigilsOptionsAreTakenOutAndTheServicesAreLeftAsWritten(t *testing.T) {
	const signed = "sv=1.0&sp=%2Ftriggers%2Fmanual%2Frun&sig=a+b_c"
	address := onLoopback(t, func(_ http.ResponseWriter, r *http.Request) { assert.Equal(t, signed, r.URL.RawQuery) })
	outlet := openOutlet(t, "teams+"+address+"/run?name=Cedar&"+signed+"&ward=Cedar%20ward&ward=4B&role=nurse in charge")
	assert.Equal(t, escalation.Channel("cedar"), outlet.Name)
	assert.Equal(t, []string{"Cedar ward", "4B"}, outlet.Wards)
	assert.Equal(t, []escalation.Role{"nurse in charge"}, outlet.Roles)
	_, err := outlet.Send(t.Context(), awkwardMessage(1))
	require.NoError(t, err)
}

func TestSeveralURLsMayShareASetting(t *testing.T) {
	assert.Equal(t,
		[]string{"slack://a@direct?api=http://127.0.0.1&role=nurse in charge", "smtp://b", "teams+https://c?d=e,f", "pagerduty://g", "smtps://h"},
		channels.Split([]string{"slack://a@direct?api=http://127.0.0.1&role=nurse in charge  smtp://b\r\n\r\nteams+https://c?d=e,f,pagerduty://g\n", "", " smtps://h"}))
}

func TestAServiceThatHangsUpOrRedirectsLeaksNoSecret(t *testing.T) {
	elsewhere := onLoopback(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	for _, fault := range []http.HandlerFunc{
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		},
	} {
		service := onLoopback(t, fault) + "/SECRET"
		for _, address := range []string{"webhook+" + service, "teams+" + service, "slack://SECRET@direct?api=" + service, "pagerduty://SECRET@x?api=" + service} {
			_, err := openOutlet(t, strings.ReplaceAll(address, "SECRET", channeltest.Secret)).Send(t.Context(), awkwardMessage(1))
			require.Error(t, err, address)
			assert.NotContains(t, err.Error(), channeltest.Secret)
		}
	}
}
