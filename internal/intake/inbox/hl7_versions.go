package inbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/format/versions"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// seriesKey is the same for the results of one order, code and stay. The series is a hash.
type seriesKey struct {
	stay   uuid.UUID
	series string
}

// resultKey is the same for the versions of an HL7 result that bear one time, in microseconds.
type resultKey struct {
	seriesKey
	at int64
}

// placedResult is an HL7 result that has a stay.
type placedResult struct {
	*hl7.Result
	key resultKey
}

// needsOwnRow is true of a laboratory's result under an order, which a later version may have to find without knowing its time.
func (r placedResult) needsOwnRow() bool {
	return r.Ordered && clinical.Measure(r.Measure).Definition().Lab
}

// mayReplaceAnotherTime is false for most results, which spares them a look-up.
func (r placedResult) mayReplaceAnotherTime() bool {
	return r.Version.Tie == versions.ByLabOrder || r.Version.Tie == versions.ByBedsideOrder && r.Version.Stage >= versions.Corrected
}

func (r placedResult) row(reading *uuid.UUID) models.ResultVersion {
	return versionRow(r.key.seriesKey, r.Version, reading)
}

func versionRow(key seriesKey, version versions.Version, reading *uuid.UUID) models.ResultVersion {
	return models.ResultVersion{
		EncounterID: key.stay, Series: []byte(key.series), At: version.At, CollectedAt: version.Collected, IssuedAt: version.Issued,
		Stage: int(version.Stage), ObservationID: reading,
	}
}

func keyOfVersion(row *models.ResultVersion) resultKey {
	return resultKey{seriesKey{stay: row.EncounterID, series: string(row.Series)}, row.At.UnixMicro()}
}

func versionOfStored(stored models.ResultVersion) versions.Version {
	return versions.Version{Stage: versions.Stage(stored.Stage), At: stored.At, Collected: stored.CollectedAt, Issued: stored.IssuedAt}
}

// loadVersions looks up the stored versions that some results could replace.
func (b *batch) loadVersions(ctx context.Context, results []placedResult) error {
	var keys []resultKey
	var series []seriesKey
	for _, result := range results {
		keys = append(keys, result.key)
		if result.mayReplaceAnotherTime() {
			series = append(series, result.key.seriesKey)
		}
	}
	keys = unknown(b.versions, keys)
	if len(keys) == 0 {
		return b.load(ctx, b.readVersioned(ctx, series))
	}
	return b.load(ctx, b.readVersionRows(ctx, keys), b.readVersionSets(ctx, keys), b.readVersioned(ctx, series))
}

func (b *batch) readVersionRows(ctx context.Context, keys []resultKey) postgres.Read {
	var query intakedb.ResultVersionsAtParams
	for _, key := range keys {
		query.Stays = append(query.Stays, key.stay)
		query.Series = append(query.Series, []byte(key.series))
		query.Times = append(query.Times, time.UnixMicro(key.at))
	}
	return func(db postgres.Querier) error {
		rows, err := intakedb.New(db).ResultVersionsAt(ctx, query)
		if err != nil {
			return fmt.Errorf("look for earlier versions of results: %w", err)
		}
		learn(b.versions, keys)
		for i := range rows {
			b.versions[keyOfVersion(&rows[i])] = &rows[i]
		}
		return nil
	}
}

// readVersionSets fills in the results for which readVersionRows found nothing.
func (b *batch) readVersionSets(ctx context.Context, keys []resultKey) postgres.Read {
	type moment struct {
		stay uuid.UUID
		at   int64
	}
	var query intakedb.ResultSetsAtParams
	wanted := map[moment][]resultKey{}
	for _, key := range keys {
		when := moment{stay: key.stay, at: key.at}
		if wanted[when] == nil {
			query.Stays = append(query.Stays, key.stay)
			query.Times = append(query.Times, time.UnixMicro(key.at))
		}
		wanted[when] = append(wanted[when], key)
	}
	return func(db postgres.Querier) error {
		sets, err := intakedb.New(db).ResultSetsAt(ctx, query)
		if err != nil {
			return fmt.Errorf("look for first versions of results: %w", err)
		}
		for _, set := range sets {
			for _, key := range wanted[moment{stay: set.EncounterID, at: set.At.UnixMicro()}] {
				if b.versions[key] == nil {
					b.versions[key] = rowInSet(&set, key.seriesKey)
				}
			}
		}
		return nil
	}
}

// rowInSet is nil if the set has no result of the series.
func rowInSet(set *models.ResultSet, key seriesKey) *models.ResultVersion {
	index := slices.Index(set.Keys, shortKey([]byte(key.series)))
	if index < 0 {
		return nil
	}
	return new(versionRow(key, versionInSet(set, index), &set.Readings[index]))
}

