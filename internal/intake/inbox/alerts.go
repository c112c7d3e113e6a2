package inbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

const (
	raiser = "inbox"
	// mostQuoted bounds the results that one page spells out.
	mostQuoted = 5
)

// wardNews is what a message changed among the critical held results of stays.
type wardNews struct {
	stays []uuid.UUID
	added []*row
}

func (w *wardNews) add(r *row) {
	if !intake.Decide(intake.Origin{}, auth.Vigil, r.stay).Backfill {
		w.stays = append(w.stays, r.stay.ID)
		w.added = append(w.added, r)
	}
}

func (w *wardNews) ended(held models.HeldResult) {
	if held.Critical && held.EncounterID != nil {
		w.stays = append(w.stays, *held.EncounterID)
	}
}

func (d *delivery) alertWards(ctx context.Context, news wardNews) error {
	slices.SortFunc(news.stays, compareIDs)
	for _, stay := range slices.Compact(news.stays) {
		added := slices.DeleteFunc(slices.Clone(news.added), func(r *row) bool { return r.stay.ID != stay })
		if err := d.alertWard(ctx, stay, added); err != nil {
			return err
		}
	}
	return nil
}

// alertWard pages about the added rows, and ends the alert when the stay has no critical held result left.
func (d *delivery) alertWard(ctx context.Context, stay uuid.UUID, added []*row) error {
	// The message may go on to chart readings, and the encounter's lock comes before that of its alerts.
	if _, err := chartdb.New(d.tx).LockEncounter(ctx, stay); err != nil {
		return fmt.Errorf("lock encounter %s: %w", stay, err)
	}
	standing, err := intakedb.New(d.tx).CriticalHeldResults(ctx, intakedb.CriticalHeldResultsParams{EncounterID: stay, RowLimit: mostQuoted})
	if err != nil {
		return fmt.Errorf("read the held results of encounter %s: %w", stay, err)
	}
	return alerts.Update(ctx, d.tx, d.Intake.Policy, stay, func(subject *alerts.Subject) error {
		alert := subject.Current(clinical.RuleUnreadableResult, false)
		if len(standing) == 0 {
			subject.Resolve(alert, "", "the result was read, corrected or withdrawn")
		}
		if len(added) == 0 {
			return nil
		}
		quotes := quoteRows(added)
		// An alert has one summary, which must not lose a result that nobody has answered.
		for _, held := range standing {
			if alert != nil && alert.Status == triage.Open && held.MessageID != d.message.ID {
				quotes = append(quotes, quote(held.Label, held.Value, held.Unit, held.Flag))
			}
		}
		finding := d.unreadableFinding(quotes)
		finding.Response = fmt.Sprintf("Assess the patient now. It is not scored as critical: %s. The original is inbound message %s.",
			added[0].reason(), d.message.ID)
		finding.AlwaysNews = slices.ContainsFunc(added, func(r *row) bool { return !r.streamed })
		subject.Apply(finding, triage.Origin{Raiser: raiser})
		return nil
	})
}

func quote(label, value, unit, flag string) string {
	words := strings.Join(strings.Fields(cmp.Or(label, "A result")+" "+value+" "+unit), " ")
	if flag == "" {
		return words
	}
	return words + " (flagged " + flag + ")"
}

func quoteRows(rows []*row) (quotes []string) {
	for _, r := range rows {
		quotes = append(quotes, quote(r.Label, r.Value, r.Unit, r.Flag))
	}
	return quotes
}

func (d *delivery) unreadableFinding(quotes []string) clinical.Finding {
	summary := "Critical result, as sent: " + strings.Join(quotes[:min(len(quotes), mostQuoted)], "; ")
	if len(quotes) > mostQuoted {
		summary += "; and more"
	}
	return clinical.Finding{Rule: clinical.RuleUnreadableResult, At: d.tx.Now, Severity: clinical.Critical, Summary: summary}
}

// strayFindings are what would page about the rows that have no stay, were the patient admitted.
func (d *delivery) strayFindings(who namedPatient, rows []*row) []clinical.Finding {
	var readings []clinical.Reading
	var critical []*row
	for _, r := range rows {
		if r.pages {
			critical = append(critical, r)
		}
		if r.cause == notAdmitted {
			readings = append(readings, d.readings(r)...)
		}
	}
	clinical.FlagInvertedPressures(readings)
	findings := d.Intake.Dangers(noWard, who.forRules(), readings)
	if len(critical) > 0 {
		findings = slices.Insert(findings, 0, d.unreadableFinding(quoteRows(critical)))
	}
	whom := "MRN " + who.mrns[0]
	if who.ward != "" {
		whom += ", sent from " + who.ward
	}
	for i, found := range findings {
		// The readings are not stored, so the alert cannot cite them.
		findings[i] = clinical.Finding{
			Rule: found.Rule, At: d.tx.Now, Severity: found.Severity,
			Summary:  fmt.Sprintf("%s, for a patient who is not admitted: %s", found.Summary, whom),
			Response: fmt.Sprintf("Reach the patient now. The original is inbound message %s.", d.message.ID),
		}
	}
	return findings
}

// alertStray keeps a message's own alerts in step with those of its rows that have no stay.
func (d *delivery) alertStray(ctx context.Context, who namedPatient, rows []*row) error {
	stray := slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.stay != nil || r.superseded })
	findings := d.strayFindings(who, stray)
	if len(findings) == 0 && !d.again {
		return nil
	}
	ending := "the result was corrected or withdrawn"
	if slices.ContainsFunc(rows, func(r *row) bool { return r.stay != nil }) {
		ending = "the patient was admitted"
	}
	id := straySubject(d.message.ID, who.number)
	isNews := slices.ContainsFunc(stray, func(r *row) bool { return r.changed })
	return alerts.Update(ctx, d.tx, d.Intake.Policy, id, func(subject *alerts.Subject) error {
		subject.Audience = triage.ForStrayResult
		for _, finding := range findings {
			if current := subject.Current(finding.Rule, false); isNews && (current == nil || finding.Severity.Above(current.Severity)) {
				// The findings are of one moment, so they make one page.
				subject.Apply(finding, triage.Origin{Raiser: raiser, Seq: d.tx.Now.UnixMicro()})
			}
		}
		for _, alert := range subject.Alerts {
			if !slices.ContainsFunc(findings, func(finding clinical.Finding) bool { return finding.Rule == alert.Rule }) {
				subject.Resolve(alert, d.by.Name, ending)
			}
		}
		return nil
	})
}

// straySubject is that of the alerts about one of a message's patients, counted from 0, who has no stay.
func straySubject(messageID uuid.UUID, number int) uuid.UUID {
	if number == 0 {
		return messageID
	}
	return uuid.NewSHA1(messageID, []byte(strconv.Itoa(number)))
}
