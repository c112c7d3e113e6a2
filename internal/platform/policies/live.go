// Package policies keeps the hospital's policy in Postgres, and has every process go by the latest version.
package policies

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/policies/policiesdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/policy"
)

const (
	// checkEvery is how far behind a process can be. Scorers do not wait for it: they check in each transaction.
	checkEvery   = 250 * time.Millisecond
	checkTimeout = 5 * time.Second
)

var versionInForce = promauto.NewGauge(prometheus.GaugeOpts{Name: "vigil_policy_version", Help: "The version of the hospital's policy that this process goes by."})

// Live is the policy that a process goes by.
type Live struct {
	current atomic.Pointer[policy.Policy]
	// seen is the latest version that the process has met. It is ahead of current only if that version could not be read.
	seen atomic.Int64
	// turn lets one refresh run at a time, so that an older version cannot overtake a newer one.
	turn chan struct{}
}

// NewLive goes by a policy until a refresh finds one that is stored.
func NewLive(initial *policy.Policy) *Live {
	live := &Live{turn: make(chan struct{}, 1)}
	live.current.Store(initial)
	return live
}

// Current may give another policy each time, so work that must go by one keeps the result.
func (l *Live) Current() *policy.Policy { return l.current.Load() }

// For is what now holds on a ward.
func (l *Live) For(ward string) *policy.Local { return l.Current().For(ward) }

// HasSeen reports whether a stored version is one that the process knows of.
func (l *Live) HasSeen(version int) bool { return int64(version) <= l.seen.Load() }

// Warning says if the process is not going by the latest version.
func (l *Live) Warning() string {
	seen, current := clinical.PolicyVersion(l.seen.Load()), l.Current().Version()
	if seen <= current {
		return ""
	}
	return fmt.Sprintf("This process cannot read version %d of the policy, and still goes by version %d. Its log says why.", seen, current)
}

// Follow refreshes until ctx ends.
func (l *Live) Follow(ctx context.Context, database *postgres.DB) {
	ticker.Every(ctx, "follow the policy", checkEvery, func(ctx context.Context) error { return l.Refresh(ctx, database) })
}

// Refresh puts the latest stored version in force. If that cannot be read, patients stay watched under the one before.
func (l *Live) Refresh(ctx context.Context, db postgres.Querier) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	latest, err := policiesdb.New(db).LatestVersion(ctx)
	if err != nil {
		return fmt.Errorf("read the policy's version: %w", err)
	}
	// A failover can lose a version, so one that is lower counts too.
	if int64(latest) == l.seen.Load() {
		return nil
	}
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return fmt.Errorf("wait for the policy to be loaded: %w", ctx.Err())
	}
	versions, err := readLatest(ctx, db)
	if err != nil || len(versions) == 0 || int64(versions[0].Version) == l.seen.Load() {
		return err
	}
	// Only once it is in force may a scorer take the version for seen.
	defer l.seen.Store(int64(versions[0].Version))
	loaded, err := versions.parse()
	if err != nil {
		slog.Error("the stored policy cannot be read", "version", versions[0].Version, "error", err)
		return nil
	}
	// The catalogue goes first: it has all that the policy before it had.
	loaded.Catalogue().Use()
	l.current.Store(loaded)
	versionInForce.Set(float64(loaded.Version()))
	slog.Info("a policy is in force", "version", loaded.Version())
	return nil
}
