package erasure

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention"
	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/retentiondb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting"
)

// underWay is longer than anything that has read a patient can take to write them elsewhere. The longest is a search rebuild's page.
const underWay = 5 * time.Minute

const (
	actionErase  postgres.Action = "patient.erase"
	actionErased postgres.Action = "patient.erased"
)

// Request asks for a patient to be erased.
type Request struct {
	Confirm  string              `json:"confirm" minLength:"1" maxLength:"1000" doc:"The patient's MRN. If their record has gone already, their id."`
	Reason   string              `json:"reason" minLength:"1" maxLength:"1000" doc:"It is kept for good, so it may not have the patient's name or number."`
	Reported []reporting.Patient `json:"report_patients,omitempty" maxItems:"100" doc:"The patient's ids in quality reports, where Vigil cannot find them by MRN."`
}

// erase deletes the record and its stays at once, so that nobody can be admitted or paged halfway through an erasure.
func (d Desk) erase(ctx context.Context, tx *postgres.Tx, by auth.Principal, patientID uuid.UUID, request Request) (models.Erasure, error) {
	records, err := intake.LockRecords(ctx, tx, patientID)
	if err != nil {
		return models.Erasure{}, err
	}
	queries := retentiondb.New(tx)
	earlier, err := queries.ErasureOfPatient(ctx, patientID)
	if err == nil {
		return repeat(ctx, tx, by, earlier, request)
	}
	if !postgres.IsNoRows(err) {
		return models.Erasure{}, fmt.Errorf("look for an earlier erasure: %w", err)
	}
	patients := []uuid.UUID{patientID}
	for _, record := range records {
		patients = append(patients, record.ID)
	}
	removed, err := queries.RemovedStaysOfPatients(ctx, patients)
	if err != nil {
		return models.Erasure{}, fmt.Errorf("look for removed stays: %w", err)
	}
	if len(records) == 0 && len(removed) == 0 {
		return models.Erasure{}, problem.NotFound("there is no patient %s", patientID)
	}
	who := identity{Records: records, Reported: request.Reported}
	who.formerNames, err = queries.FormerNames(ctx, patients)
	if err != nil {
		return models.Erasure{}, fmt.Errorf("read the patient's former names: %w", err)
	}
	if err := request.check(patientID, who); err != nil {
		return models.Erasure{}, err
	}
	stays, err := lockEndedStays(ctx, tx, patients)
	if err != nil {
		return models.Erasure{}, err
	}
	who.Identifiers, err = intake.IdentifiersOf(ctx, tx, patients)
	if err != nil {
		return models.Erasure{}, err
	}
	stayIDs := removed
	for _, stay := range stays {
		stayIDs = append(stayIDs, stay.ID)
	}
	erasure, err := d.note(ctx, tx, by, request.Reason, who, patients, stayIDs)
	if err != nil {
		return models.Erasure{}, fmt.Errorf("note the erasure: %w", err)
	}
	for _, stay := range stays {
		if err := retention.ClearStay(ctx, tx, stay); err != nil {
			return models.Erasure{}, fmt.Errorf("encounter %s: %w", stay.ID, err)
		}
	}
	if err := retention.DeleteSubjects(ctx, tx, subjectsOf(stayIDs...)); err != nil {
		return models.Erasure{}, err
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: actionErase, PatientID: &patientID, Detail: request.Reason})
	return erasure, intake.DeletePatient(ctx, tx, patientID, stays)
}

// repeat gives the erasure that there is. One that has finished runs again if the request names ids in reports.
func repeat(ctx context.Context, tx *postgres.Tx, by auth.Principal, earlier models.Erasure, request Request) (models.Erasure, error) {
	if len(request.Reported) == 0 {
		return earlier, nil
	}
	if earlier.FinishedAt == nil {
		var who identity
		if err := json.Unmarshal(earlier.Identity, &who); err != nil {
			return earlier, err
		}
		if slices.ContainsFunc(request.Reported, func(patient reporting.Patient) bool { return !slices.Contains(who.Reported, patient) }) {
			return earlier, problem.Conflict("report_patients", "the erasure is under way without these; ask again when it has finished")
		}
		return earlier, nil
	}
	who := identity{Reported: request.Reported}
	if err := request.check(earlier.PatientID, who); err != nil {
		return earlier, err
	}
	encoded, err := json.Marshal(who)
	if err != nil {
		return earlier, err
	}
	// No name is left by which to check the new reason, so the first stands.
	tx.Audit(ctx, postgres.Entry{By: by, Action: actionErase, PatientID: &earlier.PatientID, Detail: earlier.Reason})
	return retentiondb.New(tx).ReopenErasure(ctx, retentiondb.ReopenErasureParams{ID: earlier.ID, Identity: encoded})
}

