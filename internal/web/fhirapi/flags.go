package fhirapi

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web/fhirapi/fhirapidb"
)

func (c call) readFlag(ctx context.Context, id string) (fhir.Resource, error) {
	return readOne(ctx, fhir.TypeFlag, id, c.readFlags)
}

func (c call) readFlags(ctx context.Context, keys []string) (resources, error) {
	rows, err := fhirapidb.New(c.tx).AlertsByID(ctx, idsAmong(keys))
	if err != nil {
		return nil, err
	}
	var stayIDs []uuid.UUID
	for _, row := range rows {
		alert := row.Alert
		if alert.EncounterID == nil {
			return nil, problem.NotFound("alert %s is about no patient, so it is no Flag", alert.ID)
		}
		stayIDs = append(stayIDs, *alert.EncounterID)
	}
	about, err := c.readStays(ctx, "alert.read", stayIDs)
	if err != nil {
		return nil, err
	}
	found := resources{}
	for _, row := range rows {
		flag := fhir.NewFlag(alerts.SeenFromOutside(alerts.View(row.Alert), about[*row.Alert.EncounterID].Status))
		flag.Meta.LastUpdated = fhir.Instant(row.UpdatedAt)
		flag.Subject, flag.Encounter = about.references(*row.Alert.EncounterID)
		found[flag.ID] = flag
	}
	return found, nil
}
