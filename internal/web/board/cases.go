package board

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/web"
)

type casesPage struct {
	web.List[parkedRecord]
	Kinds []recovery.RecordCount
}

// parkedRecord shows the cases of one record as one.
type parkedRecord struct {
	// Case is its first.
	recovery.Case
	Standings []standing
}

// standing is the groups whose cases of a record are alike, and the first of those cases.
type standing struct {
	recovery.Case
	Groups []string
}

type casePage struct {
	Operations
	recovery.CaseDetail
	// All are the cases of its record, its own first.
	All []recovery.Case
	// Open is the case through which the record is decided: its own, unless only others are open.
	Open *recovery.Case
	// InUse is the correction that a retry would use, and Retried is that or else the original.
	InUse   *recovery.EditedRecord
	Retried recovery.ParkedRecord
}

func parkedRecordOf(cases recovery.RecordCases) parkedRecord {
	shown := parkedRecord{Case: cases[0]}
	for _, c := range cases {
		alike := slices.IndexFunc(shown.Standings, func(s standing) bool {
			return s.CauseCode == c.CauseCode && s.Status == c.Status && s.RetryFailed == c.RetryFailed
		})
		if alike < 0 {
			alike = len(shown.Standings)
			shown.Standings = append(shown.Standings, standing{Case: c})
		}
		shown.Standings[alike].Groups = append(shown.Standings[alike].Groups, c.Group)
	}
	return shown
}

func (b *Board) loadCases(r *http.Request) (casesPage, error) {
	asked := r.URL.Query()
	filter := recovery.Filter{
		Group:     asked.Get("group"),
		Topic:     events.Topic(asked.Get("topic")),
		CauseCode: problem.CauseCode(asked.Get("cause_code")),
		Status:    recovery.Status(cmp.Or(asked.Get("status"), "open")),
	}
	params := listParams(r, shortList)
	number := func(cases recovery.RecordCases) int64 { return cases[0].Number }
	list, err := web.ListPage(params, 0, parkedRecordOf, number, func(after int64) ([]recovery.RecordCases, error) {
		return b.Cases.ListRecords(r.Context(), filter, after, params.Fetch())
	})
	if err != nil {
		return casesPage{}, err
	}
	kinds, err := b.Cases.CountRecords(r.Context())
	return casesPage{List: list, Kinds: kinds}, err
}

func (b *Board) loadCase(r *http.Request) (casePage, error) {
	id, err := pathID(r, "case")
	if err != nil {
		return casePage{}, err
	}
	detail, err := b.Cases.Show(r.Context(), web.Principal(r.Context()), id)
	if err != nil {
		return casePage{}, err
	}
	shown := casePage{Operations: b.Operations, CaseDetail: detail, Retried: detail.Record}
	shown.All = append([]recovery.Case{detail.Case}, detail.Others...)
	open := slices.IndexFunc(shown.All, func(c recovery.Case) bool { return c.ClosedAt == nil })
	if open < 0 {
		return shown, nil
	}
	shown.Open = &shown.All[open]
	for _, edit := range detail.Edits {
		if shown.Open.EditID != nil && *shown.Open.EditID == edit.ID {
			shown.InUse = &edit
			shown.Retried = edit.ParkedRecord
		}
	}
	return shown, nil
}
