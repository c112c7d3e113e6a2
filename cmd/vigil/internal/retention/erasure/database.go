package erasure

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention"
	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/retentiondb"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/outbound"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/web"
)

// EraseReadings is retention's last step, taken now.
func (a *Activities) EraseReadings(ctx context.Context, id uuid.UUID) error {
	return a.step(ctx, id, func(erasure) error {
		_, err := retention.DeleteRemains(ctx, a.DB)
		return err
	})
}

// EraseFromScoreLists takes the stays out of lists that they share with others.
func (a *Activities) EraseFromScoreLists(ctx context.Context, id uuid.UUID) error {
	return a.step(ctx, id, func(e erasure) error {
		return scoring.EraseFromChanges(ctx, a.DB, e.ids.of(ofStay), e.KnownSince, e.RecheckAt)
	})
}

// EraseMessages reads every message that is kept, since nothing lists a patient's.
func (a *Activities) EraseMessages(ctx context.Context, id uuid.UUID) error {
	return a.step(ctx, id, func(e erasure) error {
		sought := inbox.Sought{Records: e.who.Records, Identifiers: e.who.Identifiers, IDs: e.ids.of(ofPatient, ofStay), Before: e.RequestedAt}
		return inbox.FindMessages(ctx, a.DB, sought, func(found []inbox.Found) error {
			return a.DB.InTx(ctx, func(tx *postgres.Tx) error { return eraseMessages(ctx, tx, id, found) })
		})
	})
}

func eraseMessages(ctx context.Context, tx *postgres.Tx, erasureID uuid.UUID, found []inbox.Found) error {
	var messages, subjects []uuid.UUID
	for _, message := range found {
		messages = append(messages, message.ID)
		subjects = append(subjects, message.Subjects...)
	}
	if err := inbox.EraseMessages(ctx, tx, found); err != nil {
		return err
	}
	queries := retentiondb.New(tx)
	subjects, err := queries.SubjectsWithAlerts(ctx, subjects)
	if err != nil {
		return err
	}
	if err := alerts.LockOut(ctx, tx, subjects); err != nil {
		return err
	}
	for _, subject := range subjects {
		isPaging, err := queries.IsStillPaging(ctx, []uuid.UUID{subject})
		if err != nil {
			return err
		}
		if isPaging {
			return fmt.Errorf("someone is being paged about a result that came for the patient outside any stay: resolve the alerts of subject %s", subject)
		}
	}
	if err := queries.NoteIDsOfSubjects(ctx, retentiondb.NoteIDsOfSubjectsParams{ErasureID: erasureID, Subjects: subjects}); err != nil {
		return err
	}
	if err := noteIDs(ctx, tx, erasureID, ofOther, messages); err != nil {
		return err
	}
	if err := queries.NoteKnownSince(ctx, retentiondb.NoteKnownSinceParams{ID: erasureID, Since: found[0].ReceivedAt}); err != nil {
		return err
	}
	return retention.DeleteSubjects(ctx, tx, subjects)
}

// EraseFromQueues takes what is on its way somewhere, or is kept in case a sender asks again.
func (a *Activities) EraseFromQueues(ctx context.Context, id uuid.UUID) error {
	return a.step(ctx, id, func(e erasure) error {
		names := e.who.names()
		if err := postgres.DeleteEventsAbout(ctx, a.DB, e.ids.of(ofStay, ofSubject)); err != nil {
			return err
		}
		if err := recovery.EraseCases(ctx, a.DB, func(text []byte) bool { return e.ids.appearIn(text) || names(text) || e.isReportedIn(text) }); err != nil {
			return err
		}
		if err := web.EraseAnswers(ctx, a.DB, e.ids.appearIn, names); err != nil {
			return err
		}
		return a.DB.InTx(ctx, func(tx *postgres.Tx) error {
			for _, stay := range e.ids.of(ofStay) {
				if err := outbound.DeleteStay(ctx, tx, stay); err != nil {
					return err
				}
			}
			return outbound.ErasePatients(ctx, tx, e.ids.of(ofPatient), e.who.words())
		})
	})
}

func (e erasure) isReportedIn(text []byte) bool {
	return slices.ContainsFunc(e.who.Reported, func(patient reporting.Patient) bool {
		return bytes.Contains(text, fmt.Appendf(nil, `"PatientId":%q`, patient.ID)) && bytes.Contains(text, []byte(patient.FacilityID))
	})
}

// EraseFromAuditTrail keeps who did what and when.
func (a *Activities) EraseFromAuditTrail(ctx context.Context, id uuid.UUID) error {
	return a.step(ctx, id, func(e erasure) error {
		return postgres.EraseAuditText(ctx, a.DB, id, e.who.words())
	})
}
