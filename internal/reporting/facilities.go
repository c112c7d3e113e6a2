package reporting

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/fhirclient"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
)

// site is a stored facility. Its settings never hold the secret.
type site struct {
	facility.Facility
	row reportingdb.Facility
}

// SettingsOf reads a stored facility.
func SettingsOf(row reportingdb.Facility) (settings facility.Facility) {
	_ = json.Unmarshal(row.Settings, &settings) // SaveFacility wrote it
	return settings
}

// siteOf takes the way to read the row, which may lock it.
func siteOf(ctx context.Context, read func(context.Context, string) (reportingdb.Facility, error), id string) (*site, error) {
	if !facility.IsResourceID(id) {
		return nil, invalid("the message names no facility")
	}
	row, err := read(ctx, id)
	if postgres.IsNoRows(err) {
		return nil, problem.Permanent(causeRule, fmt.Errorf("there is no facility %q", id))
	}
	return &site{SettingsOf(row), row}, err
}

func (p *Pipeline) seal() cipher.AEAD {
	key := sha256.Sum256([]byte(p.Key))
	// Neither fails for a key of this size.
	block, _ := aes.NewCipher(key[:])
	seal, _ := cipher.NewGCMWithRandomNonce(block)
	return seal
}

func (p *Pipeline) secretOf(row reportingdb.Facility) (string, error) {
	if row.SealedSecret == nil {
		return "", nil
	}
	secret, err := p.seal().Open(nil, nil, row.SealedSecret, []byte(row.ID))
	if err != nil {
		return "", errors.New("the facility's secret was sealed under another --report-key; give it again")
	}
	return string(secret), nil
}

// SaveFacility adds or replaces one, and returns it without its secret.
func (p *Pipeline) SaveFacility(ctx context.Context, by auth.Principal, given facility.Facility, mustBeNew bool) (saved facility.Facility, err error) {
	err = p.transact(ctx, func(t *txn) error {
		saved = given
		if err := intakedb.New(t.shared).LockName(ctx, "facility "+given.ID); err != nil {
			return err
		}
		row, err := t.LockFacility(ctx, given.ID)
		action, before, credentials := ActionUpdate, SettingsOf(row), &saved.Authentication
		switch {
		case postgres.IsNoRows(err):
			action = ActionCreate
		case err != nil:
			return err
		case mustBeNew:
			return problem.Conflict("id", "facility %s already exists", given.ID)
		case *credentials == before.Authentication && saved.FHIR.BaseURL == before.FHIR.BaseURL:
			// A secret stays only while it goes to the same place, or changing the address would be a way to read it.
			credentials.Secret, _ = p.secretOf(row)
		}
		if err := saved.Validate(); err != nil {
			return err
		}
		stored := reportingdb.SaveFacilityParams{ID: given.ID, CreatedAt: t.shared.Now}
		if credentials.Secret != "" && p.Key == "" {
			return problem.Invalid("authentication.secret", "Vigil cannot keep a secret, as it was started without --report-key")
		} else if credentials.Secret != "" {
			stored.SealedSecret, credentials.Secret = p.seal().Seal(nil, nil, []byte(credentials.Secret), []byte(given.ID)), ""
		}
		if stored.Settings, err = json.Marshal(saved); err != nil {
			return err
		}
		t.audit(ctx, by, AuditEvent{FacilityID: given.ID, Action: action, Resource: "Facility", PropertyChanges: changes(row.Settings, stored.Settings)})
		return t.SaveFacility(ctx, stored)
	})
	return saved, err
}

func changes(before, after []byte) (changed []PropertyChange) {
	old, next := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	_, _ = json.Unmarshal(before, &old), json.Unmarshal(after, &next) // a new facility has nothing before
	names := maps.Clone(old)
	maps.Copy(names, next)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		// The event must fit in a Kafka record, however large a code map is.
		if was, is := string(old[name]), string(next[name]); was != is {
			changed = append(changed, PropertyChange{name, fmt.Sprintf("%.4000s", was), fmt.Sprintf("%.4000s", is)})
		}
	}
	return changed
}

type versionedClient struct {
	version int
	*fhirclient.Client
}

func (p *Pipeline) clientFor(s *site) (*fhirclient.Client, error) {
	if kept, found := p.clients.Load(s.ID); found && kept.(versionedClient).version == s.row.Version {
		return kept.(versionedClient).Client, nil
	}
	client := &fhirclient.Client{Aliases: s.FHIR.Aliases, Credentials: s.Authentication}
	var secretErr, addressErr error
	client.Secret, secretErr = p.secretOf(s.row)
	client.Base, addressErr = url.Parse(s.FHIR.BaseURL)
	if err := cmp.Or(secretErr, addressErr); err != nil {
		return nil, err
	}
	p.clients.Store(s.ID, versionedClient{s.row.Version, client})
	return client, nil
}

// SyncSchedules gives apply each facility whose schedules Temporal does not have yet.
func (p *Pipeline) SyncSchedules(ctx context.Context, apply func(context.Context, facility.Facility) error) error {
	rows, err := p.Queries().UnscheduledFacilities(ctx)
	for _, row := range rows {
		// Under its lock, so that two workers cannot apply two versions in the wrong order.
		err = errors.Join(err, p.transact(ctx, func(t *txn) error {
			s, err := siteOf(ctx, t.LockFacility, row.ID)
			if err == nil {
				err = apply(ctx, s.Facility)
			}
			if err != nil {
				return err
			}
			return t.MarkScheduled(ctx, reportingdb.MarkScheduledParams{ID: s.ID, ScheduledVersion: s.row.Version})
		}))
	}
	return err
}

// Resume gives Temporal back the schedules and reports that it may have lost, as it has after a restore.
func (p *Pipeline) Resume(ctx context.Context) error {
	return p.transact(ctx, func(t *txn) error {
		reports, err := t.UnfinishedReports(ctx)
		for _, id := range reports {
			t.wake(flow.QualityReportWorkflow, id)
		}
		return errors.Join(err, t.UnscheduleFacilities(ctx))
	})
}

// AddPastStay puts a stay that has ended in a facility's census, as if the census had seen it.
func (p *Pipeline) AddPastStay(ctx context.Context, facilityID, patientID string, admittedAt, dischargedAt time.Time) error {
	return p.Queries().SaveCensusStay(ctx, reportingdb.SaveCensusStayParams{
		FacilityID: facilityID, PatientID: patientID, CorrelationID: "synthetic", AdmittedAt: admittedAt, DischargedAt: &dischargedAt, Settled: true,
	})
}
