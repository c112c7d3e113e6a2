// Package health answers whether the process is alive and whether each dependency is there,
// and measures the work that is waiting: in the outbox, behind each consumer group, and in cases.
package health

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"time"
)

// ProbeTimeout is how long /readyz waits.
const ProbeTimeout = 2 * time.Second

// State is how a dependency, or the whole, stands.
type State string

// The states. Degraded means that something is down which this process can wait for.
const (
	Up       State = "up"
	Degraded State = "degraded"
	Down     State = "down"
)

// Finding is what a probe saw.
type Finding struct {
	Status State `json:"status"`
	// Brokers is how many brokers Kafka has.
	Brokers int `json:"brokers,omitempty"`
	// Detail is shown without a credential, so it holds no address and no error text.
	Detail string `json:"detail,omitempty"`
}

// Check probes one dependency.
type Check struct {
	Name string
	// Essential checks make the process unready. Intake needs Postgres alone, and must not be taken out of service for the rest.
	Essential bool
	Probe     func(context.Context, *Finding) error
	// Warning stands in place of a Probe. It returns what the operator should put right, if anything, and changes no status.
	Warning func() string
}

// Ping makes a probe of a function that only succeeds or fails.
func Ping(ping func(context.Context) error) func(context.Context, *Finding) error {
	return func(ctx context.Context, _ *Finding) error { return ping(ctx) }
}

// Readiness is the body of /readyz.
type Readiness struct {
	Status       State              `json:"status"`
	Dependencies map[string]Finding `json:"dependencies"`
	Warnings     []string           `json:"warnings,omitempty"`
}

// Checks are all of a process's dependencies.
type Checks []Check

// Warnings are those that now apply.
func (c Checks) Warnings() (warnings []string) {
	for _, check := range c {
		if check.Warning == nil {
			continue
		}
		if text := check.Warning(); text != "" {
			warnings = append(warnings, text)
		}
	}
	return warnings
}

// Run probes them all at once. One that has not answered by ProbeTimeout is down, and is not waited for.
func (c Checks) Run(ctx context.Context) Readiness {
	ctx, cancel := context.WithTimeout(ctx, ProbeTimeout)
	defer cancel()
	probed := slices.DeleteFunc(slices.Clone(c), func(check Check) bool { return check.Probe == nil })
	answers := make([]chan Finding, len(probed))
	for i, check := range probed {
		answers[i] = make(chan Finding, 1)
		go func() { answers[i] <- check.run(ctx) }()
	}
	readiness := Readiness{Status: Up, Dependencies: map[string]Finding{}, Warnings: c.Warnings()}
	for i, check := range probed {
		finding := await(ctx, answers[i])
		readiness.Dependencies[check.Name] = finding
		if finding.Status == Down && check.Essential {
			readiness.Status = Down
		} else if finding.Status == Down && readiness.Status == Up {
			readiness.Status = Degraded
		}
	}
	return readiness
}

func (c Check) run(ctx context.Context) Finding {
	finding := Finding{Status: Up}
	if err := c.Probe(ctx, &finding); err != nil {
		slog.Debug("a dependency is down", "dependency", c.Name, "error", err)
		finding.Status = Down
	}
	return finding
}

func await(ctx context.Context, answer <-chan Finding) Finding {
	select {
	case finding := <-answer:
		return finding
	case <-ctx.Done():
	}
	// It may have answered long ago, while another was being waited for.
	if len(answer) > 0 {
		return <-answer
	}
	return Finding{Status: Down}
}

// ServeHTTP is /readyz.
func (c Checks) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	readiness := c.Run(r.Context())
	w.Header().Set("Content-Type", "application/json")
	if readiness.Status == Down {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(readiness) // the caller has gone
}

// Alive is /healthz.
func Alive(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(Finding{Status: Up}) // the caller has gone
}
