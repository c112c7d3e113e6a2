// Package web is what every HTTP route shares: credentials and roles, problem
// documents, size limits, lists and idempotency keys.
package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/budget"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/problem"
)

// Prefix starts the path of every Route.
const Prefix = "/api/v1"

// MaxBody is the most that a request may carry.
const MaxBody = 8 << 20

var requestSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
	Name: "vigil_http_request_seconds", Help: "Time to answer a request, by route pattern and status.",
}, []string{"route", "status"})

// Roles are those that may use a route, besides admin.
type Roles []auth.Role

// The usual sets of roles.
var (
	AdminOnly = Roles{}
	Clinical  = Roles{auth.Physician, auth.Nurse}
	Recorders = Roles{auth.Physician, auth.Nurse, auth.Integration}
	Senders   = Roles{auth.Physician, auth.Nurse, auth.Integration, auth.Device}
	Operators = Roles{auth.Operator}
	Staff     = Roles{auth.Physician, auth.Nurse, auth.Operator}
)

// Rule says who may use a route. No route can be added without one.
type Rule struct {
	// Pattern is the method and path, as http.ServeMux takes them.
	Pattern string
	Roles   Roles
	Public  bool
	// Guard is for callers who are limited to some sites or wards.
	Guard Guard
}

// Router serves every route.
type Router struct {
	// DB is for reads and administration. Answers to pages, and the look-up of credentials, should each have a pool of their own.
	DB, Answers, Credentials *postgres.DB
	// Policy says which wards a limit covers.
	Policy *policies.Live
	// Session and ProviderToken, if set, know the callers who have no token of Vigil's own.
	Session       func(*http.Request) (auth.Principal, error)
	ProviderToken func(context.Context, string) (auth.Principal, error)

	// Intake bounds the writes that senders have in hand, and Bytes the large bodies and answers on every route.
	Intake    budget.Places
	Bytes     *budget.Bytes
	Deadlines Deadlines
	// RefuseDemo turns away the tokens of `vigil dev`.
	RefuseDemo bool

	tokens leasedTokens
	// recognised has the identities that are known to have a person.
	recognised sync.Map
	mux        *http.ServeMux
	api        huma.API
	rules      []Rule
}

// NewRouter starts with the API's description at /openapi.json and /docs.
func NewRouter(database *postgres.DB, version string) *Router {
	config := huma.DefaultConfig("Vigil", version)
	config.Info.Description = "Watches hospital patients for deterioration. " +
		"Decision support that no clinician has validated and no regulator has cleared."
	config.CreateHooks = nil
	config.SchemasPath = ""
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"bearer": {Type: "http", Scheme: "bearer"}}
	router := &Router{
		DB: database, Answers: database, Credentials: database,
		Bytes: budget.NewBytes(), Deadlines: usualDeadlines, mux: http.NewServeMux(),
	}
	router.api = humago.New(router.mux, config)
	describeValues(config.Components.Schemas)
	router.Public(Prefix+"/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		WriteError(w, r, problem.NotFound("there is no route %s %.100s; see /openapi.json", r.Method, r.URL.Path))
	}))
	return router
}

// Rules lists every route that was added.
func (r *Router) Rules() []Rule { return r.rules }

func (r *Router) addRule(pattern string, roles Roles) Rule {
	rule := Rule{Pattern: pattern, Roles: roles, Guard: guardOf(pattern, roles)}
	r.rules = append(r.rules, rule)
	return rule
}

// Public adds a route that takes no bearer token. It must show no patient data unless it checks a credential of its own.
func (r *Router) Public(pattern string, handler http.Handler) {
	r.rules = append(r.rules, Rule{Pattern: pattern, Public: true})
	r.mux.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := w.(*exchange).withDeadline(request.Context())
		defer cancel()
		handler.ServeHTTP(w, request.WithContext(ctx))
	})
}

