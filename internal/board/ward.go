package board

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/canary"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/rota"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
	"github.com/vigil-health/vigil/internal/web"
)

// mostOnOneBoard bounds the board of all wards; a larger hospital picks a ward.
const mostOnOneBoard = 1000

type wardBoard struct {
	// Ward is empty on a board of several.
	Ward     string
	Wards    []db.BoardWardsRow
	TooMany  bool
	Patients []*patient
	Notices  []db.BoardNoticesRow
	// Late is true when what is shown may be out of date, and pages may not be going out.
	Late bool
	// Wall boards carry no names.
	Wall bool
	// Duties are the viewer's roles, with the wards on which they hold each.
	Duties map[escalation.Role][]string
}

// tally counts the patients who need someone.
type tally struct{ High, Medium, Unanswered, Overdue int }

func (w wardBoard) Tally() (counts tally) {
	count := func(into *int, holds bool) {
		if holds {
			*into++
		}
	}
	for _, p := range w.Patients {
		count(&counts.High, p.Tone() == clinical.RiskHigh)
		count(&counts.Medium, p.Tone() == clinical.RiskMedium)
		count(&counts.Unanswered, p.Unanswered() != nil)
		count(&counts.Overdue, p.Overdue())
	}
	return counts
}

func (b *Board) wardRoutes() {
	page(b, "GET /{$}", web.Clinical, "ward", b.loadWard)
	page(b, "GET /mine", web.Clinical, "mine", b.loadMine)
	page(b, "GET /wall", watchers, "wall", func(r *http.Request) (wardBoard, error) {
		board, err := b.loadWard(r)
		board.Wall = true
		// What is not loaded cannot be shown. A concern is free text, which may name the patient.
		for _, p := range board.Patients {
			p.Person = db.Patient{}
			for i, alert := range p.Alerts {
				if alert.Rule == clinical.RuleStaffConcern {
					p.Alerts[i].Summary = "Staff concern"
				}
			}
		}
		return board, err
	})
}

func (b *Board) loadWard(r *http.Request) (board wardBoard, err error) {
	board.Ward = r.URL.Query().Get("ward")
	if board.Wards, err = b.DB.BoardWards(r.Context()); err != nil {
		return board, err
	}
	var wards []string
	var patients int64
	for _, row := range board.Wards {
		if board.Ward == "" || row.Ward == board.Ward {
			wards, patients = append(wards, row.Ward), patients+row.Patients
		}
	}
	if board.TooMany = board.Ward == "" && patients > mostOnOneBoard; board.TooMany {
		wards = nil
	}
	return b.fill(r, board, db.LiveStaysOnParams{Wards: wards})
}

// loadMine goes by the rota as it stands now, so the list passes on with the shift.
func (b *Board) loadMine(r *http.Request) (board wardBoard, err error) {
	if board.Wards, err = b.DB.BoardWards(r.Context()); err != nil {
		return board, err
	}
	me, keeper := web.Principal(r.Context()).Name, rota.Rota{Policy: b.Policy}
	board.Duties = map[escalation.Role][]string{}
	for _, row := range board.Wards {
		holders, err := keeper.OnCall(r.Context(), b.DB.Queries, row.Ward, store.Now())
		if err != nil {
			return board, err
		}
		for role, person := range holders {
			if strings.EqualFold(person.Name, me) || strings.EqualFold(person.Email, me) {
				board.Duties[role] = append(board.Duties[role], row.Ward)
			}
		}
	}
	return b.fill(r, board, db.LiveStaysOnParams{Wards: slices.Concat(slices.Collect(maps.Values(board.Duties))...), OnlyPaged: true})
}

func (b *Board) fill(r *http.Request, board wardBoard, which db.LiveStaysOnParams) (wardBoard, error) {
	ids, err := b.DB.LiveStaysOn(r.Context(), which)
	if err == nil {
		err = b.audit(r, "board.read", ids...)
	}
	if err == nil {
		board.Patients, err = b.loadPatients(r.Context(), ids)
	}
	if err == nil {
		board.Notices, board.Late, err = b.loadNotices(r, board.Ward)
	}
	return board, err
}

// loadNotices leaves to the operator all of Vigil's own faults but a late canary.
func (b *Board) loadNotices(r *http.Request, ward string) (notices []db.BoardNoticesRow, late bool, err error) {
	notices, err = b.DB.BoardNotices(r.Context())
	late = slices.ContainsFunc(notices, func(notice db.BoardNoticesRow) bool { return notice.Rule == canary.RuleLate })
	return slices.DeleteFunc(notices, func(notice db.BoardNoticesRow) bool {
		return notice.ForOperator || ward != "" && notice.Ward != ward
	}), late, err
}
