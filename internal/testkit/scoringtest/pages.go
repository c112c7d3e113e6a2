package scoringtest

import (
	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Fallback is who is paged while the rota is empty.
const Fallback = "Synthetic Registrar"

// Page makes the call that is due about the stay, marks its pages as delivered, and gives the id of the newest.
func (s Stay) Page() (page uuid.UUID) {
	s.h.t.Helper()
	ctx := s.h.t.Context()
	s.h.Do(func(tx *postgres.Tx) error {
		var episode uuid.UUID
		if err := tx.QueryRow(ctx, "SELECT id FROM episodes WHERE subject_id = $1 AND closed_at IS NULL", s.ID).Scan(&episode); err != nil {
			return err
		}
		service := paging.Service{Policy: s.h.Policy, Fallback: rota.Contact{Name: Fallback}}
		if _, err := service.Advance(ctx, tx, episode, paging.Workflow); err != nil {
			return err
		}
		const deliver = `
			UPDATE pages SET status = 'delivered', attempted_at = now(), delivered_at = now(),
			    shown = (SELECT jsonb_agg(jsonb_build_object('id', a.id, 'version', a.version, 'severity', a.severity))
			             FROM alerts a WHERE a.episode_id = $1 AND a.pages)
			WHERE episode_id = $1 AND status = 'pending'`
		if _, err := tx.Exec(ctx, deliver, episode); err != nil {
			return err
		}
		return tx.QueryRow(ctx, "SELECT id FROM pages WHERE episode_id = $1 ORDER BY call DESC LIMIT 1", episode).Scan(&page)
	})
	return page
}

// Unanswered counts the stay's alerts that page, and that nobody has acknowledged.
func (s Stay) Unanswered() int {
	return s.h.Count("SELECT count(*) FROM alerts WHERE subject_id = $1 AND pages AND status = 'open'", s.ID)
}