// Handle adds a route that is not JSON of Vigil's own, with its own way of writing errors. A body may hold as much as FHIR's may.
func (r *Router) Handle(pattern string, roles Roles, refuse func(http.ResponseWriter, *http.Request, error), handler http.Handler) {
	r.mux.Handle(pattern, guarded(r.addRule(pattern, roles), refuse, handler))
}

// Stream adds a route whose answer goes on for as long as the caller listens. Its handler must set a deadline for each write.
func (r *Router) Stream(pattern string, roles Roles, handler http.Handler) {
	stream := guarded(r.addRule(pattern, roles), WriteError, handler)
	r.mux.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) {
		w.(*exchange).isStream = true
		stream(w, request)
	})
}

func guarded(rule Rule, refuse func(http.ResponseWriter, *http.Request, error), handler http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel, err := w.(*exchange).enter(request, rule, fhir.Limit)
		if err != nil {
			refuse(w, request.WithContext(ctx), err)
			return
		}
		defer cancel()
		handler.ServeHTTP(w, request.WithContext(ctx))
	}
}

// Operation describes a JSON route.
type Operation struct {
	// Route is the method and the path under Prefix, such as "GET /alerts".
	Route   string
	Summary string
	Roles   Roles
	// Status is that of success; 0 means 200.
	Status int
}

// Reply is a response with a JSON body.
type Reply[B any] struct{ Body B }

// ReplyWith wraps a result, or passes on its error.
func ReplyWith[B any](body B, err error) (*Reply[B], error) {
	if err != nil {
		return nil, err
	}
	return &Reply[B]{Body: body}, nil
}

// Route adds a JSON route. The credential is checked before the body is read.
func Route[In, Out any](r *Router, operation Operation, handle func(context.Context, auth.Principal, *In) (*Out, error)) {
	method, path, _ := strings.Cut(operation.Route, " ")
	rule := r.addRule(method+" "+Prefix+path, operation.Roles)
	huma.Register(r.api, huma.Operation{
		OperationID: huma.GenerateOperationID(method, path, new(Out)), Method: method, Path: Prefix + path, Summary: operation.Summary,
		Description: fmt.Sprintf("Roles: %s.", append(Roles{auth.Admin}, operation.Roles...)), Tags: []string{strings.Split(path, "/")[1]},
		DefaultStatus: operation.Status, MaxBodyBytes: MaxBody + 1, BodyReadTimeout: -1,
		Security: []map[string][]string{{"bearer": {}}},
		Middlewares: huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
			request, w := humago.Unwrap(ctx)
			working, cancel, err := w.(*exchange).enter(request, rule, routeLimit)
			if err != nil {
				WriteError(w, request, err)
				return
			}
			defer cancel()
			next(huma.WithContext(ctx, working))
		}},
	}, func(ctx context.Context, input *In) (*Out, error) {
		if err := checkText(reflect.ValueOf(input)); err != nil {
			return nil, documentFor(ctx, err)
		}
		output, err := handle(ctx, Principal(ctx), input)
		if err != nil {
			return nil, documentFor(ctx, err)
		}
		return output, nil
	})
}

func (r *Router) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	started := time.Now()
	ctx, span := tracing.Start(request.Context(), "request", propagation.HeaderCarrier(request.Header), trace.WithSpanKind(trace.SpanKindServer))
	defer span.End()
	request = request.WithContext(ctx)
	w.Header().Set(tracing.CorrelationHeader, tracing.CorrelationID(request.Context()))
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	e := &exchange{ResponseWriter: w, router: r}
	defer e.leave()
	if request.ContentLength != 0 {
		e.readWithin(r.Deadlines.Body)
	}
	r.mux.ServeHTTP(e, request)
	status := cmp.Or(e.status, http.StatusOK)
	// The pattern, never the URL, whose query may hold a name.
	span.SetName(request.Pattern)
	span.SetAttributes(attribute.Int("http.response.status_code", status))
	requestSeconds.WithLabelValues(request.Pattern, strconv.Itoa(status)).Observe(time.Since(started).Seconds())
}
