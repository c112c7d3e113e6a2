package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// scoreDrift looks for a rise in the primary score. It compares scores only on
// the parameters that both have, or completing a set would look like a rise.
type scoreDrift struct {
	vitals   vitals
	previous *pastScore
	// lowest has a frontier for each combination of parameters seen.
	lowest []frontier[*pastScore]
}

// pastScore is as much of a primary score as a later one is compared with.
type pastScore struct {
	table    *clinical.ScoreTable
	at       time.Time
	counted  []int8
	readings []*clinical.Reading
}

func (d *scoreDrift) observe(m *Moment, policy *Policy, found *findings) {
	if changed := d.vitals.observe(m, policy); !changed {
		return
	}
	sums := d.vitals.tally(m, policy)
	if len(sums.readings) == 0 {
		return
	}
	current := &pastScore{table: m.table, at: m.At, counted: sums.counted, readings: sums.readings}
	finding := found.add(m.table.DriftRule(), sums.readings...)
	finding.ScoreOmitted = true
	finding.Conclusive = finding.Conclusive && sums.complete
	compare := func(earlier *pastScore) {
		rise := current.riseFrom(earlier)
		if rise < policy.Trends.ScoreRise || finding.Severity != clinical.Normal {
			return
		}
		summary := fmt.Sprintf("%s rose by %d to %d in %s", m.table.Label, rise, sums.sustainedTotal, DescribeSpan(m.At.Sub(earlier.at)))
		raise(finding, clinical.Warning, summary, driftResponse, earlier.readings...)
		finding.Score = d.vitals.writeOut(m, sums.tally, policy).score
		finding.ScoreOmitted = false
	}

	var own frontier[*pastScore]
	var others []frontier[*pastScore]
	for _, scores := range d.lowest {
		scores = scores.within(policy.Trends.DriftWindow, m.At)
		if len(scores) == 0 {
			continue
		}
		compare(scores[0].from)
		if current.hasSameParameters(scores[0].from) {
			own = scores
		} else {
			others = append(others, scores)
		}
	}
	if d.previous != nil && m.At.Sub(d.previous.at) <= policy.Trends.PreviousSet {
		compare(d.previous)
	}
	own = own.with(clinical.Low, policy.Trends.DriftWindow, mark[*pastScore]{m.At, whole(sums.sustainedTotal), current})
	others = append(others, own)
	d.lowest = others
	d.previous = current
}

func (s *pastScore) hasSameParameters(other *pastScore) bool {
	return s.table.Name == other.table.Name && slices.EqualFunc(s.counted, other.counted, func(a, b int8) bool { return (a == unsettled) == (b == unsettled) })
}

func (s *pastScore) riseFrom(earlier *pastScore) (rise int) {
	if s.table.Name != earlier.table.Name {
		return 0
	}
	for i, points := range s.counted {
		if points != unsettled && earlier.counted[i] != unsettled {
			rise += int(points - earlier.counted[i])
		}
	}
	return rise
}
