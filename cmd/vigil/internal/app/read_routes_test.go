package app_test

import (
	"maps"
	"slices"
	"strings"
)

// readRoute is a GET route, with the ways to ask it. A name in braces is one of history.names.
type readRoute struct {
	// path defaults to the pattern's, and may have a query.
	pattern, path string
	// filters has common values, rare ones, and ones that match nothing.
	filters filters
	// slack is the most rows that it may read beyond a page, however long the history.
	slack int
}

type filters map[string][]string

const (
	rest = "GET /api/v1"
	// The audit trail's indexes are read a block of ids at a time.
	auditBlock = 2048
	// The scores that were updated are read a slot of up to 100 at a time, for each kind.
	scoreSlots = 600
	nothing    = "00000000-0000-7000-8000-000000000001"
)

var (
	wards = []string{"AMU", "ICU", "NEW", "NONE"}
	stays = []string{"{long}", "{stay}", nothing}
)

var readRoutes = []readRoute{
	{pattern: rest + "/patients", filters: filters{"mrn": {"SYNTHETIC-7", "NONE"}}},
	{pattern: rest + "/patients/{id}", path: "/api/v1/patients/{patient}"},
	{pattern: rest + "/encounters", filters: filters{"mrn": {"SYNTHETIC-7", "NONE"}, "ward": wards, "status": {"active", "discharged", "cancelled"}}},
	{pattern: rest + "/encounters/{id}"},
	{pattern: rest + "/encounters/{id}/settings"},
	{pattern: rest + "/encounters/{id}/observations", filters: filters{"measure": {"heart_rate", "lactate", "potassium"}, "history": {"true"}}},
	{pattern: rest + "/encounters/{id}/held-results"},
	{pattern: rest + "/encounters/{id}/scores"},
	{pattern: rest + "/encounters/{id}/rules"},
	{pattern: rest + "/measures"},
	{pattern: rest + "/erasures", filters: filters{"patient_id": {nothing}}},
	{pattern: rest + "/policy"},
	{pattern: rest + "/policy/versions"},
	{pattern: rest + "/policy/versions/{version}", path: "/api/v1/policy/versions/1"},
	{pattern: rest + "/encounters/{id}/scores/{name}", path: "/api/v1/encounters/{long}/scores/news2"},
	{pattern: rest + "/encounters/{id}/scores/{name}", path: "/api/v1/encounters/{long}/scores/pews"},
	{pattern: rest + "/encounters/{id}/timeline"},
	{pattern: rest + "/encounters/{id}/responses"},
	{pattern: rest + "/handover", filters: filters{"ward": {"AMU", "ICU"}, "role": {"registrar"}}},
	{pattern: rest + "/downtime-sheets"},
	{pattern: rest + "/downtime-sheet", path: "/api/v1/downtime-sheet?ward=ICU"},
	{pattern: rest + "/bundle-kinds"},
	{pattern: rest + "/encounters/{id}/bundles"},
	{pattern: rest + "/bundles/{id}", path: "/api/v1/bundles/{trouble}"},
	{pattern: rest + "/encounters/{id}/sepsis-bundles"},
	{pattern: rest + "/sepsis-bundles/{id}", path: "/api/v1/sepsis-bundles/{trouble}"},
	{pattern: rest + "/encounters/{id}/discharge-summary", path: "/api/v1/encounters/{stay}/discharge-summary", filters: filters{"version": {"1"}}},
	{pattern: rest + "/encounters/{id}/discharge-summary/html", path: "/api/v1/encounters/{stay}/discharge-summary/html"},
	{pattern: rest + "/encounters/{id}/discharge-summary/fhir", path: "/api/v1/encounters/{stay}/discharge-summary/fhir"},
	{pattern: rest + "/discharge-summaries/unsigned", filters: filters{"ward": wards}},
	{pattern: rest + "/alerts", filters: filters{
		"encounter_id": stays, "ward": wards, "status": {"open", "acknowledged", "resolved", "retracted", "historical"},
	}},
	{pattern: rest + "/pages", filters: filters{
		"encounter_id": stays, "episode_id": {"{trouble}", nothing}, "ward": wards, "status": {"pending", "delivered", "failed", "shadow"},
	}},
	{pattern: rest + "/pages/{id}", path: "/api/v1/pages/{trouble}"},
	{pattern: rest + "/episodes/{id}", path: "/api/v1/episodes/{trouble}"},
	{pattern: rest + "/audit", slack: auditBlock, filters: filters{
		"encounter_id": stays, "patient_id": {"{long_patient}", "{patient}", nothing}, "actor": {"gateway", "old-gateway", "ana", "leaver", "nobody"},
	}},
	{pattern: rest + "/analytics/wards", filters: filters{"ward": {"ICU", "NONE"}, "to": {"{three_days_ago}", "2001-01-01T00:00:00Z"}}},
	{pattern: rest + "/wards", filters: filters{"known": {"true", "false"}}},
	{pattern: rest + "/emergency-access", filters: filters{"reviewed": {"true", "false"}}},
	{pattern: rest + "/emergency-access/patients", path: "/api/v1/emergency-access/patients?q=quill"},
	{pattern: rest + "/emergency-access/patients", path: "/api/v1/emergency-access/patients?q=SYNTHETIC-50"},
	{pattern: rest + "/rota/shifts"},
	{pattern: rest + "/rota/overrides"},
	{pattern: rest + "/rota/gaps"},
	{pattern: rest + "/rota/week", filters: filters{"ward": {"AMU", "NONE"}, "from": {"2001-01-01"}}},
	{pattern: rest + "/rota/coming-gaps"},
	{pattern: rest + "/people"},
	{pattern: rest + "/rota/on-call", filters: filters{"ward": {"AMU", "NONE"}, "at": {"{three_days_ago}", "2001-01-01T00:00:00Z"}}},
	{pattern: rest + "/inbound-messages", filters: filters{"status": {"applied", "held", "refused"}, "sender": {"MONITORS", "LAB", "RETIRED", "NONE"}}},
	{pattern: rest + "/inbound-messages/{id}", path: "/api/v1/inbound-messages/{trouble}"},
	{pattern: rest + "/senders"},
	{pattern: rest + "/unlisted-treatment-codes", filters: filters{"sender": {"LAB"}, "intravenous": {"true"}}},
	{pattern: rest + "/codes", filters: filters{"sender": {"LAB"}, "unmapped": {"true"}, "mapped": {"true"}}},
	{pattern: rest + "/codes/changes", filters: filters{"sender": {"LAB"}}},
	{pattern: rest + "/held-messages", filters: filters{"sender": {"MONITORS", "NONE"}, "cause": {"unmapped", "not_admitted"}, "code": {"L|NONE"}}},
	{pattern: rest + "/held-messages/summary"},
	{pattern: rest + "/dead-letters", filters: filters{
		"group": {"es-indexer", "none"}, "topic": {"observation.recorded", "none"}, "cause_code": {"refused", "timeout"},
		"status": {"open", "retrying", "discarded"}, "encounter_id": {"{stay}", nothing}, "record_id": {nothing},
	}},
	{pattern: rest + "/dead-letters/summary"},
	{pattern: rest + "/dead-letters/{id}", path: "/api/v1/dead-letters/{trouble}"},
	{pattern: rest + "/facilities"},
	{pattern: rest + "/facilities/{id}", path: "/api/v1/facilities/main"},
	{pattern: rest + "/facilities/{id}/acquisition-log", path: "/api/v1/facilities/main/acquisition-log", filters: filters{
		"report_id": {"{stay}", nothing}, "patient_id": {"p7", "none"}, "status": {"Completed", "Failed", "Pending"},
	}},
	{pattern: rest + "/facilities/{id}/acquisition-log", path: "/api/v1/facilities/none/acquisition-log"},
	{pattern: rest + "/facilities/{id}/audit", path: "/api/v1/facilities/main/audit"},
	{pattern: rest + "/facilities/{id}/audit", path: "/api/v1/facilities/closed/audit"},
	{pattern: rest + "/reports", filters: filters{"facility_id": {"main", "closed", "none"}}},
	{pattern: rest + "/reports/{id}", path: "/api/v1/reports/{stay}"},
	{pattern: rest + "/reports/{id}/entries", path: "/api/v1/reports/{stay}/entries"},

	{pattern: "GET /fhir/metadata"},
	{pattern: "GET /fhir/", path: "/fhir/Patient/{patient}"},
	{pattern: "GET /fhir/", path: "/fhir/Patient", filters: filters{
		"_id": {"{patient}"}, "identifier": {"SYNTHETIC-7", "NONE"}, "name": {"synthetic", "Rowan", "quill", "Synthetic+Quillfeather", "z", "nobody"},
	}},
	{pattern: "GET /fhir/", path: "/fhir/Encounter/{long}"},
	{pattern: "GET /fhir/", path: "/fhir/Encounter", filters: filters{
		"patient": {"{patient}", nothing}, "identifier": {"VISIT-7", "NONE"}, "status": {"in-progress", "finished", "in-progress,cancelled", "planned"},
	}},
	{pattern: "GET /fhir/", path: "/fhir/Flag/{trouble}"},
	{pattern: "GET /fhir/", path: "/fhir/Flag?patient={long_patient}", filters: filters{"encounter": stays}},
	{pattern: "GET /fhir/", path: "/fhir/Flag?_lastUpdated=gt2001", filters: filters{
		"_lastUpdated": {"gt{three_days_ago}", "lt{three_days_ago}"}, "status": {"active"}, "code": {"news2"}, "_sort": {"-_lastUpdated"},
	}},
	{pattern: "GET /fhir/", path: "/fhir/Observation?_lastUpdated=gt2001", slack: scoreSlots, filters: filters{
		"_lastUpdated": {"gt{three_days_ago}", "lt{three_days_ago}"}, "code": {"news2", "pews"}, "_sort": {"-_lastUpdated"},
	}},
	{pattern: "GET /fhir/", path: "/fhir/Observation/{reading}"},
	{pattern: "GET /fhir/", path: "/fhir/Observation?_id={reading}"},
	{pattern: "GET /fhir/", path: "/fhir/Observation?identifier=NONE"},
	{pattern: "GET /fhir/", path: "/fhir/Observation?patient={long_patient}", filters: filters{
		"code": {"8867-4", "85354-9", "lactate", "potassium", "news2", "pews"}, "category": {"vital-signs", "laboratory"},
		"date": {"ge{three_days_ago}", "lt{three_days_ago}"}, "_sort": {"-date"},
	}},

	{pattern: "GET /{$}", path: "/", filters: filters{"ward": {"AMU"}}},
	{pattern: "GET /mine"},
	{pattern: "GET /wall", filters: filters{"ward": {"AMU"}}},
	{pattern: "GET /admit"},
	{pattern: "GET /unsigned"},
	{pattern: "GET /emergency", path: "/emergency?ward=NEW&bed=2"},
	{pattern: "GET /emergency/review"},
	{pattern: "GET /rota"},
	{pattern: "GET /analytics"},
	{pattern: "GET /policy"},
	{pattern: "GET /stays/{id}"},
	{pattern: "GET /stays/{id}/observe"},
	{pattern: "GET /stays/{id}/respond"},
	{pattern: "GET /handover", filters: filters{"ward": {"ICU"}}},
	{pattern: "GET /stays/{id}/readings"},
	{pattern: "GET /stays/{id}/result"},
	{pattern: "GET /stays/{id}/summary/{version}", path: "/stays/{stay}/summary/1"},
	{pattern: "GET /reports"},
	{pattern: "GET /reports/{id}", path: "/reports/{stay}"},
	{pattern: "GET /messages/{id}", path: "/messages/{trouble}"},
	{pattern: "GET /operations/cases"},
	{pattern: "GET /operations/cases/{id}", path: "/operations/cases/{trouble}"},
	{pattern: "GET /operations/feeds"},
	{pattern: "GET /operations/mappings"},
	{pattern: "GET /operations/audit", slack: auditBlock, filters: filters{"actor": {"gateway", "nobody"}}},
}