func (r Request) check(patientID uuid.UUID, who identity) error {
	if err := problem.Require("reason", r.Reason); err != nil {
		return err
	}
	confirm := strings.TrimSpace(r.Confirm)
	switch {
	case len(who.Records) == 0 && confirm != patientID.String():
		return problem.Invalid("confirm", "this patient's record has gone already, so confirm with their id")
	case len(who.Records) > 0 && confirm != who.Records[0].MRN:
		return problem.Invalid("confirm", "this is not the MRN of patient %s; nothing was erased", patientID)
	case who.isNamedIn(r.Reason):
		return problem.Invalid("reason", "it is kept for good, so leave out the patient's name, any word of it or of a former one, and their number")
	}
	return nil
}

func lockEndedStays(ctx context.Context, tx *postgres.Tx, patients []uuid.UUID) (stays []*models.Encounter, err error) {
	ids, err := retentiondb.New(tx).StaysOfPatients(ctx, patients)
	if err != nil {
		return nil, fmt.Errorf("read the patient's stays: %w", err)
	}
	for _, id := range ids {
		stay, err := retention.LockStay(ctx, tx, id)
		if err != nil {
			return nil, err
		}
		if stay == nil {
			return nil, problem.Conflict("", "encounter %s has just changed; try again", id)
		}
		if stay.Status == clinical.Active {
			return nil, problem.Conflict("", "the patient is still in hospital, in encounter %s", id)
		}
		isPaging, err := retentiondb.New(tx).IsStillPaging(ctx, subjectsOf(id))
		if err != nil {
			return nil, fmt.Errorf("look for pages: %w", err)
		}
		if isPaging {
			return nil, problem.Conflict("", "someone is still being paged about encounter %s; resolve its alerts first", id)
		}
		if err := checkReviewed(ctx, tx, id); err != nil {
			return nil, err
		}
		stays = append(stays, stay)
	}
	return stays, nil
}

// checkReviewed keeps an erasure from taking an emergency access off the review list, with its reason.
func checkReviewed(ctx context.Context, tx *postgres.Tx, stay uuid.UUID) error {
	waiting, err := retentiondb.New(tx).UnreviewedEmergencies(ctx, stay)
	if err != nil {
		return fmt.Errorf("look for emergency access: %w", err)
	}
	if len(waiting) > 0 {
		return problem.Conflict("", "emergency access %s to encounter %s has not been reviewed; review it first", waiting[0], stay)
	}
	return nil
}

// note stores the erasure, with the ids that nothing will lead to once the stays have gone.
func (d Desk) note(ctx context.Context, tx *postgres.Tx, by auth.Principal, reason string, who identity, patients, stays []uuid.UUID) (models.Erasure, error) {
	encoded, err := json.Marshal(who)
	if err != nil {
		return models.Erasure{}, err
	}
	queries := retentiondb.New(tx)
	erasure, err := queries.InsertErasure(ctx, retentiondb.InsertErasureParams{
		ID: uuid.Must(uuid.NewV7()), PatientID: patients[0], RequestedAt: tx.Now, RequestedBy: by.Name, Reason: reason,
		KnownSince: knownSince(tx.Now, who.Records, stays), RecheckAt: tx.Now.Add(underWay), HasSearch: d.HasSearch, HasBuckets: d.HasBuckets, Identity: encoded,
	})
	if err != nil {
		return erasure, err
	}
	if err := noteIDs(ctx, tx, erasure.ID, ofPatient, patients); err != nil {
		return erasure, err
	}
	if err := noteIDs(ctx, tx, erasure.ID, ofStay, stays); err != nil {
		return erasure, err
	}
	return erasure, queries.NoteIDsOfSubjects(ctx, retentiondb.NoteIDsOfSubjectsParams{ErasureID: erasure.ID, Subjects: subjectsOf(stays...)})
}

func subjectsOf(stays ...uuid.UUID) (subjects []uuid.UUID) {
	for _, stay := range stays {
		subjects = append(subjects, retention.SubjectsOf(stay)...)
		subjects = append(subjects, inbox.DoubtSubject(stay))
	}
	return subjects
}

func noteIDs(ctx context.Context, db postgres.Querier, erasureID uuid.UUID, kind idKind, ids []uuid.UUID) error {
	return retentiondb.New(db).NoteErasedIDs(ctx, retentiondb.NoteErasedIDsParams{ErasureID: erasureID, Kind: string(kind), Ids: ids})
}

// knownSince allows a day for another process's clock. A stay's id starts with the time when it was made.
func knownSince(now time.Time, records []models.Patient, stays []uuid.UUID) time.Time {
	times := []time.Time{now}
	for _, record := range records {
		times = append(times, record.CreatedAt)
	}
	for _, stay := range stays {
		times = append(times, time.Unix(stay.Time().UnixTime()))
	}
	return slices.MinFunc(times, time.Time.Compare).AddDate(0, 0, -1)
}
