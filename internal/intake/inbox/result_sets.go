package inbox

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/versions"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// shortKey is enough of a hash to tell apart the results of one stay and time. CopyResultVersions shortens a series likewise.
func shortKey(hash []byte) int64 {
	return int64(binary.BigEndian.Uint64(hash)) //nolint:gosec // Any 64 bits will do.
}

// firstVersion is a reading of a new result. It is stored in one row with the others that came for its time.
type firstVersion struct {
	stay    uuid.UUID
	format  Format
	version versions.Version
	key     int64
	reading uuid.UUID
}

// addFirstVersions gathers readings into as few rows as will hold them.
func (u *unwritten) addFirstVersions(firsts []firstVersion) {
	type heading struct {
		stay          uuid.UUID
		at, collected int64
		stage         versions.Stage
	}
	start := len(u.sets)
	places := map[heading]int{}
	for _, first := range firsts {
		v := first.version
		head := heading{stay: first.stay, at: v.At.UnixMicro(), collected: v.Collected.UnixMicro(), stage: v.Stage}
		place, seen := places[head]
		if !seen {
			place = len(u.sets)
			places[head] = place
			u.sets = append(u.sets, newResultSet(first))
		}
		set := &u.sets[place]
		set.Keys = append(set.Keys, first.key)
		set.Readings = append(set.Readings, first.reading)
		set.IssuedAt = append(set.IssuedAt, v.Issued)
	}
	for i := start; i < len(u.sets); i++ {
		if !slices.ContainsFunc(u.sets[i].IssuedAt, func(issued time.Time) bool { return !issued.IsZero() }) {
			u.sets[i].IssuedAt = nil
		}
	}
}

func newResultSet(first firstVersion) intakedb.InsertResultSetsParams {
	set := intakedb.InsertResultSetsParams{
		EncounterID: first.stay, At: first.version.At, Stage: storedStage(first.version.Stage), Format: string(first.format),
	}
	if !first.version.Collected.IsZero() {
		set.CollectedAt = &first.version.Collected
	}
	return set
}

func storedStage(stage versions.Stage) int16 { return int16(stage) } //nolint:gosec // There are five.

// versionInSet is that of the reading at an index.
func versionInSet(set *models.ResultSet, index int) versions.Version {
	version := versions.Version{Stage: versions.Stage(set.Stage), At: set.At}
	if set.CollectedAt != nil {
		version.Collected = *set.CollectedAt
	}
	if set.IssuedAt != nil {
		version.Issued = set.IssuedAt[index]
	}
	return version
}

// observationSetsAt gives the first versions that came by FHIR for a stay and a time.
func (b *batch) observationSetsAt(ctx context.Context, stay uuid.UUID, at time.Time) ([]models.ResultSet, error) {
	if len(b.unwritten.sets) > 0 {
		if err := b.write(ctx); err != nil {
			return nil, err
		}
	}
	sets, err := intakedb.New(b.tx).ResultSetsAt(ctx, intakedb.ResultSetsAtParams{Stays: []uuid.UUID{stay}, Times: []time.Time{at}})
	if err != nil {
		return nil, fmt.Errorf("read the results of encounter %s: %w", stay, err)
	}
	return slices.DeleteFunc(sets, func(set models.ResultSet) bool { return Format(set.Format) != FHIR }), nil
}
