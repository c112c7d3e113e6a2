// Package fhirapi serves FHIR R4, in JSON, at /fhir. What it is sent goes through intake like anything else.
package fhirapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

const prefix = "/fhir"

// Server is the FHIR interface.
type Server struct {
	Inbox inbox.Inbox
	// Reads keeps searches off the connections of intake.
	Reads *postgres.DB
	// PublicURL starts the addresses in answers. Without it they use the request's host.
	PublicURL string
	Version   string
	// Key seals the headers of Subscriptions.
	Key string
}

// Register adds the routes.
func (s Server) Register(router *web.Router) {
	router.Public("GET "+prefix+"/metadata", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := checkFormat(r); err != nil {
			refuse(w, r, err)
			return
		}
		write(w, http.StatusOK, s.capabilities(s.base(r)))
	}))
	s.registerSubscriptions(router)
	handler := s.respond(s.answer)
	router.Handle("GET "+prefix+"/", web.Recorders, refuse, handler)
	for _, pattern := range []string{"POST " + prefix, "POST " + prefix + "/", "PUT " + prefix + "/", "DELETE " + prefix + "/"} {
		router.Handle(pattern, web.Senders, refuse, handler)
	}
}

func (s Server) base(r *http.Request) string {
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	return strings.TrimRight(cmp.Or(s.PublicURL, scheme+r.Host), "/") + prefix
}

// call is one caller's transaction.
type call struct {
	Server
	tx    *postgres.Tx
	by    auth.Principal
	reach *access.Reach
	base  string
	// parcel gathers the Observations that are to be filed.
	parcel *inbox.Parcel
}

func (s Server) respond(work func(http.ResponseWriter, *http.Request) (answer, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer, err := work(w, r)
		if err != nil {
			refuse(w, r, err)
			return
		}
		if answer.location != "" {
			w.Header().Set("Location", s.base(r)+"/"+answer.location)
		}
		maps.Copy(w.Header(), answer.header)
		if answer.etag != "" {
			w.Header().Set("ETag", answer.etag)
		}
		if answer.resource == nil || strings.Contains(r.Header.Get("Prefer"), "return=OperationOutcome") {
			answer.resource = answer.outcome()
		}
		write(w, answer.status, answer.resource)
	}
}

func (s Server) answer(w http.ResponseWriter, r *http.Request) (answer, error) {
	if err := checkFormat(r); err != nil {
		return answer{}, err
	}
	body, err := readBody(r)
	if err != nil {
		return answer{}, err
	}
	if err := fhir.CheckResults(body); err != nil {
		return answer{}, err
	}
	c := call{Server: s, by: web.Principal(r.Context()), reach: access.ReachOf(r.Context()), base: s.base(r)}
	target := strings.Trim(strings.TrimPrefix(r.URL.EscapedPath(), prefix), "/")
	if target == "" && r.Method == http.MethodPost {
		return c.processBundle(r.Context(), w, body)
	}
	request := fhir.Request{
		Method: r.Method, URL: target + "?" + r.URL.RawQuery, IfMatch: r.Header.Get("If-Match"),
		IfNoneExist: r.Header.Get("If-None-Exist"),
	}
	if kind, isSearch := strings.CutSuffix(target, "/_search"); isSearch && r.Method == http.MethodPost {
		request = fhir.Request{Method: http.MethodGet, URL: kind + "?" + r.URL.RawQuery + "&" + string(body)}
	}
	sent := newDocument(typeOf(request), body)
	return web.Transact(r.Context(), s.poolFor(request), func(tx *postgres.Tx) (answer, error) {
		c.tx = tx
		return c.performAlone(r.Context(), request, sent)
	})
}

// readBody takes the stated length on trust only as far as is cheap.
func readBody(r *http.Request) ([]byte, error) {
	const trusted = 64 << 10
	var body bytes.Buffer
	body.Grow(int(min(max(r.ContentLength, 0), trusted)) + bytes.MinRead)
	_, err := body.ReadFrom(r.Body)
	return body.Bytes(), err
}

func (s Server) poolFor(request fhir.Request) *postgres.DB {
	if request.Method == http.MethodGet {
		return s.Reads
	}
	return s.Inbox.DB
}

func checkFormat(r *http.Request) error {
	sent, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	hasBody := r.Method == http.MethodPost || r.Method == http.MethodPut
	if hasBody && sent != "" && !strings.Contains(sent, "json") && !strings.HasSuffix(r.URL.Path, "/_search") {
		return refusal{http.StatusUnsupportedMediaType, fmt.Sprintf("Vigil reads FHIR as JSON only, not %.60q: send %s", sent, fhir.MediaType)}
	}
	wanted := cmp.Or(r.URL.Query().Get("_format"), r.Header.Get("Accept"), "json")
	if !strings.Contains(wanted, "json") && !strings.Contains(wanted, "*/*") {
		return refusal{http.StatusNotAcceptable, "Vigil writes FHIR as JSON only"}
	}
	return nil
}

// refusal is an error with a status that only FHIR uses.
type refusal struct {
	status int
	cause  string
}

func (r refusal) Error() string { return r.cause }

func badRequest(format string, args ...any) error {
	return refusal{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

var issueCodes = map[int]string{
	http.StatusBadRequest: "invalid", http.StatusUnauthorized: "login", http.StatusForbidden: "forbidden", http.StatusNotFound: "not-found",
	http.StatusMethodNotAllowed: "not-supported", http.StatusNotAcceptable: "not-supported", http.StatusUnsupportedMediaType: "not-supported",
	http.StatusConflict: "conflict", http.StatusPreconditionFailed: "conflict", http.StatusRequestEntityTooLarge: "too-costly",
	http.StatusUnprocessableEntity: "value", http.StatusTooManyRequests: "throttled", http.StatusServiceUnavailable: "transient",
	http.StatusRequestTimeout: "timeout",
}

func explain(ctx context.Context, err error) (web.Refusal, fhir.OperationOutcome) {
	own, isOwn := errors.AsType[refusal](err)
	explained := web.Refusal{Status: own.status, Cause: own.cause}
	if !isOwn {
		explained = web.Explain(ctx, err)
	}
	issue := fhir.Issue{
		Severity: "error", Code: cmp.Or(issueCodes[explained.Status], "exception"),
		Diagnostics: strings.TrimPrefix(explained.Field+": "+explained.Cause, ": "),
	}
	return explained, fhir.OperationOutcome{Base: fhir.Base{ResourceType: fhir.TypeOperationOutcome}, Issue: []fhir.Issue{issue}}
}

func refuse(w http.ResponseWriter, r *http.Request, err error) {
	explained, outcome := explain(r.Context(), err)
	maps.Copy(w.Header(), explained.Header)
	write(w, explained.Status, outcome)
}

func write(w http.ResponseWriter, status int, resource fhir.Resource) {
	w.Header().Set("Content-Type", fhir.MediaType+"; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(resource) // the caller has gone
}

// parseQuery leaves a semicolon or a broken escape to be refused, where net/url would drop the parameter.
func parseQuery(text string) (url.Values, error) {
	const longest = 64 << 10
	if len(text) > longest {
		return nil, problem.TooLarge("", "the query is longer than the limit of %d KiB", longest>>10)
	}
	query, err := url.ParseQuery(text)
	if err != nil {
		return nil, badRequest("the query cannot be read: %.200s", err)
	}
	for name, values := range query {
		if all := name + strings.Join(values, ""); strings.ContainsRune(all, 0) || strings.ToValidUTF8(all, "") != all {
			return nil, badRequest("the query has a NUL byte, or is not UTF-8")
		}
	}
	return query, nil
}
