package bundles

import (
	"context"
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/treatment"
	"github.com/vigil-health/vigil/internal/monitor/bundles/bundlesdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// takeTreatments completes the elements that feeds have reported, and gives the chart that the bundle then needs.
func (s Service) takeTreatments(ctx context.Context, tx *postgres.Tx, bundle *care.Bundle, charted care.Chart) (care.Chart, error) {
	reports, err := bundlesdb.New(tx).TreatmentReports(ctx, bundlesdb.TreatmentReportsParams{
		EncounterID: bundle.EncounterID, Since: bundle.TreatmentsSince().Add(-clinical.ClockSkew),
	})
	if err != nil {
		return charted, fmt.Errorf("read the treatments for bundle %s: %w", bundle.ID, err)
	}
	given := treatment.InForce(reports)
	_, loadedUntil := bundle.Span()
	charted.Treatments = given
	bundle.TakeTreatments(charted)
	if _, until := bundle.Span(); !until.After(loadedUntil) {
		return charted, nil
	}
	// A treatment has lengthened the span of readings that count.
	charted, err = s.chart(ctx, tx, bundle)
	if err != nil {
		return charted, err
	}
	charted.Treatments = given
	bundle.TakeTreatments(charted)
	return charted, nil
}

// auditFeeds records, in the sender's name, each element that a feed has completed or taken back.
func auditFeeds(ctx context.Context, tx *postgres.Tx, bundle *care.Bundle, before care.Elements) error {
	for _, element := range bundle.Elements {
		earlier := before.Named(element.Name)
		word := element.Feed
		var detail string
		switch {
		case word.At.Equal(earlier.Feed.At):
			continue
		case !word.At.IsZero():
			detail = fmt.Sprintf("%s done at %s (%s)", element.Name, word.At.Format(time.RFC3339), word.Name)
		case element.Record.Status == "" && element.DoneAt.IsZero() && element.FeedOverruledAt.Equal(earlier.FeedOverruledAt):
			word = earlier.Feed
			detail = fmt.Sprintf("%s taken back (%s no longer counts)", element.Name, word.Name)
		default:
			continue // staff or a reading took its place
		}
		role, err := bundlesdb.New(tx).RoleOfReporter(ctx, word.MessageID)
		if err != nil && !postgres.IsNoRows(err) {
			return fmt.Errorf("read who sent message %s: %w", word.MessageID, err)
		}
		tx.Audit(ctx, postgres.Entry{
			By: auth.Principal{Name: word.Sender, Role: role}, Action: "bundle.feed", EncounterID: &bundle.EncounterID,
			Detail: fmt.Sprintf("%s message %s %s", reference(bundle), word.MessageID, detail),
		})
	}
	return nil
}