func (b *batch) readVersioned(ctx context.Context, keys []seriesKey) postgres.Read {
	keys = unknown(b.versioned, keys)
	if len(keys) == 0 {
		return nil
	}
	var query intakedb.VersionedSeriesParams
	for _, key := range keys {
		query.Stays = append(query.Stays, key.stay)
		query.Series = append(query.Series, []byte(key.series))
	}
	return func(db postgres.Querier) error {
		rows, err := intakedb.New(db).VersionedSeries(ctx, query)
		if err != nil {
			return fmt.Errorf("look for other results of the same orders: %w", err)
		}
		learn(b.versioned, keys)
		for _, row := range rows {
			b.versioned[seriesKey{stay: row.EncounterID, series: string(row.Series)}] = true
		}
		return nil
	}
}

// earlierVersion tries the result of the same time, else the latest of the same sample, else the latest of all.
// It is nil if the version is of a new result. It follows loadVersions.
func (b *batch) earlierVersion(ctx context.Context, result placedResult) (*models.ResultVersion, error) {
	if sameTime := b.versions[result.key]; sameTime != nil || !result.mayReplaceAnotherTime() {
		return sameTime, nil
	}
	latest, err := b.latestVersions(ctx, result)
	if err != nil || len(latest) == 0 {
		return nil, err
	}
	earlier := versionOfStored(latest[0])
	if !result.Version.Replaces(earlier, result.Version.Compare(earlier, len(latest) == 1)) {
		return nil, nil
	}
	return &latest[0], nil
}

// latestVersions puts first the latest result of the same sample, if there is one.
func (b *batch) latestVersions(ctx context.Context, result placedResult) (latest []models.ResultVersion, err error) {
	series := []byte(result.key.series)
	collected := result.Version.Collected
	if b.versioned[result.key.seriesKey] {
		query := intakedb.LatestResultVersionsParams{EncounterID: result.key.stay, Series: series, CollectedAt: collected}
		latest, err = intakedb.New(b.tx).LatestResultVersions(ctx, query)
	}
	if err != nil || result.needsOwnRow() {
		return latest, err
	}
	sets, err := intakedb.New(b.tx).LatestResultSetOfSample(ctx, intakedb.LatestResultSetOfSampleParams{
		EncounterID: result.key.stay, CollectedAt: collected, Key: shortKey(series), Series: series,
	})
	if err != nil || len(sets) == 0 {
		return latest, err
	}
	if len(latest) > 0 && latest[0].CollectedAt.Equal(collected) && latest[0].At.After(sets[0].At) {
		return latest, nil
	}
	return slices.Insert(latest, 0, *rowInSet(&sets[0], result.key.seriesKey)), nil
}

// saveVersions stores later versions, of which the last for each time stands, and the results that were charted as new.
func (b *batch) saveVersions(ctx context.Context, later []models.ResultVersion, added []placedResult, readings []uuid.UUID) error {
	rows := map[resultKey]*models.ResultVersion{}
	for i := range later {
		rows[keyOfVersion(&later[i])] = &later[i]
	}
	var firsts []firstVersion
	for i, result := range added {
		row := result.row(&readings[i])
		if result.needsOwnRow() || rows[result.key] != nil || b.versions[result.key] != nil {
			rows[result.key] = &row
			continue
		}
		b.versions[result.key] = &row
		first := firstVersion{stay: result.key.stay, format: HL7, version: result.Version, key: shortKey(row.Series), reading: readings[i]}
		if !result.Ordered {
			first.version.Collected = time.Time{} // nothing will look for it by its sample
		}
		firsts = append(firsts, first)
	}
	b.saveFirstVersions(firsts)
	if len(rows) == 0 {
		return nil
	}
	var saved intakedb.SaveResultVersionsParams
	for key, row := range rows {
		b.versions[key] = row
		b.versioned[key.seriesKey] = true
		saved.Stays = append(saved.Stays, row.EncounterID)
		saved.Series = append(saved.Series, row.Series)
		saved.Times = append(saved.Times, row.At)
		saved.Collected = append(saved.Collected, row.CollectedAt)
		saved.Issued = append(saved.Issued, row.IssuedAt)
		saved.Stages = append(saved.Stages, storedStage(versions.Stage(row.Stage)))
		saved.Readings = append(saved.Readings, *cmp.Or(row.ObservationID, &uuid.Nil))
	}
	return intakedb.New(b.tx.Later).SaveResultVersions(ctx, saved)
}
