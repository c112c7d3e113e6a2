package access

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/vigil-health/vigil/internal/platform/access/accessdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
)

// These keep the search from being a way to list the hospital.
const mostCandidates, shortestName = 10, 2

// Clues are what someone who is called to an emergency knows of the patient.
type Clues struct {
	Text string `query:"q" maxLength:"150" doc:"A whole MRN, or parts of the name of someone who is in hospital."`
	Ward string `query:"ward" maxLength:"100" doc:"With bed."`
	Bed  string `query:"bed" maxLength:"100"`
}

// FindCandidates says who a patient is and where, on any ward, and audits each. It needs no search server.
func FindCandidates(
	ctx context.Context, tx *postgres.Tx, hospital *policy.Policy, by auth.Principal, clues Clues,
) (found []accessdb.FindCandidatesRow, hasMore bool, err error) {
	query := accessdb.FindCandidatesParams{Text: strings.TrimSpace(clues.Text), Bed: strings.TrimSpace(clues.Bed), RowLimit: mostCandidates + 1}
	if utf8.RuneCountInString(query.Text) >= shortestName {
		query.Words = strings.Fields(strings.ReplaceAll(query.Text, ",", " "))
	}
	if query.Bed != "" {
		ward, err := wards.Find(ctx, tx, hospital, clues.Ward)
		if err != nil {
			return nil, false, err
		}
		query.Spellings = ward.Spellings()
	}
	if query.Text == "" && query.Spellings == nil {
		return nil, false, problem.Invalid("q", "give an MRN or a name, or else both a ward and a bed")
	}
	rows, err := accessdb.New(tx).FindCandidates(ctx, query)
	if err != nil {
		return nil, false, fmt.Errorf("find a patient: %w", err)
	}
	found = rows[:min(len(rows), mostCandidates)]
	for _, row := range found {
		tx.Audit(ctx, postgres.Entry{By: by, Action: "emergency_search.read", EncounterID: &row.EncounterID})
	}
	return found, len(rows) > len(found), nil
}
