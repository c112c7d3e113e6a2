package inbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// A preview stops at whichever of these comes first.
const (
	mostPreviewed   = 50
	previewPatience = 3 * time.Second
)

// Preview is what a change of mapping would do to the code's newest results. It names no patient.
type Preview struct {
	Tally
	Implausible int               `json:"implausible" doc:"Readings that would be kept and not scored. Many suggest the wrong measure or unit."`
	Pages       int               `json:"pages" doc:"Results that would page by themselves."`
	Complete    bool              `json:"complete" doc:"False if there may be older results, which the change would reach too."`
	Results     []PreviewedResult `json:"results" doc:"Newest first."`
}

// PreviewedResult is a result in its sender's words, and what would become of it.
type PreviewedResult struct {
	MessageID   uuid.UUID `json:"message_id"`
	EffectiveAt time.Time `json:"effective_at"`
	Label       string    `json:"label"`
	Value       string    `json:"value"`
	Unit        string    `json:"unit,omitempty"`

	Charts    []PreviewedReading `json:"charts" doc:"What would be put on the chart."`
	Keeps     []PreviewedReading `json:"keeps" doc:"What is on the chart, and would stay."`
	Withdraws []PreviewedReading `json:"withdraws" doc:"What would be withdrawn or amended."`
	Reason    string             `json:"reason,omitempty" doc:"Why it would not be charted."`
	Pages     []string           `json:"pages" doc:"What would page."`
}

// PreviewedReading is a value as the chart has it, after conversion.
type PreviewedReading struct {
	Measure     clinical.Measure `json:"measure"`
	Value       string           `json:"value"`
	Unit        clinical.Unit    `json:"unit,omitempty"`
	Text        string           `json:"text" doc:"The three, as the board shows them."`
	Implausible bool             `json:"implausible"`
}

func previewed(reading clinical.Reading) PreviewedReading {
	return PreviewedReading{
		Measure: reading.Measure, Value: string(reading.Comparator) + reading.Value.String(), Unit: reading.Unit(),
		Text: reading.Measure.Definition().Label + " " + reading.Display(), Implausible: reading.Flag == clinical.Implausible,
	}
}

// PreviewMap changes nothing, and audits the results that it shows.
func (i Inbox) PreviewMap(ctx context.Context, tx *postgres.Tx, by auth.Principal, sent Mapping) (Preview, error) {
	mapping, err := sent.checked()
	if err != nil {
		return Preview{}, err
	}
	return i.preview(ctx, tx, by, sent.code(), mapping)
}

// PreviewUnmap is PreviewMap for the removal of a mapping.
func (i Inbox) PreviewUnmap(ctx context.Context, tx *postgres.Tx, by auth.Principal, code SenderCode) (Preview, error) {
	return i.preview(ctx, tx, by, code, nil)
}

func (i Inbox) preview(ctx context.Context, tx *postgres.Tx, by auth.Principal, code SenderCode, mapping *terminology.Mapping) (Preview, error) {
	r, err := i.rehearse(ctx, tx, code, mapping)
	if err != nil {
		return Preview{}, err
	}
	statements, isComplete, err := r.sample(ctx)
	if err != nil {
		return Preview{}, err
	}
	results := resultsOf(statements)
	preview := Preview{Complete: isComplete && len(results) <= mostPreviewed, Results: []PreviewedResult{}}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "code.preview", Detail: fmt.Sprintf("%s as %s", code, describe(mapping))})
	// hasNewer has the patients of whom a result has been shown. It would be charted first, and make the rest history.
	hasNewer := map[string]bool{}
	for _, result := range results[:min(len(results), mostPreviewed)] {
		v, err := r.plan(ctx, result)
		if err != nil {
			return Preview{}, err
		}
		s := v.standing
		if s.withdraws() && len(v.withdrawn) == 0 {
			continue
		}
		preview.show(r.previewResult(v, hasNewer[string(s.patient)]), v.tally())
		hasNewer[string(s.patient)] = hasNewer[string(s.patient)] || len(v.wanted) > 0 || v.heldRow() != nil
		tx.Audit(ctx, postgres.Entry{
			By: by, Action: "message.read", EncounterID: s.rows[0].stayID(), Detail: "message " + s.source.ID.String() + ", in a preview",
		})
	}
	return preview, nil
}