// unmeasured are the GET routes whose time does not depend on the history in Postgres.
var unmeasured = map[string]string{
	rest + "/search":                     "reads the search server",
	"GET /search":                        "reads the search server",
	rest + "/reports/{id}/files/{name}":  "reads a file from the object store",
	"GET /operations":                    "probes every server",
	"GET /live":                          "is a stream",
	"GET /answer/{id}/{signature}":       "reads one page by its key",
	"GET /answer/{id}/{signature}/chart": "reads one page by its key",
	"GET /static/{file}":                 "is built in",
	"GET /fhir/Subscription":             "has no history",
	"GET /fhir/Subscription/{id}":        "has no history",
	"GET /me":                            "has no history",
	rest + "/me":                         "has no history",
	"GET /session":                       "has no history",
	"GET /sign-in":                       "has no history",
}

// address is the route's path, in which an id is the long stay's.
func (r readRoute) address() string {
	if r.path != "" {
		return r.path
	}
	return strings.Replace(strings.TrimPrefix(r.pattern, "GET "), "{id}", "{long}", 1)
}

// requests ask with no filter, with each value of each, and with every pair of values.
func (r readRoute) requests(pageSize string) []string {
	base := r.address()
	switch {
	case strings.HasPrefix(base, "/fhir/") && strings.Contains(base, "?"):
		base += "&_count=" + pageSize
	case strings.HasPrefix(base, "/fhir/"):
		base += "?_count=" + pageSize
	case strings.Contains(base, "?"):
	default:
		base += "?limit=" + pageSize
	}
	requests := []string{base}
	var earlier []string
	for _, name := range slices.Sorted(maps.Keys(r.filters)) {
		var alone []string
		for _, value := range r.filters[name] {
			filter := "&" + name + "=" + value
			alone = append(alone, base+filter)
			for _, request := range earlier {
				requests = append(requests, request+filter)
			}
		}
		requests = append(requests, alone...)
		earlier = append(earlier, alone...)
	}
	return requests
}
