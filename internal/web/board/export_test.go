package board

import (
	"context"
	"time"
)

// Look is one turn of Run, for tests that decide when it comes.
func (b *Board) Look(ctx context.Context) { b.watcher.lookAtAll(ctx) }

// UpdatesKept is how many versions a screen can miss before it is sent the whole board.
const UpdatesKept = updatesKept

// EndViewings has the time pass for which audit entries stand.
func (b *Board) EndViewings() {
	b.viewings.mu.Lock()
	defer b.viewings.mu.Unlock()
	b.viewings.bitsFrom = time.Time{}
	for _, seen := range b.viewings.current {
		seen.ends = time.Time{}
	}
}

// OwnPolicy has a ward on the hospital's own score, which has no red parameter and no oxygen.
const OwnPolicy = `display_units: {temperature: "[degF]", glucose: mmol/L, creatinine: mg/dL}
measures:
  length: {label: Length, unit: cm, plausible: [20, 250]}
  gravity: {label: Urine specific gravity, plausible: [1, 1.06]}
  drain: {label: Drain fluid, values: [clear, cloudy, fresh blood]}
  wound_leak: {label: Wound leaking, values: [no, yes]}
  ammonia: {label: Ammonia, unit: umol/L, plausible: [0, 2000]}
scores:
  mews:
    label: MEWS
    parts:
      heart_rate: [[0, 2], [41, 1], [51, 0], [101, 1], [111, 2], [130, 3]]
      temperature: [[0, 2], [95, 0], [101.3, 2]]
      pain: [[0, 0], [7, 1]]
      drain: {clear: 0, cloudy: 1, fresh blood: 9}
    levels: [{from: 0, name: green}, {from: 3, name: amber, severity: warning}, {from: 5, name: call_team, severity: critical}]
  comfort:
    label: Comfort
    parts: {pain: [[0, 0], [4, 1], [7, 2]]}
    levels: [{from: 0, name: settled}, {from: 2, name: sore}]
rules:
  custom:
    - {name: shock_index, when: "heart_rate / systolic_bp >= 1.3", severity: urgent, says: Shock index is 1.3 or more}
    - {name: high_ammonia, when: "ammonia > 100", severity: urgent, says: Ammonia is high}
wards:
  5A: {primary: mews}
`
