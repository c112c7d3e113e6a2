package inbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// holdAgain brings the held results, and their messages, into line with a result that has been read again.
func (r *rereading) holdAgain(ctx context.Context, v *revision) error {
	s := v.standing
	isHistory, err := intakedb.New(r.tx).HasLaterCodeMention(ctx, intakedb.HasLaterCodeMentionParams{
		ChangeID: r.ID, Patient: s.patient, At: s.at(), Family: s.family,
	})
	if err != nil {
		return fmt.Errorf("look for a later result: %w", err)
	}
	isHistory = isHistory || v.home != nil && r.isPast(v)
	for _, version := range v.versions {
		for _, sent := range version.rows {
			v.classify(version, sent, isHistory)
			if r.precedesPolicy(version) {
				sent.keepAlert(version.before[sent.Position])
			}
		}
		if err := r.keepRows(ctx, version); err != nil {
			return err
		}
	}
	return nil
}

func (v *revision) classify(s *statement, r *row, isHistory bool) {
	s.classify(s.who, r)
	before := s.before[r.Position]
	if isHistory && (before == nil || !before.Critical) {
		r.pages = false
		if r.cause == flagged || r.cause == ignored && !r.withdraws() {
			r.cause = ""
		}
	}
	switch {
	case s != v.standing && (r.cause != "" || v.standing.withdraws() && len(v.formerIDs) == 0):
		// It stays as a superseded row, since nothing on the chart would keep a resend off it.
		r.superseded = true
		r.pages = false
		if r.cause == "" {
			r.cause = ignored
		}
	case s == v.standing && v.overruled != nil && v.leavesOut(r):
		r.cause = ignored
		r.pages = false
		r.overruled = fmt.Sprintf("a clinician changed it while it was read as %s, and that stands", v.overruled.Measure.Definition().Label)
	}
}

// keepAlert leaves standing the alert about a result that is charted as history, since no scorer will raise another.
func (r *row) keepAlert(before *models.HeldResult) {
	if before == nil || !before.Critical || r.superseded || r.withdraws() {
		return
	}
	r.pages = true
	if r.cause == "" {
		r.cause = flagged
		r.isHistory = true
	}
}

// leavesOut reports whether a row has a measure that is not on the chart.
func (v *revision) leavesOut(r *row) bool {
	for _, reading := range readingsOf(r) {
		_, isLinked := v.readings[reading.Measure]
		isWanted := slices.ContainsFunc(v.wanted, func(wanted wantedReading) bool { return wanted.Measure == reading.Measure })
		if !isLinked && !isWanted {
			return true
		}
	}
	return false
}

func (r *rereading) keepRows(ctx context.Context, s *statement) error {
	needsKeeping := func(sent *row) bool { return sent.cause != "" }
	if len(s.before) == 0 && !s.isHeld() && !slices.ContainsFunc(s.rows, needsKeeping) {
		return nil
	}
	ended := []string{string(awaitsCode(r.Sender, r.Code))}
	// Only a run of the whole message can judge what pages for a patient who is not admitted, so the rows are left to that.
	isNews := s.isHeld() || r.tx.Now.Sub(s.at()) <= day
	needsRun := s.stay() == nil && isNews && !r.precedesPolicy(s)
	var ward wardNews
	for _, sent := range s.rows {
		before := s.before[sent.Position]
		if before != nil {
			ended = append(ended, string(awaitedBy(r.Sender, *before)))
		}
		if before != nil && before.Dismissed && !sent.superseded {
			if sent.cause == cause(before.Cause) {
				continue
			}
			if err := intakedb.New(r.tx.Later).DeleteHeldResult(ctx, before.ID); err != nil {
				return fmt.Errorf("release a dismissed result: %w", err)
			}
			before = nil
		}
		if needsRun && !sent.superseded && !sent.withdraws() {
			sent.changed = before == nil || cause(before.Cause) != sent.cause
		} else if err := s.keep(ctx, sent, before, &ward); err != nil {
			return fmt.Errorf("hold a result: %w", err)
		}
		s.await(s.who, sent)
	}
	if err := s.alertWards(ctx, ward); err != nil {
		return err
	}
	s.again = !slices.ContainsFunc(s.rows, func(sent *row) bool { return sent.changed })
	if err := s.awaitCodes(ctx); err != nil {
		return err
	}
	if !s.stored {
		if err := s.store(ctx, s.status()); err != nil {
			return err
		}
	}
	return r.changeAwaits(ctx, s, ended, needsRun)
}

func awaitedBy(sender string, held models.HeldResult) intake.Awaited {
	switch cause(held.Cause) {
	case unmapped:
		return intake.Awaited("code " + sender + " " + held.Code)
	case unreadable:
		return awaitsOperator
	default:
		return ""
	}
}

// changeAwaits does not run the message again, which could put its other results back over their later versions.
func (r *rereading) changeAwaits(ctx context.Context, s *statement, ended []string, needsRun bool) error {
	change := intakedb.ChangeAwaitsParams{ID: s.message.ID, Ended: ended, Added: []string{}, Notes: append([]string{}, s.notes...)}
	for _, awaited := range s.awaits {
		change.Added = append(change.Added, string(awaited))
	}
	queries := intakedb.New(r.tx.Later)
	if err := queries.ChangeAwaits(ctx, change); err != nil {
		return fmt.Errorf("update message %s: %w", s.message.ID, err)
	}
	return queries.SettleByAwaits(ctx, intakedb.SettleByAwaitsParams{ID: s.message.ID, RunAgain: needsRun})
}
