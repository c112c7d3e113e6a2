package backtest

// Figures say how some pages did. One that cannot be worked out, as without an outcome, is nil. Shares are from 0 to 1.
type Figures struct {
	Burden        *float64  `json:"pages_per_100_patient_days"`
	BurdenCI      *Interval `json:"pages_per_100_patient_days_ci"`
	Sensitivity   *float64  `json:"sensitivity"`
	SensitivityCI *Interval `json:"sensitivity_ci"`
	PPV           *float64  `json:"ppv"`
	PPVCI         *Interval `json:"ppv_ci"`
	Lead          *float64  `json:"median_lead_hours"`
	LeadCI        *Interval `json:"median_lead_hours_ci"`
	// EarlyPPV leaves out the pages that came after an onset.
	EarlyPPV   *float64  `json:"ppv_up_to_onset"`
	EarlyPPVCI *Interval `json:"ppv_up_to_onset_ci"`

	Stays           int     `json:"stays"`
	PatientDays     float64 `json:"patient_days"`
	Pages           int     `json:"pages"`
	StaysPaged      int     `json:"stays_paged"`
	Outcomes        int     `json:"outcomes"`
	OutcomesWarned  int     `json:"outcomes_warned"`
	PagesInWindow   int     `json:"pages_in_window"`
	PagesAfterOnset int     `json:"pages_after_onset"`
	// OthersPaged counts the stays that were paged about and had no outcome.
	OthersPaged int `json:"stays_paged_without_outcome"`
}

// tally gathers Figures a stay at a time.
type tally struct {
	Figures
	burden, predictive, earlyPredictive ratio
	leadHours                           []float64
}

func (t *tally) addStay(days float64, pages []Page, onset onset) {
	var timely, late int
	for _, page := range pages {
		switch onset.timingOf(page) {
		case inWindow:
			timely++
		case afterOnset:
			late++
		case noOutcome, beforeWindow:
		}
	}
	t.Stays++
	t.Pages += len(pages)
	t.PagesInWindow += timely
	t.PagesAfterOnset += late
	if len(pages) > 0 {
		t.StaysPaged++
	}
	if len(pages) > 0 && !onset.happened() {
		t.OthersPaged++
	}
	t.burden.add(float64(len(pages)), days)
	t.predictive.add(float64(timely), float64(len(pages)))
	t.earlyPredictive.add(float64(timely), float64(len(pages)-late))
}

func (t *tally) addOnset(onset onset, pages []Page) {
	if !onset.happened() {
		return
	}
	t.Outcomes++
	if lead, wasWarned := onset.lead(pages); wasWarned {
		t.OutcomesWarned++
		t.leadHours = append(t.leadHours, lead.Hours())
	}
}

// within gives a tally that has only the stays with pages the days and outcomes of all.
func (t tally) within(whole *tally) *tally {
	t.Stays = whole.Stays
	t.Outcomes = whole.Outcomes
	t.burden = t.burden.over(whole.burden)
	return &t
}

func (t *tally) figures(hasOutcome bool) Figures {
	f := t.Figures
	f.PatientDays = rounded(t.burden.size)
	f.Burden, f.BurdenCI = t.burden.rate(100).parts()
	if !hasOutcome {
		return f
	}
	f.Sensitivity, f.SensitivityCI = shareOfStays(t.OutcomesWarned, t.Outcomes).parts()
	f.PPV, f.PPVCI = t.predictive.share().parts()
	f.EarlyPPV, f.EarlyPPVCI = t.earlyPredictive.share().parts()
	f.Lead, f.LeadCI = median(t.leadHours).parts()
	return f
}

func (e estimate) parts() (*float64, *Interval) { return e.value, e.interval }
