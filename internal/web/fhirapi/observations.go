package fhirapi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web/fhirapi/fhirapidb"
)

// readObservation takes the id of any version of a reading, or a score's key.
func (c call) readObservation(ctx context.Context, id string) (fhir.Resource, error) {
	reading, err := uuid.Parse(id)
	if err != nil {
		return readOne(ctx, fhir.TypeObservation, id, c.readScores)
	}
	latest, err := c.latestVersion(ctx, reading)
	if postgres.IsNoRows(err) {
		return nil, notFound(fhir.TypeObservation, id)
	}
	if err != nil {
		return nil, err
	}
	found, err := c.describeReadings(ctx, []models.Observation{latest})
	return found[latest.ID.String()], err
}

func (c call) latestVersion(ctx context.Context, id uuid.UUID) (models.Observation, error) {
	versions, err := chart.Versions(ctx, c.tx, id)
	if err != nil {
		return models.Observation{}, err
	}
	return versions[len(versions)-1], nil
}

func (c call) readObservations(ctx context.Context, keys []string) (resources, error) {
	readings, err := fhirapidb.New(postgres.ByValue(c.tx)).GetObservations(ctx, idsAmong(keys))
	if err != nil {
		return nil, err
	}
	found, err := c.describeReadings(ctx, readings)
	if err != nil {
		return nil, err
	}
	scores, err := c.readScores(ctx, keys)
	if err != nil {
		return nil, err
	}
	maps.Copy(found, scores)
	return found, nil
}

// describeReadings gives each reading the id of its first version, which is the one that a FHIR client knows.
func (c call) describeReadings(ctx context.Context, readings []models.Observation) (resources, error) {
	firstIDs, err := c.firstVersions(ctx, readings)
	if err != nil {
		return nil, err
	}
	sent, err := c.identifiersOf(ctx, slices.Collect(maps.Values(firstIDs)))
	if err != nil {
		return nil, err
	}
	others, err := c.otherPressures(ctx, readings)
	if err != nil {
		return nil, err
	}
	stayIDs := make([]uuid.UUID, len(readings))
	for i, reading := range readings {
		stayIDs[i] = reading.EncounterID
	}
	about, err := c.readStays(ctx, "observation.read", stayIDs)
	if err != nil {
		return nil, err
	}
	found := resources{}
	for _, reading := range readings {
		id := firstIDs[reading.ID]
		observation := observationOf(reading, others[reading.ID])
		observation.ID = id.String()
		observation.Identifier = sent[id]
		observation.Subject, observation.Encounter = about.references(reading.EncounterID)
		found[reading.ID.String()] = observation
	}
	return found, nil
}

// observationOf takes the other half of a blood pressure, or nil.
func observationOf(reading models.Observation, other *models.Observation) fhir.Observation {
	version := *cmp.Or(reading.EndedSeq, &reading.Seq)
	var partner *clinical.Reading
	if other != nil {
		partner = new(chart.Reading(*other))
		version = max(version, other.Seq)
	}
	observation := fhir.NewObservation(new(chart.Reading(reading)), partner)
	observation.Meta.VersionID = fmt.Sprint(version)
	if reading.Status == clinical.Withdrawn {
		observation.Status = fhir.EnteredInError
	} else if reading.Replaces != nil || other != nil && other.Replaces != nil {
		observation.Status = fhir.Corrected
	}
	return observation
}

// firstVersions maps each reading's id to that of its first version. Each query takes them all back by one amendment.
func (c call) firstVersions(ctx context.Context, readings []models.Observation) (map[uuid.UUID]uuid.UUID, error) {
	replaces := map[uuid.UUID]*uuid.UUID{}
	for versions := readings; len(versions) > 0; {
		var earlier []uuid.UUID
		for _, version := range versions {
			if version.Replaces != nil {
				replaces[version.ID] = version.Replaces
				earlier = append(earlier, *version.Replaces)
			}
		}
		if len(earlier) == 0 {
			break
		}
		var err error
		versions, err = fhirapidb.New(postgres.ByValue(c.tx)).GetObservations(ctx, earlier)
		if err != nil {
			return nil, err
		}
	}
	firstIDs := map[uuid.UUID]uuid.UUID{}
	for _, reading := range readings {
		first := reading.ID
		for replaces[first] != nil {
			first = *replaces[first]
		}
		firstIDs[reading.ID] = first
	}
	return firstIDs, nil
}

// otherPressures has, under the id of each half of a blood pressure, the other half if there is one.
func (c call) otherPressures(ctx context.Context, readings []models.Observation) (map[uuid.UUID]*models.Observation, error) {
	halves := slices.DeleteFunc(slices.Clone(readings), func(reading models.Observation) bool { return !fhir.IsPressure(reading.Measure) })
	if len(halves) == 0 {
		return nil, nil
	}
	var query fhirapidb.PressuresAtParams
	for _, half := range halves {
		query.Encounters = append(query.Encounters, half.EncounterID)
		query.Times = append(query.Times, half.EffectiveAt)
	}
	pressures, err := fhirapidb.New(c.tx).PressuresAt(ctx, query)
	if err != nil {
		return nil, err
	}
	others := map[uuid.UUID]*models.Observation{}
	for _, half := range halves {
		at := slices.IndexFunc(pressures, func(other models.Observation) bool {
			return other.EncounterID == half.EncounterID && other.EffectiveAt.Equal(half.EffectiveAt) && other.Measure != half.Measure
		})
		if at >= 0 {
			others[half.ID] = &pressures[at]
		}
	}
	return others, nil
}
