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
	case p.Score.Risk == clinical.RiskEmergency:
		return clinical.RiskHigh
	case p.Score.Risk != clinical.RiskLow && p.Score.Risk != clinical.RiskNone:
		return p.Score.Risk
	case p.Score.Severity != clinical.Normal:
		return riskOfSeverity[p.Score.Severity]
	case p.Stale || p.Behind || !p.Score.Complete:
		return clinical.RiskUnscored
	default:
		return clinical.RiskLow
	}
}

// Level is the word under the total.
func (p *patient) Level() string {
	looksWorse := p.Tone() != clinical.RiskLow
	switch risk := p.Score.Risk; {
	case p.Tone() == clinical.RiskUnscored:
		return "Not known"
	case looksWorse && (risk == clinical.RiskLow || risk == clinical.RiskNone):
		return string(p.Score.Severity)
	case risk == clinical.RiskNone:
		return risk.Words()
	default:
		return string(risk)
	}
}

// CarriedFrom is the time of the oldest value in a score that is complete only with earlier sets. It is nil otherwise.
func (p *patient) CarriedFrom() *time.Time {
	if p.Score == nil || p.Stale || !p.Score.Complete || len(p.Score.Carried) == 0 {
		return nil
	}
	return new(p.Score.At.Add(-p.Score.OldestValue()))
}

// shade numbers the colours of a paper chart. Each score has its own points for red.
func shade(table *clinical.ScoreTable, points int) int {
	const red = 3
	if points >= table.RedAt {
		return red
	}
	return points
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
