package access

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/platform/access/accessdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// EmergencyLasts is how long a chart stays open on one reason.
const EmergencyLasts = 4 * time.Hour

type grounds string

const (
	emergency grounds = "emergency"
	paged     grounds = "page"
)

// OpenInEmergency lets someone see a stay's patient, whatever their limit. It returns the id under which that is reviewed.
func OpenInEmergency(ctx context.Context, tx *postgres.Tx, by auth.Principal, stay uuid.UUID, reason string) (uuid.UUID, error) {
	if err := problem.Require("reason", reason); err != nil {
		return uuid.Nil, err
	}
	return grant(ctx, tx, by, stay, emergency, strings.TrimSpace(reason), EmergencyLasts)
}

// OpenForPage is for whoever has shown that they hold a page, under whatever name they have signed in.
func OpenForPage(ctx context.Context, tx *postgres.Tx, by auth.Principal, stay uuid.UUID, pagedPerson string) error {
	_, err := grant(ctx, tx, by, stay, paged, "by the link in a page to "+pagedPerson, pageLasts)
	return err
}

func grant(ctx context.Context, tx *postgres.Tx, by auth.Principal, stay uuid.UUID, on grounds, reason string, lasts time.Duration) (uuid.UUID, error) {
	found, err := chartdb.New(tx).GetEncounter(ctx, stay)
	if postgres.IsNoRows(err) {
		return uuid.Nil, problem.NotFound("there is no encounter %s", stay)
	}
	if err != nil {
		return uuid.Nil, fmt.Errorf("read encounter %s: %w", stay, err)
	}
	id := uuid.Must(uuid.NewV7())
	err = accessdb.New(tx).InsertGrant(ctx, accessdb.InsertGrantParams{
		ID: id, EncounterID: stay, Person: by.Name, Identity: by.Identity, Role: by.Role,
		Grounds: string(on), Reason: reason, OpenedAt: tx.Now, EndsAt: tx.Now.Add(lasts),
	})
	if err != nil {
		return uuid.Nil, fmt.Errorf("open the chart of encounter %s: %w", stay, err)
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: postgres.Action("access." + on), EncounterID: &stay, PatientID: &found.Patient.ID, Detail: reason})
	return id, nil
}

// ReadEmergency is not audited.
func ReadEmergency(ctx context.Context, db postgres.Querier, id uuid.UUID) (accessdb.ListEmergenciesRow, error) {
	rows, err := accessdb.New(postgres.ByValue(db)).ListEmergencies(ctx, accessdb.ListEmergenciesParams{ID: &id, Before: uuid.Max, RowLimit: 1})
	if err != nil {
		return accessdb.ListEmergenciesRow{}, fmt.Errorf("read emergency access %s: %w", id, err)
	}
	if len(rows) == 0 {
		return accessdb.ListEmergenciesRow{}, problem.NotFound("there is no emergency access %s", id)
	}
	return rows[0], nil
}

// Review records that someone else has looked into an emergency access. The first review stands.
func Review(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, note string) error {
	row, err := ReadEmergency(ctx, tx, id)
	if err != nil {
		return err
	}
	opened := row.AccessGrant
	wasRenamed := by.Identity != "" && opened.Identity == by.Identity
	if opened.Person == by.Name || wasRenamed {
		return problem.Forbidden("another admin must review your own emergency access")
	}
	changed, err := accessdb.New(tx).ReviewEmergency(ctx, accessdb.ReviewEmergencyParams{ID: id, At: tx.Now, Reviewer: by.Name, Note: note})
	if err != nil {
		return fmt.Errorf("review emergency access %s: %w", id, err)
	}
	if changed == 0 {
		return problem.Conflict("", "this emergency access has already been reviewed")
	}
	// Under the patient alone, so that the note is not in the stay's timeline for the person whom it is about.
	tx.Audit(ctx, postgres.Entry{By: by, Action: "access.review", PatientID: &row.PatientID, Detail: fmt.Sprintf("access %s: %s", id, note)})
	return nil
}
