package web

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Guard is what a route does for a caller who is limited to some sites or wards.
type Guard string

const (
	// Refused is the guard of any route that has been given no other.
	Refused Guard = ""
	// Unguarded routes show no patient, or must never be stopped.
	Unguarded Guard = "unguarded"
	// Filtered routes keep to access.ReachOf their context.
	Filtered Guard = "filtered"
)

// byPathID lets a caller in if the thing that the path's id names is within their reach.
func byPathID(kind access.Kind) Guard { return Guard(kind) }

// guards are by pattern, in which "~" stands for Prefix.
var guards = map[Guard][]string{
	Unguarded: {
		// A reading, a call for help and the answer to a page.
		"POST ~/encounters/{id}/observations", "POST ~/encounters/{id}/held-results", "POST ~/encounters/{id}/concerns",
		"POST ~/pages/{id}/acknowledge", "POST ~/pages/{id}/decline", "POST ~/pages/{id}/responses",

		"GET ~/emergency-access/patients", "POST ~/encounters/{id}/emergency-access",

		"GET /me", "GET ~/me", "PUT ~/me", "POST ~/me/devices", "DELETE ~/me/devices/{id}", "POST ~/me/test-page",

		"GET ~/measures", "GET ~/bundle-kinds", "GET ~/wards", "GET ~/policy", "GET ~/policy/versions", "GET ~/policy/versions/{version}",
		"GET ~/rota/shifts", "GET ~/rota/overrides", "GET ~/rota/gaps", "GET ~/rota/on-call", "GET ~/rota/week", "GET ~/rota/coming-gaps", "GET ~/people",
		"GET /session", "POST /sign-out", "POST /wall", "GET /rota", "GET /policy",
	},
	Filtered: {
		"GET ~/patients", "POST ~/patients", "GET ~/encounters", "POST ~/encounters", "GET ~/alerts", "GET ~/pages",
		"GET ~/discharge-summaries/unsigned", "GET ~/search", "GET ~/analytics/wards", "GET ~/audit", "POST ~/rota/shifts", "POST ~/rota/overrides",
		"POST ~/rota/import",
		"GET /fhir/", "POST /fhir", "POST /fhir/", "PUT /fhir/", "DELETE /fhir/",
		"GET /{$}", "GET /mine", "GET /wall", "GET /live", "GET /admit", "GET /search", "GET /unsigned", "GET /analytics", "GET /emergency",
		"GET ~/handover", "GET /handover", "GET ~/downtime-sheet", "GET ~/downtime-sheets",
		"GET /operations/audit", "GET /answer/{id}/{signature}/chart",
	},
}

// guardsByID are for every other route whose path starts with one of these.
var guardsByID = map[string]access.Kind{
	"~/encounters/{id}": access.Stay, "/stays/{id}": access.Stay, "~/patients/{id}": access.Patient, "~/observations/{id}": access.Reading,
	"~/bundles/{id}": access.Bundle, "~/sepsis-bundles/{id}": access.Bundle,
	"~/alerts/{id}": access.Alert, "~/episodes/{id}": access.Episode, "~/pages/{id}": access.Page,
	"~/rota/shifts/{id}": access.RotaEntry, "~/rota/overrides/{id}": access.RotaEntry,
}

func guardOf(pattern string, roles Roles) Guard {
	// What only an admin may do is done for the whole hospital, even to one patient.
	if len(roles) == 0 {
		return Refused
	}
	pattern = strings.Replace(pattern, Prefix, "~", 1)
	for guard, patterns := range guards {
		if slices.Contains(patterns, pattern) {
			return guard
		}
	}
	_, path, _ := strings.Cut(pattern, " ")
	for start, kind := range guardsByID {
		if strings.HasPrefix(path, start) {
			return byPathID(kind)
		}
	}
	return Refused
}

// limit applies a route's guard, and gives the caller's reach to its handler.
func (r *Router) limit(ctx context.Context, request *http.Request, guard Guard, by auth.Principal) (context.Context, error) {
	switch {
	case by.Limit == nil, guard == Unguarded:
		return ctx, nil
	case guard == Refused:
		return nil, access.ErrWholeHospital
	}
	briefly, cancel := context.WithTimeout(ctx, r.Deadlines.Work)
	defer cancel()
	db := r.guardPool(request)
	r.recognise(briefly, db, by)
	reach, err := access.ReadReach(briefly, db, r.Policy.Current(), by)
	if err != nil {
		return nil, err
	}
	if guard != Filtered {
		id, _ := uuid.Parse(request.PathValue("id")) // what is no id names nothing within reach
		if err := reach.Check(briefly, db, access.Kind(guard), id); err != nil {
			return nil, err
		}
	}
	return access.WithReach(ctx, reach), nil
}

// recognise joins a bearer to their person on the rota, as signing in to the board does. Without that they still have their own wards.
func (r *Router) recognise(ctx context.Context, db *postgres.DB, by auth.Principal) {
	if _, isDone := r.recognised.Load(by.Identity); isDone || !by.IsPerson() {
		return
	}
	if _, err := people.Recognise(ctx, db, by); err != nil {
		slog.Warn("could not match a sign-in to the rota", "error", err)
		return
	}
	r.recognised.Store(by.Identity, true)
}

// guardPool keeps slow reads from holding up the answer to an alert.
func (r *Router) guardPool(request *http.Request) *postgres.DB {
	if request.Method == http.MethodGet || request.Method == http.MethodHead {
		return r.DB
	}
	return r.Answers
}
