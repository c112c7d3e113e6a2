package board

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Tone is the look of the score. A low one must not look well if it is partial, old or behind, or if one parameter calls for help.
func (p *patient) Tone() clinical.Risk {
	switch {
	case p.Score == nil:
		return clinical.RiskUnscored
	case p.risk() != clinical.RiskLow:
		return p.risk()
	case p.Score.Severity != clinical.Normal:
		return riskOfSeverity[p.Score.Severity]
	case p.Stale || p.Behind || !p.Score.Complete:
		return clinical.RiskUnscored
	default:
		return clinical.RiskLow
	}
}

// risk is the score's level as one of riskOrder. A hospital names its levels as it likes, so they go by their severity too.
func (p *patient) risk() clinical.Risk {
	risk := p.Score.Risk
	if risk == clinical.RiskEmergency {
		return clinical.RiskHigh
	}
	if !slices.Contains(riskOrder, risk) {
		risk = clinical.RiskLow
	}
	if bySeverity := riskOfSeverity[p.Score.Severity]; p.Table.Own && slices.Index(riskOrder, bySeverity) > slices.Index(riskOrder, risk) {
		return bySeverity
	}
	return risk
}

// Level is the word under the total. A calm one gives way to the severity, if one parameter or a ward's trigger calls for help.
func (p *patient) Level() string {
	risk := p.Score.Risk
	isCalm := slices.ContainsFunc(p.Table.Levels, func(level clinical.Level) bool { return level.Risk == risk && level.Severity == clinical.Normal })
	switch {
	case p.Tone() == clinical.RiskUnscored:
		return "Not known"
	case p.Score.Severity != clinical.Normal && (risk == clinical.RiskLow || risk == clinical.RiskNone || p.Table.Own && isCalm):
		return string(p.Score.Severity)
	case risk == clinical.RiskNone:
		return risk.Words()
	default:
		return strings.ReplaceAll(string(risk), "_", " ")
	}
}

// CarriedFrom is the time of the oldest value in a score that is complete only with earlier sets. It is nil otherwise.
func (p *patient) CarriedFrom() *time.Time {
	if p.Score == nil || p.Stale || !p.Score.Complete || len(p.Score.Carried) == 0 {
		return nil
	}
	return new(p.Score.At.Add(-p.Score.OldestValue()))
}

// The colours of a paper chart.
const (
	orange = 2
	red    = 3
)

// redFrom is the points from which a parameter is drawn red. A score that singles out none is coloured as NEWS2 is.
func redFrom(table *clinical.ScoreTable) int {
	if table.RedAt == clinical.NeverRed {
		return red
	}
	return table.RedAt
}

func shade(table *clinical.ScoreTable, points int) int {
	if points >= redFrom(table) {
		return red
	}
	return min(points, orange)
}

// Direction compares the score with the last that was different.
func (p *patient) Direction() string {
	for _, earlier := range slices.Backward(p.Totals) {
		change := p.Totals[len(p.Totals)-1] - earlier
		if change > 0 {
			return "rising"
		}
		if change < 0 {
			return "falling"
		}
	}
	return "steady"
}

// Sparkline is the points of an SVG line, 60 wide and 24 high.
func (p *patient) Sparkline() string {
	var points strings.Builder
	top := max(slices.Max(p.Totals), 8)
	for i, total := range p.Totals {
		fmt.Fprintf(&points, "%d,%d ", 2+56*i/max(len(p.Totals)-1, 1), 22-20*total/top)
	}
	return points.String()
}

var (
	riskOrder      = []clinical.Risk{clinical.RiskLow, clinical.RiskUnscored, clinical.RiskLowMedium, clinical.RiskMedium, clinical.RiskHigh}
	riskOfSeverity = map[clinical.Severity]clinical.Risk{
		clinical.Warning: clinical.RiskLowMedium, clinical.Urgent: clinical.RiskMedium, clinical.Critical: clinical.RiskHigh,
	}
)

// rank counts alerts too: a potassium of 7 has no points.
func (p *patient) rank() int {
	rank := slices.Index(riskOrder, p.Tone())
	if len(p.Alerts) > 0 {
		rank = max(rank, slices.Index(riskOrder, riskOfSeverity[p.Alerts[0].Severity]))
	}
	return rank
}

func (p *patient) total() int {
	if p.Score == nil || p.Score.Total == nil {
		return 0
	}
	return *p.Score.Total
}

func byRisk(a, b *patient) int {
	return cmp.Or(
		b.rank()-a.rank(),
		b.total()-a.total(),
		cmp.Compare(a.Ward, b.Ward),
		len(a.Bed)-len(b.Bed), // so that bed 2 comes before bed 10
		cmp.Compare(a.Bed, b.Bed),
		slices.Compare(a.ID[:], b.ID[:]),
	)
}

// explained is what the template of a score's parts is given.
type explained struct {
	clinical.Score
	Patient *patient
}

func (p *patient) Explain(score clinical.Score) explained { return explained{score, p} }
