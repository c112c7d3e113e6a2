package policies

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"unicode/utf8"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies/policiesdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
)

// Source says how a version came to be applied.
type Source string

// The sources.
const (
	FromDefaults Source = "defaults"
	FromConfig   Source = "config"
	FromAPI      Source = "api"
)

// versions are the latest, and then those that it keeps a measure or a score of.
type versions []models.Policy

// readLatest gives none if no policy has been stored.
func readLatest(ctx context.Context, db postgres.Querier) (versions, error) {
	latest, err := policiesdb.New(db).LatestVersion(ctx)
	if err != nil || latest == 0 {
		return nil, err
	}
	var all versions
	for wanted := []int{latest}; len(wanted) > 0; wanted = wanted[1:] {
		row, err := policiesdb.New(db).GetPolicy(ctx, wanted[0])
		if err != nil {
			return nil, fmt.Errorf("read version %d of the policy: %w", wanted[0], err)
		}
		if len(all) == 0 {
			wanted = append(wanted, row.Keeps...)
		}
		all = append(all, row)
	}
	return all, nil
}

func (v versions) parse() (*policy.Policy, error) {
	latest, err := policy.Parse(v[0].YAML)
	if err != nil {
		return nil, err
	}
	latest.SetVersion(clinical.PolicyVersion(v[0].Version))
	_, err = v[1:].passTo(latest)
	return latest, err
}

// passTo has a later policy keep what only these have, and gives the versions that it took from.
func (v versions) passTo(later *policy.Policy) (kept []int, err error) {
	kept = []int{}
	for _, row := range v {
		earlier, err := policy.Parse(row.YAML)
		if err != nil {
			continue // a policy that cannot be read must not stand in the way of one that can
		}
		if err := later.Catalogue().CheckSuccessorOf(earlier.Catalogue()); err != nil {
			return nil, err
		}
		if later.Keep(earlier) {
			kept = append(kept, row.Version)
		}
	}
	return kept, nil
}

// Change is a new policy.
type Change struct {
	YAML   string
	Source Source
	By     auth.Principal
	// Replaces, unless it is 0, is the version that must still be the latest.
	Replaces int
}

var errOvertaken = errors.New("another version was stored meanwhile")

// Apply stores a policy as the next version, and puts it in force in this process at once. To send the latest again changes nothing.
func (l *Live) Apply(ctx context.Context, database *postgres.DB, change Change) (models.Policy, error) {
	for {
		stored, err := l.store(ctx, database, change)
		if errors.Is(err, errOvertaken) {
			continue
		}
		if err != nil {
			return stored, err
		}
		return stored, l.Refresh(ctx, database)
	}
}

func (l *Live) store(ctx context.Context, database *postgres.DB, change Change) (stored models.Policy, err error) {
	if !utf8.ValidString(change.YAML) || strings.ContainsRune(change.YAML, 0) {
		return stored, problem.Invalid("", "the policy is not UTF-8 text")
	}
	next, err := policy.Parse(change.YAML)
	if err != nil {
		return stored, problem.Invalid("", "%v", err)
	}
	earlier, err := readLatest(ctx, database)
	if err != nil {
		return stored, err
	}
	var latest models.Policy
	if len(earlier) > 0 {
		latest = earlier[0]
	}
	// A file that is new to --config is recorded as such, or the next start would take it for a change.
	isRepeat := latest.Version > 0 && latest.YAML == change.YAML && (change.Source == FromAPI || latest.Source == string(change.Source))
	if isRepeat || change.Source == FromDefaults && latest.Version > 0 {
		return latest, nil
	}
	if change.Replaces != 0 && change.Replaces != latest.Version {
		return stored, problem.Conflict("version", "the policy is now at version %d, which %s applied; read it, and make your change to that", latest.Version, latest.AppliedBy)
	}
	stored = models.Policy{Version: latest.Version + 1, AppliedBy: change.By.Name, Source: string(change.Source), YAML: change.YAML}
	stored.Keeps, err = earlier.passTo(next)
	if err == nil {
		err = policy.CheckUnitsKept(latest.YAML, change.YAML)
	}
	if err != nil {
		return stored, problem.Invalid("", "%v", policy.Locate(change.YAML, err))
	}
	err = wards.CheckSites(ctx, database, l.Current(), next)
	if problem.Is(err, problem.KindInvalid) {
		return stored, problem.Invalid("", "%v", policy.Locate(change.YAML, err))
	}
	if err != nil {
		return stored, err
	}
	err = database.InTx(ctx, func(tx *postgres.Tx) error {
		stored.AppliedAt = tx.Now
		inserted, err := policiesdb.New(tx).InsertPolicy(ctx, policiesdb.InsertPolicyParams(stored))
		if err != nil {
			return fmt.Errorf("store the policy: %w", err)
		}
		if inserted == 0 {
			return errOvertaken
		}
		tx.Audit(ctx, postgres.Entry{By: change.By, Action: "policy.apply", Detail: fmt.Sprintf("version %d, from %s", stored.Version, stored.Source)})
		return nil
	})
	return stored, err
}

// Start puts a policy in force as a process starts. The file of --config, which is nil without one, is
// applied only if it has changed since it last was: a restart must not undo a later policy.
func (l *Live) Start(ctx context.Context, database *postgres.DB, config *string) error {
	if err := l.Refresh(ctx, database); err != nil {
		return err
	}
	change := Change{Source: FromDefaults, By: auth.Vigil}
	isDue := l.seen.Load() == 0
	if config != nil {
		last, err := policiesdb.New(database).LastFromSource(ctx, string(FromConfig))
		if err != nil && !postgres.IsNoRows(err) {
			return fmt.Errorf("read the last policy from --config: %w", err)
		}
		change = Change{YAML: *config, Source: FromConfig, By: auth.Vigil}
		isDue = postgres.IsNoRows(err) || last.YAML != *config
		if !isDue && l.seen.Load() != int64(last.Version) {
			slog.Warn("--config has not changed since a later policy was applied, so that one stays in force", "config_version", last.Version, "version", l.seen.Load())
		}
	}
	if isDue {
		if _, err := l.Apply(ctx, database, change); err != nil {
			return err
		}
	}
	if l.Warning() != "" {
		return fmt.Errorf("version %d of the stored policy cannot be read, and the log says why; give --config a file to replace it", l.seen.Load())
	}
	return nil
}
