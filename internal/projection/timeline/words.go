package timeline

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/projection/timeline/timelinedb"
)

var changeWords = map[triage.ChangeKind]string{
	triage.WasRaised:       "Alert raised",
	triage.Worsened:        "Got worse",
	triage.Persisted:       "Asked again for an answer",
	triage.Eased:           "Eased",
	triage.WasAcknowledged: "Acknowledged",
	triage.AnsweredEarlier: "Answered as it stood earlier, which does not cover what it says now",
	triage.WasNoted:        "Note added",
	triage.WasSnoozed:      "Snoozed",
	triage.WasSilenced:     "Stopped paging",
	triage.WasResolved:     "Resolved",
	triage.WasCorrected:    "Corrected after a reading was amended or withdrawn",
	triage.WasRestated:     "Now reads",
	triage.WasRetracted:    "Retracted",
	triage.WasRedelivered:  "Pages sent again",
	triage.WasEscalated:    "Escalated to the next step",
	triage.WasDeclined:     "Page declined",
	triage.WentUndelivered: "Page could not be delivered",
	triage.WasPagedAgain:   "Calling again, as no page had shown this",
}

func ofChange(row timelinedb.StayTimelineRow, zone *time.Location) Entry {
	kind := triage.ChangeKind(row.Kind)
	heading := changeWords[kind]
	if kind == triage.WasSnoozed && row.OtherTime != nil {
		heading += " until " + clock(*row.OtherTime, zone)
	}
	if row.Source == "history" {
		heading += " (from past readings; nobody was paged)"
	}
	return Entry{Kind: row.Kind, Actor: row.Actor, Severity: clinical.Severity(row.Grade), Text: withNote(heading+": "+row.What, row.Note)}
}

func withNote(text, note string) string {
	if note == "" {
		return text
	}
	return text + " — " + note
}

func ofResponse(row timelinedb.StayTimelineRow, zone *time.Location) Entry {
	text := response.Words(response.Step(row.Kind), response.Choice(row.What))
	if row.OtherTime.Before(row.At) {
		text += " (at " + clock(*row.OtherTime, zone) + ")"
	}
	if row.Grade == "withdrawn" {
		text = "(Later taken back) " + text
	}
	return Entry{Kind: "response", Actor: row.Actor, Text: withNote(text, row.Note)}
}

func ofWithdrawal(row timelinedb.StayTimelineRow) Entry {
	text := "Taken back as a mistake: " + response.Words(response.Step(row.Kind), response.Choice(row.What))
	return Entry{Kind: "response_withdrawn", Actor: row.Actor, Text: withNote(text, row.Note)}
}

var deliveryWords = map[escalation.PageStatus]string{
	escalation.Pending:   "not yet delivered",
	escalation.Delivered: "delivered",
	escalation.Failed:    "could not be delivered",
	escalation.Withdrawn: "not sent, as it was no longer needed",
	escalation.Shadow:    "not sent, as the ward is in shadow",
}

func ofPage(row timelinedb.StayTimelineRow) Entry {
	role := row.What
	person := row.Note
	delivery := deliveryWords[escalation.PageStatus(row.Grade)]
	if escalation.PageKind(row.Kind) == escalation.Correction {
		return Entry{Kind: "page", Text: fmt.Sprintf("Correction to the %s (%s): %s", role, person, delivery)}
	}
	return Entry{Kind: "page", Text: fmt.Sprintf("Page to the %s (%s), step %d: %s", role, person, row.Step, delivery)}
}

var actionWords = map[string]string{
	"access.emergency":              "Chart opened in an emergency",
	"access.page":                   "Chart opened",
	"encounter.discharge_cancelled": "Discharge cancelled",
	"encounter.admission_cancelled": "Admission cancelled",
	"encounter.patient_updated":     "Patient's details changed",
	"observation.amend":             "Reading amended",
	"observation.withdraw":          "Reading withdrawn",
	"bundle.open":                   "Sepsis bundle started",
	"bundle.record":                 "Sepsis bundle",
	"bundle.feed":                   "Sepsis bundle, from the feed",
	"bundle.rule_out":               "Sepsis ruled out",
	"bundle.take_back":              "Sepsis bundle ended",
	"summary.draft":                 "Discharge summary drafted",
	"summary.signed":                "Discharge summary signed",
	"summary.superseded":            "Discharge summary superseded",
	"summary.withdrawn":             "Discharge summary withdrawn",
}

// ownIDs are the references that audit details start with, which mean nothing to a clinician.
var ownIDs = regexp.MustCompile(`\w+ [0-9a-f]{8}-[0-9a-f-]{27}:? ?`)

// bundleWords follow the title of a bundle that is not for sepsis.
var bundleWords = map[string]string{
	"bundle.open": " started", "bundle.feed": ", from the feed", "bundle.rule_out": " cancelled", "bundle.take_back": " ended",
}

// cutBundleTitle finds the title that such a bundle's audit details give before its id.
func cutBundleTitle(row timelinedb.StayTimelineRow) (title, rest string, found bool) {
	id := ownIDs.FindStringIndex(row.Note)
	if !strings.HasPrefix(row.Kind, "bundle.") || id == nil || id[0] == 0 {
		return "", "", false
	}
	return strings.TrimSuffix(row.Note[:id[0]], ": "), row.Note[id[0]:], true
}

func ofAction(row timelinedb.StayTimelineRow) Entry {
	entry := Entry{Kind: strings.ReplaceAll(strings.TrimPrefix(row.Kind, "encounter."), ".", "_")}
	plain := spaced(entry.Kind)
	entry.Text = cmp.Or(actionWords[row.Kind], strings.ToUpper(plain[:1])+plain[1:])
	note := row.Note
	if title, rest, isTitled := cutBundleTitle(row); isTitled {
		entry.Text = title + bundleWords[row.Kind]
		note = rest
	}
	if detail := strings.Trim(ownIDs.ReplaceAllString(note, ""), ": "); detail != "" {
		entry.Text += ": " + detail
	}
	if row.Actor != auth.Vigil.Name {
		entry.Actor = row.Actor
	}
	return entry
}
