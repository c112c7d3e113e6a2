package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/temporal"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/platform/version"
)

// versionTimeout is both the wait for a server's version, and the pause before it is asked again.
const versionTimeout = 5 * time.Second

// newVersions shows Vigil's own version, and reports each server that is too old. Vigil goes on with such a server as well as it can.
func newVersions(e *env) (part, error) {
	// The alert rules know a Vigil process by this, whatever labels a deployment gives it.
	own := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "vigil_build_info", Help: "1 in every Vigil process.", ConstLabels: prometheus.Labels{"version": e.version},
	})
	own.Set(1)
	e.metrics.MustRegister(own)

	servers := serverVersions{{check: e.pools.get(healthPool).CheckVersion}}
	if e.kafkaAdmin != nil {
		servers = append(servers, &serverVersion{check: func(ctx context.Context) error { return kafka.CheckVersion(ctx, e.kafkaAdmin) }})
	}
	if e.Temporal != "" {
		servers = append(servers, &serverVersion{check: func(ctx context.Context) error { return temporal.CheckVersion(ctx, e.temporal) }})
	}
	if e.AMQP != "" {
		servers = append(servers, &serverVersion{check: e.rabbitMQ.CheckVersion})
	}
	if e.search != nil {
		servers = append(servers, &serverVersion{check: e.search.CheckVersion})
	}
	p := part{checks: health.Checks{{Name: "versions", Probe: servers.probe}}}
	for _, server := range servers {
		p.tasks = append(p.tasks, task{roles: AllRoles, run: server.watch})
	}
	return p, nil
}

// serverVersion is what is known of one server's age.
type serverVersion struct {
	check  func(context.Context) error
	tooOld atomic.Pointer[version.TooOld]
}

// watch asks until the server is known to be new enough. That it cannot be reached is for its own probe to say.
func (s *serverVersion) watch(ctx context.Context) {
	for {
		asking, cancel := context.WithTimeout(ctx, versionTimeout)
		err := s.check(asking)
		cancel()
		if err == nil {
			s.tooOld.Store(nil)
			return
		}
		old, isOld := errors.AsType[version.TooOld](err)
		if isOld && s.tooOld.Load() == nil {
			slog.Error("a server is too old", "error", err)
			s.tooOld.Store(&old)
		}
		if !ticker.Sleep(ctx, versionTimeout) {
			return
		}
	}
}

type serverVersions []*serverVersion

func (servers serverVersions) probe(_ context.Context, finding *health.Finding) error {
	var details []string
	for _, server := range servers {
		if old := server.tooOld.Load(); old != nil {
			details = append(details, fmt.Sprintf("%s is older than %s", old.Server, old.Release))
		}
	}
	if len(details) == 0 {
		return nil
	}
	finding.Detail = strings.Join(details, "; ")
	return errors.New(finding.Detail)
}

// refuseOldPostgres is for a process that does not migrate, and so does not wait for its database.
func (a *App) refuseOldPostgres(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	err := a.env.pools.get(healthPool).CheckVersion(ctx)
	if _, isOld := errors.AsType[version.TooOld](err); isOld {
		return err
	}
	return nil
}
