package api

import (
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web"
)

// Measurement is a value as its sender has it.
type Measurement struct {
	Value       web.Scalar      `json:"value" doc:"A number, a bound such as \">15\", a boolean, an ACVPU letter, one of a coded measure's values, \"NT\", \"refused\", \"not_measurable\", or shorthand such as \"2L NC\"."`
	Unit        string          `json:"unit,omitempty" doc:"Needed for a laboratory value or a temperature. Any other defaults to the canonical unit, so a weight to kg."`
	EffectiveAt time.Time       `json:"effective_at,omitzero" doc:"When it was taken or collected. Defaults to now."`
	Source      clinical.Source `json:"source,omitempty" enum:"manual,lab,monitor" doc:"Defaults to monitor for a device's token, otherwise manual."`
}

// NewReading is one reading to record.
type NewReading struct {
	Measure string `json:"measure" doc:"A name from GET /measures, or blood_pressure for a value such as \"120/80\"."`
	Measurement
	DayOnly bool `json:"day_only,omitempty" doc:"Only the date is known: the reading is kept and not scored."`
}

// Submission is readings for one encounter. It is stored whole or not at all.
type Submission struct {
	Observations []NewReading `json:"observations" minItems:"1" nullable:"false" doc:"At most 10,000, and 500 for one time."`
	Backfill     bool         `json:"backfill,omitempty" doc:"History: it is scored, and pages no one. Every reading of a backfill stay is history."`
}

// Receipt says what became of a submission.
type Receipt struct {
	Accepted    int           `json:"accepted" doc:"Readings newly stored, implausible ones included."`
	Duplicates  int           `json:"duplicates" doc:"Readings that were already stored."`
	Implausible int           `json:"implausible" doc:"Readings stored but not scored: measure these again."`
	Items       []ReceiptItem `json:"items" doc:"In the order sent. Where shorthand gives several readings, the further ones follow at the end."`
}

// ReceiptItem is one reading's part of a receipt.
type ReceiptItem struct {
	ID          uuid.UUID     `json:"id"`
	Flag        clinical.Flag `json:"flag,omitempty"`
	Duplicate   bool          `json:"duplicate,omitempty"`
	AssumedUnit clinical.Unit `json:"assumed_unit,omitempty" doc:"Given for a weight that stated no unit."`
}

// Amendment replaces a reading's value. Its unit and time default to the original's.
type Amendment struct {
	Measurement
	Reason
}

// Reading is a stored observation with its provenance.
type Reading struct {
	events.Observation
	Backfill   bool       `json:"backfill,omitempty"`
	RecordedAt time.Time  `json:"recorded_at"`
	RecordedBy string     `json:"recorded_by"`
	EndedAt    *time.Time `json:"ended_at,omitempty"`
	EndedBy    string     `json:"ended_by,omitempty"`
	EndReason  string     `json:"end_reason,omitempty"`
}

func readingOf(row models.Observation) Reading {
	return Reading{
		Observation: chart.Observation(row), Backfill: row.Backfill, RecordedAt: row.RecordedAt, RecordedBy: row.RecordedBy,
		EndedAt: row.EndedAt, EndedBy: row.EndedBy, EndReason: row.EndReason,
	}
}

func (m Measurement) raw() clinical.RawReading {
	return clinical.RawReading{Value: string(m.Value), Unit: m.Unit, At: m.EffectiveAt, Source: m.Source}
}

func (r routes) observations(router *web.Router) {
	web.Route(router, web.Operation{
		Route: "POST /encounters/{id}/observations", Summary: "Record readings", Roles: web.Senders, Status: http.StatusCreated,
	}, r.record)
	web.Route(router, web.Operation{
		Route: "GET /encounters/{id}/observations", Summary: "List readings, oldest first", Roles: web.Clinical,
	}, r.listObservations)
	web.Route(router, web.Operation{
		Route: "POST /observations/{id}/amend", Summary: "Replace a reading, keeping the original", Roles: web.Recorders, Status: http.StatusCreated,
	},
		func(ctx context.Context, by auth.Principal, in *WithBody[Amendment]) (*web.Reply[Reading], error) {
			return web.ReplyWith(web.Transact(ctx, r.senders, func(tx *postgres.Tx) (Reading, error) {
				if err := checkCorrector(ctx, tx, by, in.ID); err != nil {
					return Reading{}, err
				}
				row, err := r.intake.Amend(ctx, tx, by, in.ID, in.Body.raw(), in.Body.Reason.Reason)
				if err != nil {
					return Reading{}, err
				}
				return readingOf(row), nil
			}))
		})
	web.Route(router, web.Operation{Route: "POST /observations/{id}/withdraw", Summary: "Take a reading out of force", Roles: web.Recorders},
		func(ctx context.Context, by auth.Principal, in *WithBody[Reason]) (*web.Reply[Reading], error) {
			return web.ReplyWith(web.Transact(ctx, r.senders, func(tx *postgres.Tx) (Reading, error) {
				if err := checkCorrector(ctx, tx, by, in.ID); err != nil {
					return Reading{}, err
				}
				row, err := r.intake.Withdraw(ctx, tx, by, in.ID, in.Body.Reason)
				if err != nil {
					return Reading{}, err
				}
				return readingOf(row), nil
			}))
		})
}

