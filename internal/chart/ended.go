package chart

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
)

// RefuseEnded refuses something for a stay that has ended. It names the patient's live stay, if they have one,
// since after a merge or a readmission whoever is at the bedside may know only the old one.
func RefuseEnded(ctx context.Context, db postgres.Querier, hospital *policy.Policy, by auth.Principal, encounterID uuid.UUID, cause string) error {
	ended, err := chartdb.New(db).GetEncounter(ctx, encounterID)
	if err != nil {
		return fmt.Errorf("read encounter %s: %w", encounterID, err)
	}
	stays, err := chartdb.New(db).EncountersOfPatient(ctx, ended.Patient.ID)
	if err != nil {
		return fmt.Errorf("read the stays of patient %s: %w", ended.Patient.ID, err)
	}
	for _, stay := range stays {
		if stay.Status != clinical.Active || stay.Backfill {
			continue
		}
		maySee, err := access.MaySee(ctx, db, hospital, by, stay)
		if err != nil {
			return err
		}
		if !maySee {
			return problem.Conflict("", "%s; the patient is in hospital on a ward that is not one of yours, where emergency access will find them", cause)
		}
		return problem.Conflict("", "%s; the patient is in hospital as encounter %s, so use that one", cause, stay.ID)
	}
	return problem.Conflict("", "%s", cause)
}
