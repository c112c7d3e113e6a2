package board

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

// handedOver is a patient whom a hand-over is about.
type handedOver struct {
	*patient
	// hasLeft is true of someone who is no longer the next shift's to look after.
	hasLeft bool
}

// chooseStays gives them worst first.
func (b *Board) chooseStays(ctx context.Context, scope handoverScope) ([]handedOver, error) {
	rows, err := boarddb.New(b.DB).HandoverStays(ctx, boarddb.HandoverStaysParams{Role: string(scope.role), Since: scope.since})
	if err != nil {
		return nil, fmt.Errorf("read who is to be handed over: %w", err)
	}
	reach := access.ReachOf(ctx)
	rows = slices.DeleteFunc(rows, func(row boarddb.HandoverStaysRow) bool { return !scope.mayCover(row, reach) })
	if scope.ward.Name == "" && len(rows) > mostOnOneBoard {
		return nil, errTooMany
	}
	ids := make([]uuid.UUID, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
	}
	patients, err := b.reader().loadPatients(ctx, ids)
	if err != nil {
		return nil, err
	}
	var chosen []handedOver
	for _, row := range rows {
		p := patients[row.ID]
		if p == nil || !reach.Has(p.ID, p.Ward) {
			continue // erased, or moved, this moment
		}
		if scope.role != "" && !row.PagedRole && !b.mayPage(scope.role, p) {
			continue
		}
		isInCare := p.Status == clinical.Active || p.Paging != nil
		chosen = append(chosen, handedOver{p, !isInCare || !scope.isHere(row)})
	}
	slices.SortFunc(chosen, func(a, b handedOver) int { return byRisk(a.patient, b.patient) })
	return chosen, nil
}

// mayCover leaves it to the patient's alerts to say whether a role may yet be paged.
func (s handoverScope) mayCover(row boarddb.HandoverStaysRow, reach *access.Reach) bool {
	switch {
	case !reach.Has(row.ID, row.Ward):
		return false
	case s.role != "" && !row.PagedRole && !row.HasEpisode:
		return false
	case s.ward.Name != "":
		return s.isHere(row) || slices.ContainsFunc(row.WardsSince, s.isWard)
	default:
		// Of the patients beyond a limit, only those who have paged the role are its business.
		return reach.HasWard(row.Ward) || row.PagedRole || row.HasEpisode && reach.HasWard(row.PresentWard)
	}
}

func (s handoverScope) isWard(name string) bool { return slices.Contains(s.ward.Spellings(), name) }

// isHere follows the pages, which go to the present ward of a patient who has been admitted again.
func (s handoverScope) isHere(row boarddb.HandoverStaysRow) bool {
	switch {
	case s.ward.Name == "":
		return true
	case row.HasEpisode:
		return s.isWard(row.PresentWard)
	default:
		return s.isWard(row.Ward)
	}
}

// mayPage reports whether the patient's open episode has the role on one of its steps.
func (b *Board) mayPage(role escalation.Role, p *patient) bool {
	if p.Paging == nil {
		return false
	}
	ladder := b.Policy.For(p.Paging.Ward).Paging.Ladder(p.Paging.Audience, p.Paging.Severity)
	return slices.ContainsFunc(ladder, func(step escalation.Step) bool { return slices.Contains(step.Roles, role) })
}
