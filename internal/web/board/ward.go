package board

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

// mostOnOneBoard bounds the board of all wards; a larger hospital picks a ward.
const mostOnOneBoard = 1000

// freeTextRules quote a person or a sender, who may name the patient. A wall board says this instead.
var freeTextRules = map[clinical.Rule]string{
	clinical.RuleStaffConcern:     "Staff concern",
	clinical.RuleUnreadableResult: "A result could not be read",
}

type wardBoard struct {
	// Ward is empty on a board of several.
	Ward     string
	Wards    []boarddb.BoardWardsRow
	TooMany  bool
	Patients []*patient
	Notices  notices
	// Wall boards carry no names.
	Wall bool
	// Duties are the viewer's roles, with the wards on which they hold each.
	Duties map[escalation.Role][]string
}

// tally counts the patients who need someone.
type tally struct{ High, Medium, Unanswered, Overdue int }

func (w wardBoard) Tally() (counts tally) {
	for _, p := range w.Patients {
		if p.Tone() == clinical.RiskHigh {
			counts.High++
		}
		if p.Tone() == clinical.RiskMedium {
			counts.Medium++
		}
		if len(p.Unanswered()) > 0 {
			counts.Unanswered++
		}
		if p.Overdue() {
			counts.Overdue++
		}
	}
	return counts
}

func (b *Board) wardRoutes() {
	page(b, "GET /{$}", web.Clinical, "ward", b.loadWard)
	page(b, "GET /mine", web.Clinical, "mine", b.loadMine)
	page(b, "GET /wall", watchers, "wall", b.loadWall)
}

func (b *Board) loadWard(r *http.Request) (wardBoard, error) { return b.loadLiveStays(r, wardBoard{}) }

func (b *Board) loadWall(r *http.Request) (wardBoard, error) {
	return b.loadLiveStays(r, wardBoard{Wall: true})
}

// hideIdentities drops whatever could name a patient: what is not loaded cannot be shown.
func (w wardBoard) hideIdentities() {
	w.Notices.hideIdentities()
	for _, p := range w.Patients {
		p.Person = models.Patient{}
		for i, alert := range p.Alerts {
			p.Alerts[i].Summary = cmp.Or(freeTextRules[alert.Rule], alert.Summary)
		}
	}
}

func (b *Board) loadLiveStays(r *http.Request, board wardBoard) (wardBoard, error) {
	var err error
	board.Ward = r.URL.Query().Get("ward")
	board.Wards, err = boarddb.New(b.DB).BoardWards(r.Context())
	if err != nil {
		return board, err
	}
	var wards []string
	var patients int64
	for _, row := range board.Wards {
		if board.Ward == "" || row.Ward == board.Ward {
			wards = append(wards, row.Ward)
			patients += row.Patients
		}
	}
	board.TooMany = board.Ward == "" && patients > mostOnOneBoard
	if board.TooMany {
		wards = nil
	}
	ids, err := boarddb.New(b.DB).LiveStaysOn(r.Context(), wards)
	if err != nil {
		return board, err
	}
	return b.fill(r, board, ids)
}

// loadMine goes by the rota as it stands now, so the list passes on with the shift, and by who was paged.
func (b *Board) loadMine(r *http.Request) (board wardBoard, err error) {
	ctx := r.Context()
	me := web.Principal(r.Context()).Name
	board.Wards, err = boarddb.New(b.DB).BoardWards(ctx)
	if err != nil {
		return board, err
	}
	// A result after discharge can page about a ward that has no patients.
	wards, err := boarddb.New(b.DB).WardsWithEpisodes(ctx)
	if err != nil {
		return board, err
	}
	for _, row := range board.Wards {
		wards = append(wards, row.Ward)
	}
	slices.Sort(wards)
	board.Duties = map[escalation.Role][]string{}
	for _, ward := range slices.Compact(wards) {
		holders, err := rota.Rota{Policy: b.Policy}.OnCall(ctx, b.DB, ward, postgres.Now())
		if err != nil {
			return board, err
		}
		for role, person := range holders {
			if strings.EqualFold(person.Name, me) || strings.EqualFold(person.Email, me) {
				board.Duties[role] = append(board.Duties[role], ward)
			}
		}
	}
	mine := slices.Concat(slices.Collect(maps.Values(board.Duties))...)
	ids, err := boarddb.New(b.DB).StaysPaging(ctx, boarddb.StaysPagingParams{Wards: mine, Person: me})
	if err != nil {
		return board, err
	}
	return b.fill(r, board, ids)
}

func (b *Board) fill(r *http.Request, board wardBoard, ids []uuid.UUID) (wardBoard, error) {
	var err error
	board.Patients, err = b.loadPatients(r.Context(), ids)
	if err != nil {
		return board, err
	}
	board.Notices, err = b.loadNotices(r.Context(), board.Ward)
	if err != nil {
		return board, err
	}
	if board.Wall {
		board.hideIdentities()
		return board, b.audit(r.Context(), "board.read", ids, nil)
	}
	stays := slices.Concat(ids, board.Notices.unsignedStays())
	return board, b.audit(r.Context(), "board.read", stays, board.Notices.strayResults())
}