// mostInGroup keeps a large submission from delaying the answers to small ones.
const mostInGroup = 100

type recordRequest struct {
	ByID
	web.Idempotent
	Body Submission
}

func (r routes) record(ctx context.Context, by auth.Principal, in *recordRequest) (*web.Reply[Receipt], error) {
	if in.Body.Backfill {
		if err := r.gate.Check(ctx); err != nil {
			return nil, err
		}
	}
	readings, err := in.Body.readings()
	if err != nil {
		return nil, err
	}
	submission := intake.Submission{EncounterID: in.ID, Backfill: in.Body.Backfill, Readings: readings}
	submission.Reenter = !in.Body.Backfill && by.Is(auth.Nurse, auth.Physician)
	transaction := func(ctx context.Context, work func(context.Context, *postgres.Tx) error) error {
		if len(submission.Readings) > mostInGroup {
			return r.senders.InTx(ctx, func(tx *postgres.Tx) error { return work(ctx, tx) })
		}
		inTx := r.group.InTx
		if submission.MayPage() {
			inTx = r.group.InTxAtOnce
		}
		return inTx(ctx, in.ID, func(ctx context.Context, tx *postgres.Tx, locked *models.Encounter) error {
			submission.Locked = locked
			return work(ctx, tx)
		})
	}
	return web.ReplyWith(web.OnceIn(ctx, r.senders, transaction, by, in.Key, in, func(ctx context.Context, tx *postgres.Tx) (Receipt, error) {
		outcomes, err := r.intake.Record(ctx, tx, by, submission)
		if err != nil {
			return Receipt{}, err
		}
		return receiptOf(outcomes), nil
	}))
}

func receiptOf(outcomes []intake.Outcome) Receipt {
	receipt := Receipt{Items: make([]ReceiptItem, len(outcomes))}
	for i, outcome := range outcomes {
		receipt.Items[i] = ReceiptItem{ID: outcome.Reading.ID, Flag: outcome.Reading.Flag, Duplicate: outcome.Duplicate, AssumedUnit: outcome.Reading.AssumedUnit()}
		if outcome.Duplicate {
			receipt.Duplicates++
			continue
		}
		receipt.Accepted++
		if outcome.Reading.Flag == clinical.Implausible {
			receipt.Implausible++
		}
	}
	return receipt
}

type observationQuery struct {
	OfStay
	Measure string `query:"measure"`
	History bool   `query:"history" doc:"Include amended and withdrawn readings."`
}

func (r routes) listObservations(ctx context.Context, by auth.Principal, in *observationQuery) (*web.Reply[web.List[Reading]], error) {
	var measure clinical.Measure
	if in.Measure != "" {
		parsed, err := clinical.ParseMeasure(in.Measure)
		if err != nil {
			return nil, err
		}
		measure = parsed
	}
	position := func(row models.Observation) timedID { return timedID{row.EffectiveAt, row.ID} }
	query := func(tx *postgres.Tx, after timedID) ([]models.Observation, error) {
		if measure == "" {
			return chartdb.New(tx).ListObservations(ctx, chartdb.ListObservationsParams{
				EncounterID: in.ID, AfterTime: after.At, AfterID: after.ID, WithEnded: in.History, RowLimit: in.Fetch(),
			})
		}
		return chartdb.New(tx).ListSeries(ctx, chartdb.ListSeriesParams{
			EncounterID: in.ID, AfterTime: after.At, AfterID: after.ID, Measure: string(measure), WithEnded: in.History, RowLimit: int64(in.Fetch()),
		})
	}
	return listOfStay(ctx, r.db, by, "observation.read", in.OfStay, readingOf, position, query)
}
