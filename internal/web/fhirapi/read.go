package fhirapi

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web/fhirapi/fhirapidb"
)

// resources are those that were found, each under the key that asked for it.
type resources map[string]fhir.Resource

func notFound(kind fhir.Type, id string) error {
	return problem.NotFound("there is no %s/%.64s", kind, id)
}

// readOne reads a page of one.
func readOne(ctx context.Context, kind fhir.Type, id string, readPage func(context.Context, []string) (resources, error)) (fhir.Resource, error) {
	found, err := readPage(ctx, []string{id})
	if err != nil {
		return nil, err
	}
	for _, resource := range found {
		return resource, nil
	}
	return nil, notFound(kind, id)
}

// idsAmong leaves out the keys that are no ids.
func idsAmong(keys []string) (ids []uuid.UUID) {
	for _, key := range keys {
		if id, err := uuid.Parse(key); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// identifiers are those that resources were sent with.
type identifiers map[uuid.UUID][]fhir.Identifier

func (c call) identifiersOf(ctx context.Context, ids []uuid.UUID) (identifiers, error) {
	rows, err := fhirapidb.New(c.tx).IdentifiersOf(ctx, ids)
	if err != nil {
		return nil, err
	}
	sent := identifiers{}
	for _, row := range rows {
		sent[row.ResourceID] = append(sent[row.ResourceID], fhir.Identifier{System: row.System, Value: row.Value})
	}
	return sent, nil
}

// addTo adds to a resource's own identifiers those that it was sent with.
func (all identifiers) addTo(own []fhir.Identifier, id uuid.UUID) []fhir.Identifier {
	for _, sent := range all[id] {
		if !slices.ContainsFunc(own, func(i fhir.Identifier) bool { return i.Token() == sent.Token() }) {
			own = append(own, sent)
		}
	}
	return own
}

// stays are those that a page is about.
type stays map[uuid.UUID]models.Encounter

// readStays audits the action once for each stay. All but a Patient are read through it, so it is where a limit holds.
func (c call) readStays(ctx context.Context, action postgres.Action, ids []uuid.UUID) (stays, error) {
	rows, err := alertsdb.New(c.tx).EncountersByID(ctx, ids)
	if err != nil {
		return nil, err
	}
	found := stays{}
	for _, row := range rows {
		if !c.reach.Has(row.ID, row.Ward) {
			return nil, access.ErrOutside
		}
		found[row.ID] = row
		c.tx.Audit(ctx, postgres.Entry{By: c.by, Action: action, EncounterID: &row.ID})
	}
	return found, nil
}

// references are those that a stay's resources carry.
func (s stays) references(id uuid.UUID) (patient, encounter fhir.Reference) {
	return fhir.Refer(fhir.TypePatient, s[id].PatientID.String()), fhir.Refer(fhir.TypeEncounter, id.String())
}
