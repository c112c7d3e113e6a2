package rules

import (
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
)

// scoreDrift looks for a rise in the primary score. It compares scores only on
// the parameters that both have, or completing a set would look like a rise.
type scoreDrift struct {
	primary  primaryTracker
	previous *tableScore
	// lowest has a frontier for each combination of parameters seen.
	lowest []frontier[*tableScore]
}

func (d *scoreDrift) observe(m Moment, policy *Policy, found *findings) {
	result, changed := d.primary.advance(m)
	if !changed || result.score == nil {
		return
	}
	finding := found.add(result.table.DriftRule(), result.readings...)
	finding.Score = result.score
	finding.Conclusive = finding.Conclusive && result.score.Complete
	compare := func(earlier *tableScore) {
		rise := result.riseFrom(earlier)
		if rise < policy.Trends.ScoreRise || finding.Severity != clinical.Normal {
			return
		}
		summary := fmt.Sprintf("%s rose by %d to %d in %s", result.table.Label, rise, result.sustainedTotal, DescribeSpan(m.At.Sub(earlier.score.At)))
		raise(finding, clinical.Warning, summary, driftResponse, earlier.readings...)
	}

	var own frontier[*tableScore]
	var others []frontier[*tableScore]
	for _, scores := range d.lowest {
		scores = scores.within(policy.Trends.DriftWindow, m.At)
		if len(scores) == 0 {
			continue
		}
		compare(scores[0].from)
		if result.hasSameParameters(scores[0].from) {
			own = scores
		} else {
			others = append(others, scores)
		}
	}
	if d.previous != nil && m.At.Sub(d.previous.score.At) <= policy.Trends.PreviousSet {
		compare(d.previous)
	}
	own = own.with(clinical.Low, policy.Trends.DriftWindow, mark[*tableScore]{m.At, whole(result.sustainedTotal), &result})
	others = append(others, own)
	d.lowest = others
	d.previous = &result
}

func (s *tableScore) hasSameParameters(other *tableScore) bool {
	return s.table == other.table && slices.EqualFunc(s.parts, other.parts, func(a, b scoredPart) bool { return a.settled == b.settled })
}

func (s *tableScore) riseFrom(earlier *tableScore) (rise int) {
	if s.table != earlier.table {
		return 0
	}
	for i, part := range s.parts {
		if part.settled && earlier.parts[i].settled {
			rise += part.sustained - earlier.parts[i].sustained
		}
	}
	return rise
}
