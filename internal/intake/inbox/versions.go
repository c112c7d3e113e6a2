package inbox

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/versions"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// version is what ties a row to the other versions of its result.
type version struct {
	// keys find the other versions. The row is kept under the first.
	keys  [][]byte
	place versions.Version
}

func (d *delivery) key(parts ...string) []byte {
	sum := sha256.Sum256([]byte(d.message.Sender + "\x00" + strings.Join(parts, "\x00")))
	return sum[:]
}

func (v version) withdraws() bool { return v.place.Stage == versions.Withdrawn }

// canBeRestamped reports whether another version of the row may bear another time.
func (v version) canBeRestamped() bool {
	return v.place.Tie == versions.ByLabOrder || v.place.Tie == versions.ByIdentifier
}

func versionOfHeld(held models.HeldResult) versions.Version {
	return versions.Version{Stage: versions.Stage(held.Stage), Issued: held.IssuedAt}
}

func (r *row) sharesTime(held models.HeldResult) bool {
	return r.Time == held.StatedTime || held.EffectiveAt != nil && r.At.Equal(*held.EffectiveAt)
}

func (r *row) sharesValue(held models.HeldResult) bool {
	return r.code() == held.Code && r.Label == held.Label && r.Value == held.Value && r.Unit == held.Unit
}

func (r *row) sharesStay(held models.HeldResult) bool {
	if r.stay == nil || held.EncounterID == nil {
		return r.stay == nil && held.EncounterID == nil
	}
	return r.stay.ID == *held.EncounterID
}

// repeats reports whether the row only says again what is held, or what has since been replaced.
func (r *row) repeats(held models.HeldResult) bool {
	if r.cause == "" || !r.sharesTime(held) || !r.sharesValue(held) {
		return false
	}
	isCopy := int(r.place.Stage) == held.Stage && r.cause == cause(held.Cause) && r.pages == held.Critical && r.sharesStay(held)
	return r.place.Precedes(versionOfHeld(held)) || isCopy && !held.Superseded
}

// earlierVersions picks the held rows that this one replaces. When in doubt, both stand.
func (r *row) earlierVersions(candidates []models.HeldResult) (earlier []models.HeldResult) {
	standing := slices.DeleteFunc(slices.Clone(candidates), func(held models.HeldResult) bool { return held.Superseded })
	hasSameTime := slices.ContainsFunc(standing, r.sharesTime)
	hasSeveralTimes := slices.ContainsFunc(standing, func(held models.HeldResult) bool { return held.StatedTime != standing[0].StatedTime })
	// A row of another time is a candidate only if nothing else could be meant.
	isUnambiguous := !hasSameTime && !hasSeveralTimes
	for _, held := range standing {
		other := versionOfHeld(held)
		like := versions.Likeness{SameTime: r.sharesTime(held), SameValue: r.sharesValue(held), SameSample: isUnambiguous}
		isCandidate := like.SameTime || isUnambiguous
		if isCandidate && r.place.Replaces(other, like) && !r.place.Precedes(other) {
			earlier = append(earlier, held)
		}
	}
	return earlier
}

// replaceVersions supersedes the held rows that these withdraw or correct, and those of these that are only repeats.
func (d *delivery) replaceVersions(ctx context.Context, rows []*row, ward *wardNews) error {
	byKey, err := d.heldVersions(ctx, rows)
	if err != nil {
		return err
	}
	// A row that the message repeats stands, though the row beside it is new.
	repeated := map[uuid.UUID]bool{}
	// Many rows can each replace many, so a held row is listed once, and the last to replace it counts.
	var replaced, candidates []models.HeldResult
	replacedBy := map[uuid.UUID]*row{}
	for _, r := range rows {
		candidates = candidates[:0]
		for _, key := range r.keys {
			candidates = append(candidates, byKey[string(key)]...)
		}
		if i := slices.IndexFunc(candidates, r.repeats); i >= 0 {
			r.superseded = true
			repeated[candidates[i].ID] = true
			d.note("%s repeats a result that came before", r.Label)
			continue
		}
		for _, held := range r.earlierVersions(candidates) {
			r.replaces = true
			r.replacesPaged = r.replacesPaged || r.wasPagedAs(held)
			if replacedBy[held.ID] == nil {
				replaced = append(replaced, held)
			}
			replacedBy[held.ID] = r
		}
	}
	for _, held := range replaced {
		if repeated[held.ID] {
			continue
		}
		ward.ended(held)
		if err := d.supersede(ctx, held, replacedBy[held.ID].version); err != nil {
			return fmt.Errorf("supersede held result %s: %w", held.ID, err)
		}
	}
	return nil
}

// keysToCheck leaves out a monitor's stream, which is most of the traffic and revises nothing.
func keysToCheck(rows []*row) (keys [][]byte) {
	for _, r := range rows {
		if !r.streamed || r.cause != "" || r.canBeRestamped() || r.place.Stage >= versions.Corrected {
			keys = r.addKeysTo(keys)
		}
	}
	return keys
}

// addKeysTo adds nothing if the list ends with these keys, as it does for all but the first row of an Observation.
func (v version) addKeysTo(keys [][]byte) [][]byte {
	last := keys[max(len(keys)-len(v.keys), 0):]
	if slices.EqualFunc(last, v.keys, bytes.Equal) {
		return keys
	}
	return append(keys, v.keys...)
}

func (b *batch) readUnheld(ctx context.Context, keys [][]byte) postgres.Read {
	if len(keys) == 0 {
		return nil
	}
	return func(db postgres.Querier) error {
		held, err := intakedb.New(db).HeldKeys(ctx, keys)
		if err != nil {
			return fmt.Errorf("look for held results: %w", err)
		}
		for _, key := range keys {
			b.unheld[string(key)] = true
		}
		for _, key := range held {
			delete(b.unheld, string(key))
		}
		return nil
	}
}

func (b *batch) isUnheld(key []byte) bool { return b.unheld[string(key)] }

func (d *delivery) heldVersions(ctx context.Context, rows []*row) (map[string][]models.HeldResult, error) {
	query := intakedb.HeldVersionsParams{MessageID: d.message.ID, Keys: slices.DeleteFunc(keysToCheck(rows), d.isUnheld)}
	if len(query.Keys) == 0 {
		return nil, nil
	}
	all, err := intakedb.New(d.tx).HeldVersions(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("look for held versions of a result: %w", err)
	}
	byKey := map[string][]models.HeldResult{}
	for _, held := range all {
		byKey[string(held.ResultKey)] = append(byKey[string(held.ResultKey)], held)
	}
	return byKey, nil
}

func (d *delivery) supersede(ctx context.Context, held models.HeldResult, by version) error {
	d.overtaken = append(d.overtaken, held)
	return intakedb.New(d.tx.Later).SupersedeHeldResult(ctx, intakedb.SupersedeHeldResultParams{
		ID: held.ID, Stage: int(by.place.Stage), IssuedAt: by.place.Issued,
	})
}
