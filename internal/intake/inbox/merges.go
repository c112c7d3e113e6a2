package inbox

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// The operator's alerts about a merge that contradicts an earlier one, and about an ADT event that Vigil cannot carry out.
const (
	RuleMergeDisputed clinical.Rule = "merge_disputed"
	RuleADTNotApplied clinical.Rule = "adt_not_applied"
)

// merge registers a number that is new to Vigil, so that the alias holds for whatever comes under it later.
func (d *delivery) merge(ctx context.Context, event hl7.Event, sent hl7.Patient) error {
	// The other events also serve to change an account number, or an identifier that Vigil does not keep.
	onlyMerges := event == hl7.MergePatients || event == hl7.MergeRecordNumbers
	if sent.Absorbs == nil || *sent.Absorbs == sent.Identifier && !onlyMerges {
		d.note("MRG-1 names no other record, so nothing was merged")
		return nil
	}
	survivor, err := d.recordOf(ctx, numbersOf(sent)[0])
	if err != nil {
		return err
	}
	absorbed, err := d.recordOf(ctx, intake.Person{MRN: sent.Absorbs.MRN, Authority: sent.Absorbs.Authority})
	if err != nil {
		return err
	}
	return d.Intake.Merge(ctx, d.tx, d.by, survivor, absorbed)
}

func (d *delivery) recordOf(ctx context.Context, person intake.Person) (models.Patient, error) {
	known, err := Identify(ctx, d.tx, person)
	if err != nil {
		return models.Patient{}, err
	}
	if known != nil {
		return *known, nil
	}
	patient, _, err := d.Intake.Register(ctx, d.tx, d.by, person)
	return patient, err
}

// askForPerson pages the operator about a merge that was refused for contradicting another.
func (d *delivery) askForPerson(ctx context.Context, cause error) error {
	if !hl7.Event(d.message.Event).Merges() || !problem.Is(cause, problem.KindConflict) {
		return nil
	}
	subject := disputeSubject(d.message.ID)
	return d.tellOperator(ctx, subject, RuleMergeDisputed, "A merge of patient records contradicts an earlier one", "settle it with medical records")
}

// leaveToPerson pages the operator if a patient who is being watched has a visit deleted, or moved to someone else.
func (d *delivery) leaveToPerson(ctx context.Context, event hl7.Event, sent hl7.Patient) error {
	affected := sent.Identifier
	if event.Refiles() {
		if sent.Absorbs == nil || *sent.Absorbs == sent.Identifier {
			return nil
		}
		affected = *sent.Absorbs
	}
	patient, err := d.find(ctx, intake.Person{MRN: affected.MRN, Authority: affected.Authority})
	if err != nil {
		return err
	}
	stay := d.staysOf(patient).current()
	if stay == nil {
		return nil
	}
	visit := sent.FormerVisit
	if visit == "" && sent.Visit != nil {
		visit = sent.Visit.Number
	}
	if visit != "" && stay.Visit != "" && visit != stay.Visit {
		return nil
	}
	d.note("Vigil does not carry out %s, so encounter %s is unchanged and the operator is told", event, stay.ID)
	summary := fmt.Sprintf("An %s message may mean that encounter %s is under the wrong patient, or should not exist", event, stay.ID)
	subject := DoubtSubject(stay.ID)
	return d.tellOperator(ctx, subject, RuleADTNotApplied, summary, "settle it with the ward and medical records")
}

// reportUnnamed pages the operator about a sender whose ADT messages do not say what happened.
func (d *delivery) reportUnnamed(ctx context.Context) error {
	d.note("neither MSH-9 nor EVN-1 gives a trigger, so nothing was taken and the operator is told")
	summary := d.message.Sender + " sends ADT messages with no trigger, so admissions may be missed"
	return d.tellOperator(ctx, alerts.SubjectFor(RuleADTNotApplied, d.message.Sender), RuleADTNotApplied, summary, "have the sender fill MSH-9")
}

func (d *delivery) tellOperator(ctx context.Context, subjectID uuid.UUID, rule clinical.Rule, summary, action string) error {
	return alerts.Update(ctx, d.tx, d.Intake.Policy, subjectID, func(subject *alerts.Subject) error {
		subject.Audience = triage.ForOperator
		subject.Apply(clinical.Finding{
			Rule: rule, At: d.tx.Now, Severity: clinical.Urgent, Summary: summary,
			Response: fmt.Sprintf("Read inbound message %s, and %s.", d.message.ID, action),
		}, triage.Origin{Raiser: raiser})
		return nil
	})
}

func disputeSubject(messageID uuid.UUID) uuid.UUID {
	return uuid.NewSHA1(messageID, []byte(RuleMergeDisputed))
}

// DoubtSubject is that of the operator's alert that a stay may be under the wrong patient.
func DoubtSubject(stay uuid.UUID) uuid.UUID {
	return alerts.SubjectFor(RuleADTNotApplied, stay.String())
}
