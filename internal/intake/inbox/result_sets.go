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
	"github.com/vigil-health/vigil/internal/platform/postgres"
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

var insertResultSets = postgres.NewWrite(func(ctx context.Context, db postgres.Querier, sets []intakedb.InsertResultSetsParams) error {
	_, err := intakedb.New(db).InsertResultSets(ctx, sets)
	return err
})

// saveFirstVersions gathers readings into as few rows as will hold them.
func (b *batch) saveFirstVersions(firsts []firstVersion) {
	type heading struct {
		stay          uuid.UUID
		at, collected int64
		stage         versions.Stage
	}
	var sets []intakedb.InsertResultSetsParams
	places := map[heading]int{}
	for _, first := range firsts {
		v := first.version
		head := heading{stay: first.stay, at: v.At.UnixMicro(), collected: v.Collected.UnixMicro(), stage: v.Stage}
		place, seen := places[head]
		if !seen {
			place = len(sets)
			places[head] = place
			sets = append(sets, newResultSet(first))
		}
		set := &sets[place]
		set.Keys = append(set.Keys, first.key)
		set.Readings = append(set.Readings, first.reading)
		set.IssuedAt = append(set.IssuedAt, v.Issued)
	}
	for _, set := range sets {
		if !slices.ContainsFunc(set.IssuedAt, func(issued time.Time) bool { return !issued.IsZero() }) {
			set.IssuedAt = nil
		}
		insertResultSets.Add(b.tx, set)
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
	sets, err := intakedb.New(b.tx).ResultSetsAt(ctx, intakedb.ResultSetsAtParams{Stays: []uuid.UUID{stay}, Times: []time.Time{at}})
	if err != nil {
		return nil, fmt.Errorf("read the results of encounter %s: %w", stay, err)
	}
	return slices.DeleteFunc(sets, func(set models.ResultSet) bool { return Format(set.Format) != FHIR }), nil
}