// rehearse is a rereading by a mapping that is not stored.
func (i Inbox) rehearse(ctx context.Context, tx *postgres.Tx, code SenderCode, mapping *terminology.Mapping) (*rereading, error) {
	change := &Change{SenderCode: code}
	row, err := intakedb.New(tx).GetCodeChange(ctx, intakedb.GetCodeChangeParams{
		Sender: code.Sender, System: string(code.Code.System), Code: code.Code.Code,
	})
	if err == nil {
		change, err = changeOf(row)
	}
	if err != nil && !postgres.IsNoRows(err) {
		return nil, fmt.Errorf("read a code's earlier mappings: %w", err)
	}
	r, err := i.newRereading(ctx, tx, change)
	if err != nil {
		return nil, err
	}
	r.former = append(r.former, r.inForce)
	r.inForce = r.inForce.with(code.Code, mapping)
	return r, nil
}

// sample takes the newest messages. If a busy sender's have few of the code, the held ones are likelier to.
func (r *rereading) sample(ctx context.Context) (statements []*statement, isComplete bool, err error) {
	query := intakedb.MessagesOfSenderParams{Before: uuid.Max}
	start := time.Now()
	for len(statements) < mostPreviewed && time.Since(start) < previewPatience {
		query.OnlyHeld = time.Since(start) > previewPatience/2
		messages, err := r.nextMessages(ctx, query)
		if err != nil {
			return nil, false, err
		}
		if len(messages) == 0 {
			isComplete = !query.OnlyHeld
			break
		}
		query.Before = messages[len(messages)-1].ID
		found, err := r.statementsAmong(ctx, messages)
		if err != nil {
			return nil, false, err
		}
		statements = append(statements, found...)
	}
	for _, s := range statements {
		if err := r.loadHeld(ctx, s); err != nil {
			return nil, false, err
		}
	}
	return statements, isComplete, nil
}

func (r *rereading) previewResult(v *revision, hasNewer bool) PreviewedResult {
	s := v.standing
	sent := s.rows[max(slices.IndexFunc(s.rows, func(sent *row) bool { return sent.Code == r.Code }), 0)]
	shown := PreviewedResult{
		MessageID: s.source.ID, EffectiveAt: s.at(), Label: sent.Label, Value: sent.Value, Unit: sent.Unit,
		Charts: []PreviewedReading{}, Keeps: []PreviewedReading{}, Withdraws: []PreviewedReading{}, Pages: []string{},
	}
	for _, stale := range v.withdrawn {
		shown.Withdraws = append(shown.Withdraws, previewed(chart.Reading(stale)))
	}
	for _, wanted := range v.wanted {
		if wanted.isCharted {
			shown.Keeps = append(shown.Keeps, previewed(wanted.Reading))
			continue
		}
		shown.Charts = append(shown.Charts, previewed(wanted.Reading))
		if wanted.replaces != nil {
			shown.Withdraws = append(shown.Withdraws, previewed(chart.Reading(*wanted.replaces)))
		}
		if wanted.isHistory || hasNewer {
			continue
		}
		for _, finding := range r.dangersOf(v, wanted) {
			shown.Pages = append(shown.Pages, finding.Summary)
		}
	}
	v.classify(s, sent, hasNewer)
	before := s.before[sent.Position]
	if sent.pages && !hasPaged(sent, before) && v.home != nil && !r.isPast(v) {
		shown.Pages = append(shown.Pages, s.unreadableFinding(quoteRows([]*row{sent})).Summary)
	}
	switch {
	case v.overruled != nil:
		shown.Reason = "a clinician has amended or withdrawn it, and that stands"
	case sent.cause != "" && sent.cause != flagged:
		shown.Reason = sent.reason()
	case cause(sent.Obstacle) == ignored:
		shown.Reason = "it would be ignored"
	}
	return shown
}

func (p *Preview) show(result PreviewedResult, tally Tally) {
	p.Results = append(p.Results, result)
	p.add(tally)
	if len(result.Pages) > 0 {
		p.Pages++
	}
	for _, reading := range result.Charts {
		if reading.Implausible {
			p.Implausible++
		}
	}
}
