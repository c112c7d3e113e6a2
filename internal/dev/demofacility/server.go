// Package demofacility is a facility of synthetic patients, with a simulated FHIR server.
package demofacility

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/fhirclient"
)

const (
	clientID = "vigil"
	pageSize = 10
)

// Server answers searches by patient, in pages, to whoever has a token from it.
type Server struct {
	Secret string
	// TokensLast defaults to the hour that clients are told.
	TokensLast time.Duration
	// Lenient answers any search. Otherwise it refuses those that US Core does not oblige it to answer, as a real one may.
	Lenient bool
	// SearchesByDate gives everyone's Encounters in a period, as many servers do and US Core does not ask.
	SearchesByDate bool

	tokens sync.Map
}

// Facility is the settings that reach the server at an address.
func (s *Server) Facility(id, baseURL string) facility.Facility {
	return facility.Facility{
		ID: id, Name: "Synthetic General Hospital", TimeZone: "UTC", DischargeLag: "PT1H", FHIR: facility.Server{BaseURL: baseURL},
		Measures: facility.Schedule{Daily: []string{facility.DefaultMeasure}},
		Census: &facility.Census{
			Cron:  "*/15 * * * *",
			Lists: []facility.List{{Type: facility.Admit, TimeFrame: facility.TimeFrames[0], ID: "inpatients"}},
		},
		Authentication: fhirclient.Credentials{Scheme: fhirclient.OAuth, ClientID: clientID, Secret: s.Secret},
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	path := strings.Trim(r.URL.Path, "/")
	issued, known := s.tokens.Load(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	user, secret, _ := r.BasicAuth()
	switch {
	case path == ".well-known/smart-configuration":
		_ = json.NewEncoder(w).Encode(map[string]string{"token_endpoint": "http://" + r.Host + "/token"})
	case path == "token" && user == clientID && secret == s.Secret:
		token := rand.Text()
		s.tokens.Store(token, time.Now())
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"bearer","expires_in":3600}`, token)
	case !known || time.Since(issued.(time.Time)) > cmp.Or(s.TokensLast, time.Hour):
		w.WriteHeader(http.StatusUnauthorized)
	case s.SearchesByDate && path == "Encounter" && len(r.URL.Query()["date"]) == 2 && !r.URL.Query().Has("patient"):
		w.Header().Set("Content-Type", fhir.MediaType)
		fmt.Fprint(w, encountersIn(r.URL.Query())) //nolint:gosec // It is served as FHIR JSON, and never as a page.
	case !s.Lenient && !strings.Contains(path, "/") && !isObliged(path, r.URL.Query()):
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"resourceType":"OperationOutcome","issue":[{"severity":"error","code":"not-supported","diagnostics":"US Core does not require this search"}]}`)
	default:
		resource := answer(r, path)
		w.Header().Set("Content-Type", fhir.MediaType)
		if resource == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, resource) //nolint:gosec // It is served as FHIR JSON, and never as a page.
	}
}

func answer(r *http.Request, path string) string {
	now := time.Now()
	query := r.URL.Query()
	kind, id, isRead := strings.Cut(path, "/")
	patient, exists := patientOf(cmp.Or(id, query.Get("patient")))
	var items []string
	switch {
	case path == "List/inpatients":
		for p := AdmittedBy(now); p.Discharged().After(now); p-- {
			items = append(items, fmt.Sprintf(`{"item":{"reference":"Patient/%s"}}`, p.ID()))
		}
		return `{"resourceType":"List","id":"inpatients","status":"current","mode":"snapshot","entry":[` + strings.Join(items, ",") + "]}"
	case isRead && kind == "Patient" && exists:
		return patient.resources(now)[kind][0]
	case isRead:
		return shared[path]
	case exists:
		items = withToken(patient.resources(now)[kind], query.Get("category"))
		items = withToken(items, query.Get("code"))
	}
	for wanted := range strings.SplitSeq(query.Get("_id"), ",") {
		if resource := shared[kind+"/"+wanted]; resource != "" {
			items = append(items, resource)
		}
	}
	return searchPage(kind, query, items)
}

// encountersIn answers date=geSTART&date=leEND. It writes only the page that is asked for, since a period may be years long.
func encountersIn(query url.Values) string {
	now := time.Now()
	start, _ := time.Parse("ge"+time.RFC3339, query["date"][0]) // a bound that cannot be read is long ago
	end, _ := time.Parse("le"+time.RFC3339, query["date"][1])
	offset, _ := strconv.Atoi(query.Get("offset"))
	var items []string
	for p := Patient(0); p.Admitted().Before(now) && !p.Admitted().After(end); p++ {
		if p.Discharged().Before(start) {
			continue
		}
		var item string
		if len(items) >= offset && len(items) < offset+pageSize {
			item = p.resources(now)["Encounter"][0]
		}
		items = append(items, item)
	}
	return searchPage("Encounter", query, items)
}

// searchPage is the Bundle of those of a search's results that its offset asks for.
func searchPage(kind string, query url.Values, items []string) string {
	offset, _ := strconv.Atoi(query.Get("offset")) // the first page has none
	items = items[min(max(offset, 0), len(items)):]
	var next string
	if len(items) > pageSize {
		query.Set("offset", strconv.Itoa(offset+pageSize))
		items = items[:pageSize]
		next = fmt.Sprintf(`{"relation":"next","url":%q}`, kind+"?"+query.Encode())
	}
	for i, item := range items {
		items[i] = `{"resource":` + item + "}"
	}
	return fmt.Sprintf(`{"resourceType":"Bundle","type":"searchset","link":[%s],"entry":[%s]}`, next, strings.Join(items, ","))
}
