package reporting

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/seal"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/fhirclient"
	"github.com/vigil-health/vigil/internal/reporting/measure"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
)

// storedFacility is a facility with its row. Its settings never hold the secret.
type storedFacility struct {
	facility.Facility
	row reportingdb.Facility
}

func (f *storedFacility) measureOf(report reportingdb.Report) measure.Measure {
	return f.MeasuresByID()[report.Measures[0]]
}

// loadFacility takes the way to read the row, which may lock it.
func loadFacility(ctx context.Context, read func(context.Context, string) (reportingdb.Facility, error), id string) (*storedFacility, error) {
	if !facility.IsResourceID(id) {
		return nil, invalid("the message names no facility")
	}
	row, err := read(ctx, id)
	if postgres.IsNoRows(err) {
		return nil, problem.Permanent(causeRule, fmt.Errorf("there is no facility %q", id))
	}
	if err != nil {
		return nil, err
	}
	return &storedFacility{Facility: row.Settings, row: row}, nil
}

var errOtherKey = errors.New("the facility's secret was sealed under another --report-key; give it again")

func (p *Pipeline) secretOf(row reportingdb.Facility) (string, error) {
	if row.SealedSecret == nil {
		return "", nil
	}
	secret, err := seal.With(p.Key).Open(nil, nil, row.SealedSecret, []byte(row.ID))
	if err != nil {
		return "", errOtherKey
	}
	return string(secret), nil
}

// SaveFacility adds or replaces one.
func (p *Pipeline) SaveFacility(ctx context.Context, tx *postgres.Tx, by auth.Principal, settings facility.Facility, mustBeNew bool) error {
	t := newTxn(tx)
	if err := intakedb.New(t.tx).LockName(ctx, "facility "+settings.ID); err != nil {
		return err
	}
	row, err := t.LockFacility(ctx, settings.ID)
	before := row.Settings
	action := ActionUpdate
	switch {
	case postgres.IsNoRows(err):
		action = ActionCreate
	case err != nil:
		return err
	case mustBeNew:
		return problem.Conflict("id", "facility %s already exists", settings.ID)
	case settings.Authentication == before.Authentication && settings.FHIR.BaseURL == before.FHIR.BaseURL:
		// A secret stays only while it goes to the same place, or changing the address would be a way to read it.
		// One that cannot be decrypted is left empty, and Validate asks for it.
		settings.Authentication.Secret, _ = p.secretOf(row)
	}
	if err := settings.Validate(); err != nil {
		return err
	}

	stored := reportingdb.SaveFacilityParams{ID: settings.ID, CreatedAt: t.tx.Now}
	if secret := settings.Authentication.Secret; secret != "" {
		if p.Key == "" {
			return problem.Invalid("authentication.secret", "Vigil cannot keep a secret, as it was started without --report-key")
		}
		stored.SealedSecret = seal.With(p.Key).Seal(nil, nil, []byte(secret), []byte(settings.ID))
	}
	settings.Authentication.Secret = ""
	stored.Settings = settings
	t.audit(ctx, by, AuditEvent{
		FacilityID: settings.ID, Action: action, Resource: "Facility", PropertyChanges: changes(before, settings),
	})
	return t.SaveFacility(ctx, stored)
}

// fieldsOf gives each setting as JSON. A facility that does not exist yet has none.
func fieldsOf(settings facility.Facility) map[string]json.RawMessage {
	fields := map[string]json.RawMessage{}
	if settings.ID != "" {
		encoded, _ := json.Marshal(settings) // they were read from JSON
		_ = json.Unmarshal(encoded, &fields)
	}
	return fields
}

func changes(before, after facility.Facility) (changed []PropertyChange) {
	old := fieldsOf(before)
	next := fieldsOf(after)
	names := maps.Clone(old)
	maps.Copy(names, next)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if bytes.Equal(old[name], next[name]) {
			continue
		}
		// The event must fit in a Kafka record, however large a code map is.
		changed = append(changed, PropertyChange{
			PropertyName:         name,
			InitialPropertyValue: fmt.Sprintf("%.4000s", string(old[name])),
			NewPropertyValue:     fmt.Sprintf("%.4000s", string(next[name])),
		})
	}
	return changed
}

type versionedClient struct {
	version int
	*fhirclient.Client
}

func (p *Pipeline) clientFor(f *storedFacility) (*fhirclient.Client, error) {
	entry, _ := p.clients.Load(f.ID)
	cached, found := entry.(versionedClient)
	if found && cached.version == f.row.Version {
		return cached.Client, nil
	}
	secret, err := p.secretOf(f.row)
	if err != nil {
		return nil, err
	}
	base, err := url.Parse(f.FHIR.BaseURL)
	if err != nil {
		return nil, err
	}
	client := &fhirclient.Client{Base: base, Aliases: f.FHIR.Aliases, Credentials: f.Authentication}
	client.Secret = secret
	p.clients.Store(f.ID, versionedClient{version: f.row.Version, Client: client})
	return client, nil
}

// SyncSchedules gives apply each facility whose schedules Temporal does not have yet.
func (p *Pipeline) SyncSchedules(ctx context.Context, apply func(context.Context, facility.Facility) error) error {
	rows, err := p.Queries().UnscheduledFacilities(ctx)
	// One facility that fails does not hold up the others.
	for _, row := range rows {
		err = errors.Join(err, p.syncSchedules(ctx, row, apply))
	}
	return err
}

// syncSchedules locks nothing while Temporal is asked. A worker that applies an old version late records that version, so the new one is applied again.
func (p *Pipeline) syncSchedules(ctx context.Context, row reportingdb.Facility, apply func(context.Context, facility.Facility) error) error {
	if err := apply(ctx, row.Settings); err != nil { // a part may have been applied
		return errors.Join(err, p.Queries().MarkUnscheduled(ctx, []string{row.ID}))
	}
	return p.transact(ctx, func(t *txn) error {
		err := t.MarkScheduled(ctx, reportingdb.MarkScheduledParams{ID: row.ID, ScheduledVersion: row.Version})
		if err != nil || row.Settings.Paused {
			return err
		}
		// A schedule that was lost has not fired meanwhile.
		return t.announcePeriods(ctx, row.ID, row.Settings.PeriodsBegun(row.SavedAt, t.tx.Now))
	})
}

// Reschedule has SyncSchedules take up again the facilities whose schedules are lost.
func Reschedule(ctx context.Context, db postgres.Querier, isLost func(facility.Facility) bool) error {
	scheduled, err := reportingdb.New(db).ScheduledFacilities(ctx)
	if err != nil {
		return fmt.Errorf("list the facilities: %w", err)
	}
	var lost []string
	for _, row := range scheduled {
		if isLost(row.Settings) {
			lost = append(lost, row.ID)
		}
	}
	return reportingdb.New(db).MarkUnscheduled(ctx, lost)
}
