package lake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/projection/lake/lakedb"
)

const pagesAtOnce = 500

// Page is one message to one person, as it stood at one version. It does not say who they were.
type Page struct {
	RecordedAt    time.Time              `parquet:"recorded_at,timestamp(microsecond)"`
	ID            uuid.UUID              `parquet:"id,uuid"`
	Version       int64                  `parquet:"version"`
	EncounterID   *uuid.UUID             `parquet:"encounter_id"`
	EpisodeID     uuid.UUID              `parquet:"episode_id,uuid"`
	Request       int                    `parquet:"request"`
	AlertID       uuid.UUID              `parquet:"alert_id,uuid"`
	Ward          string                 `parquet:"ward,dict"`
	Rule          clinical.Rule          `parquet:"rule,dict"`
	Severity      clinical.Severity      `parquet:"severity,dict"`
	PolicyVersion clinical.PolicyVersion `parquet:"policy_version,optional"`
	Audience      triage.Audience        `parquet:"audience,dict"`
	Purpose       escalation.PageKind    `parquet:"purpose,dict"`
	Call          int                    `parquet:"call_number"`
	Step          int                    `parquet:"step"`
	Recipient     escalation.Role        `parquet:"recipient,dict"`
	Status        escalation.PageStatus  `parquet:"status,dict"`
	RequestedAt   time.Time              `parquet:"requested_at,timestamp(microsecond)"`
	CreatedAt     time.Time              `parquet:"created_at,timestamp(microsecond)"`
	DeliveredAt   *time.Time             `parquet:"delivered_at,timestamp(microsecond)"`
	DeclinedAt    *time.Time             `parquet:"declined_at,timestamp(microsecond)"`
	AnsweredAt    *time.Time             `parquet:"answered_at,timestamp(microsecond)"`
}

func (Page) kind() Kind           { return Pages }
func (p Page) identity() identity { return identity{subject: p.ID} }
func (p Page) change() change     { return change{subject: p.ID, number: p.Version} }
func (p Page) about() uuid.UUID   { return *cmp.Or(p.EncounterID, &p.AlertID) }

// statusOrder is that in which a page can pass through them, so that its version only rises.
var statusOrder = []escalation.PageStatus{escalation.Pending, escalation.Failed, escalation.Withdrawn, escalation.Shadow, escalation.Delivered}

func pageOf(stored lakedb.PagesForLakeRow) Page {
	page, request := stored.Page, stored.PageRequest
	row := Page{
		RecordedAt: page.CreatedAt, ID: page.ID, EncounterID: page.EncounterID, EpisodeID: page.EpisodeID, Request: request.Number,
		AlertID: request.AlertID, Ward: page.Ward, Rule: request.Rule, Severity: request.Severity,
		PolicyVersion: clinical.PolicyVersion(stored.PolicyVersion), Audience: stored.Audience, Purpose: page.Kind, Call: page.Call,
		Step: page.Step, Recipient: page.Recipient, Status: page.Status, RequestedAt: request.CreatedAt, CreatedAt: page.CreatedAt,
		DeliveredAt: page.DeliveredAt, DeclinedAt: page.DeclinedAt, Version: int64(1 + slices.Index(statusOrder, page.Status)),
	}
	if page.Kind == escalation.Alarm && len(stored.Answers) > 0 {
		row.AnsweredAt = &stored.Answers[0]
		row.Version++
	}
	if row.DeclinedAt != nil {
		row.Version++
	}
	for _, at := range []*time.Time{page.FailedAt, row.DeliveredAt, row.DeclinedAt, row.AnsweredAt} {
		if at != nil && at.After(row.RecordedAt) {
			row.RecordedAt = *at
		}
	}
	return row
}

func (s *sorter) sortPages(ctx context.Context, ids []uuid.UUID) error {
	for some := range slices.Chunk(ids, pagesAtOnce) {
		stored, err := lakedb.New(s.db).PagesForLake(ctx, some)
		if err != nil {
			return fmt.Errorf("read pages: %w", err)
		}
		for _, page := range stored {
			row := pageOf(page)
			s.add(routeOf(page.SubjectID), row.RecordedAt, []Row{row})
		}
		if err := s.spillIfFull(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) sortAllPages(ctx context.Context) error {
	after := uuid.Nil
	for {
		ids, err := lakedb.New(s.db).PageIDsForLake(ctx, lakedb.PageIDsForLakeParams{After: after, RowLimit: pagesAtOnce})
		if err != nil {
			return fmt.Errorf("list pages: %w", err)
		}
		if len(ids) == 0 {
			return nil
		}
		if err := s.sortPages(ctx, ids); err != nil {
			return err
		}
		after = ids[len(ids)-1]
	}
}
