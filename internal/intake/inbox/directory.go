package inbox

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// directory remembers the patients, stays and identifiers that have been looked up.
// Each of its reads is nil if there is nothing to learn.
type directory struct {
	db postgres.Querier
	// records are by record number, and stays by patient.
	records map[string][]models.Patient
	stays   map[uuid.UUID][]models.Encounter
	// These have nil for an id that is nobody's.
	patients map[uuid.UUID]*models.Patient
	owners   map[uuid.UUID]*intakedb.OwnersOfStaysRow

	identified map[identity][]uuid.UUID
}

// identity is a sender's identifier for one type of resource.
type identity struct {
	kind          fhir.Type
	system, value string
}

func identities(kind fhir.Type, identifiers ...fhir.Identifier) []identity {
	all := make([]identity, len(identifiers))
	for i, identifier := range identifiers {
		all[i] = identity{kind: kind, system: identifier.System, value: identifier.Value}
	}
	return all
}

func newDirectory(db postgres.Querier) directory {
	return directory{
		db: db, records: map[string][]models.Patient{}, stays: map[uuid.UUID][]models.Encounter{}, patients: map[uuid.UUID]*models.Patient{},
		owners: map[uuid.UUID]*intakedb.OwnersOfStaysRow{}, identified: map[identity][]uuid.UUID{},
	}
}

func (d directory) load(ctx context.Context, reads ...postgres.Read) error {
	return postgres.Together(ctx, d.db, reads...)
}

// readNumbers finds the records with some numbers, and the stays of the patients behind them.
func (d directory) readNumbers(ctx context.Context, mrns ...string) []postgres.Read {
	mrns = unknown(d.records, mrns)
	if len(mrns) == 0 {
		return nil
	}
	readRecords := func(db postgres.Querier) error {
		records, err := intakedb.New(db).PatientsByNumber(ctx, mrns)
		if err != nil {
			return fmt.Errorf("look for patients: %w", err)
		}
		learn(d.records, mrns)
		for _, record := range records {
			d.records[record.MRN] = append(d.records[record.MRN], record)
		}
		return nil
	}
	readStays := func(db postgres.Querier) error {
		all, err := intakedb.New(db).StaysByNumber(ctx, mrns)
		if err != nil {
			return fmt.Errorf("list patients' stays: %w", err)
		}
		for _, stay := range all {
			d.stays[stay.PatientID] = nil // another of the patient's numbers may have found them already
		}
		for _, stay := range all {
			d.stays[stay.PatientID] = append(d.stays[stay.PatientID], stay)
		}
		return nil
	}
	return []postgres.Read{readRecords, readStays}
}

func (d directory) readPatients(ctx context.Context, ids ...uuid.UUID) postgres.Read {
	ids = unknown(d.patients, ids)
	if len(ids) == 0 {
		return nil
	}
	return func(db postgres.Querier) error {
		patients, err := intakedb.New(db).PatientsByID(ctx, ids)
		if err != nil {
			return fmt.Errorf("read patients: %w", err)
		}
		learn(d.patients, ids)
		for i := range patients {
			d.patients[patients[i].ID] = &patients[i]
		}
		return nil
	}
}

func (d directory) patient(ctx context.Context, id uuid.UUID) (*models.Patient, error) {
	err := d.load(ctx, d.readPatients(ctx, id))
	return d.patients[id], err
}

func (d directory) readOwners(ctx context.Context, stays ...uuid.UUID) postgres.Read {
	stays = unknown(d.owners, stays)
	if len(stays) == 0 {
		return nil
	}
	return func(db postgres.Querier) error {
		owners, err := intakedb.New(db).OwnersOfStays(ctx, stays)
		if err != nil {
			return fmt.Errorf("read whose encounters are named: %w", err)
		}
		learn(d.owners, stays)
		for i := range owners {
			d.owners[owners[i].ID] = &owners[i]
		}
		return nil
	}
}

func (d directory) owner(ctx context.Context, stay uuid.UUID) (*intakedb.OwnersOfStaysRow, error) {
	err := d.load(ctx, d.readOwners(ctx, stay))
	return d.owners[stay], err
}

// readIdentified takes identities of one type of resource.
func (d directory) readIdentified(ctx context.Context, wanted ...identity) postgres.Read {
	wanted = unknown(d.identified, wanted)
	if len(wanted) == 0 {
		return nil
	}
	kind := wanted[0].kind
	query := intakedb.IdentifiersAmongParams{ResourceType: string(kind)}
	for _, one := range wanted {
		query.IdentifierValues = append(query.IdentifierValues, one.value)
		query.Systems = append(query.Systems, one.system)
	}
	return func(db postgres.Querier) error {
		rows, err := intakedb.New(db).IdentifiersAmong(ctx, query)
		if err != nil {
			return fmt.Errorf("look for a %s by its identifier: %w", kind, err)
		}
		found := map[identity][]uuid.UUID{}
		for _, row := range rows {
			one := identity{kind: kind, system: row.System, value: row.Value}
			found[one] = append(found[one], row.ResourceID)
		}
		for _, one := range wanted {
			d.identified[one] = found[one]
		}
		return nil
	}
}

func (d directory) resourcesWith(ctx context.Context, wanted identity) ([]uuid.UUID, error) {
	err := d.load(ctx, d.readIdentified(ctx, wanted))
	return d.identified[wanted], err
}
