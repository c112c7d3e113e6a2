package treatment

import (
	"cmp"
	"slices"
	"time"
)

// Outcome is what a report says became of a treatment.
type Outcome string

// The outcomes.
const (
	TookPlace   Outcome = "given"
	Interrupted Outcome = "interrupted"
	NotGiven    Outcome = "not_given"
)

// Stage orders the reports of a treatment when their times of issue do not. The values are stored.
type Stage int

// The stages.
const (
	Provisional Stage = iota - 1
	Final
	Corrected
	Withdrawn
)

// Reach is how many of the earlier reports that share a key a report replaces.
type Reach string

// The reaches. A report with none adds a dose, unless it repeats one.
const (
	// OneDose is for a key that may have many doses, such as a prescription's number.
	OneDose  Reach = "dose"
	WholeKey Reach = "key"
)

// Report is one message's word on a treatment. It is stored as JSON.
type Report struct {
	Treatment
	Origin
	Outcome Outcome `json:"outcome"`
	// Keys are the sender's names for the order or the resource. Reports that share one may be versions of each other.
	Keys []string `json:"keys"`
	// Dose tells it from the others under its keys: by a count, which many senders never change, or by its test.
	Dose string `json:"dose,omitempty"`
	// Item is the sender's code. It is empty if the report leaves it to earlier ones to say what the treatment is.
	Item     string `json:"item,omitempty"`
	Replaces Reach  `json:"replaces,omitempty"`
	Stage    Stage  `json:"stage,omitempty"`
	// Issued is when the sender's record was changed, and Sent is when the message was. Either may be zero.
	Issued time.Time `json:"issued,omitzero"`
	Sent   time.Time `json:"sent,omitzero"`
	// Disputed marks a withdrawal that Vigil made, because the sender named another patient.
	Disputed bool `json:"disputed,omitempty"`
}

// UnnumberedKey stands in for the key of a report that has none.
func UnnumberedKey(item string) string { return "item " + item }

// IsUnnumbered reports whether the keys tell nothing across patients.
func (r Report) IsUnnumbered() bool { return slices.Contains(r.Keys, UnnumberedKey(r.Item)) }

// Corrects reports whether r says that it replaces an earlier report with which it shares a key.
func (r Report) Corrects(earlier Report) bool { return r.Replaces != "" && r.mayReplace(earlier) }

// StandsAmong reports whether r is the last word on its dose, given the other reports under its keys.
func (r Report) StandsAmong(others []Report) bool {
	related := append(slices.Clone(others), r)
	slices.SortStableFunc(related, func(a, b Report) int { return a.ReceivedAt.Compare(b.ReceivedAt) })
	return slices.ContainsFunc(settle(related), func(standing Report) bool { return standing.MessageID == r.MessageID })
}

// InForce works out what one patient was given from all that was reported, so that late,
// repeated and corrected reports converge. Of two that nothing else orders, the later in the list stands.
func InForce(reports []Report) History {
	var history History
	for _, related := range relate(reports) {
		for _, report := range settle(related) {
			if report.Outcome == TookPlace && report.Kind != "" && !report.At.IsZero() {
				history = append(history, Given{report.Treatment, report.Origin})
			}
		}
	}
	slices.SortStableFunc(history, func(a, b Given) int { return a.At.Compare(b.At) })
	return history
}

// relate groups the reports that share a key, directly or through another report.
func relate(reports []Report) [][]Report {
	type senderKey struct{ sender, key string }
	leaders := make([]int, len(reports))
	leaderOf := func(i int) int {
		for leaders[i] != i {
			leaders[i] = leaders[leaders[i]]
			i = leaders[i]
		}
		return i
	}
	firstWith := map[senderKey]int{}
	for i, report := range reports {
		leaders[i] = i
		for _, key := range report.Keys {
			if first, isKnown := firstWith[senderKey{report.Sender, key}]; isKnown {
				leaders[leaderOf(i)] = leaderOf(first)
			} else {
				firstWith[senderKey{report.Sender, key}] = i
			}
		}
	}
	groups := make([][]Report, len(reports))
	for i, report := range reports {
		groups[leaderOf(i)] = append(groups[leaderOf(i)], report)
	}
	return groups
}

// settle gives the last word on each dose. One that was taken back stays, so that a repeat of that cannot hit another.
func settle(related []Report) []Report {
	sortVersions(related)
	var standing []Report
	said := map[content]bool{}
	for _, report := range related {
		if report.Outcome == TookPlace && report.Stage != Corrected && said[report.content()] {
			continue
		}
		said[report.content()] = true
		replaced := report.doseAmong(standing)
		switch {
		case replaced < 0:
			standing = append(standing, report)
		case report.Replaces == WholeKey:
			standing = []Report{report.over(standing[replaced])}
		default:
			standing[replaced] = report.over(standing[replaced])
		}
	}
	return standing
}

func sortVersions(related []Report) {
	allSayWhen := !slices.ContainsFunc(related, func(r Report) bool { return r.Issued.IsZero() })
	slices.SortStableFunc(related, func(a, b Report) int {
		if allSayWhen && !a.Issued.Equal(b.Issued) {
			return a.Issued.Compare(b.Issued)
		}
		return cmp.Or(cmp.Compare(a.Stage, b.Stage), a.Sent.Compare(b.Sent))
	})
}

// content is equal for a report and a resend of it.
type content struct {
	Treatment
	outcome    Outcome
	dose, item string
	stage      Stage
	issued     time.Time
}

func (r Report) content() content {
	return content{r.Treatment, r.Outcome, r.Dose, r.Item, r.Stage, r.Issued}
}

// doseAmong finds the dose that a report is another version of, or gives -1. A correction may be of the time itself, so it takes the nearest.
func (r Report) doseAmong(standing []Report) int {
	found := -1
	for i, other := range standing {
		if r.mayReplace(other) && (found < 0 || r.isNearer(other, standing[found])) {
			found = i
		}
	}
	return found
}

func (r Report) mayReplace(other Report) bool {
	sameCount := r.Dose == other.Dose
	sameOccasion := r.Item == other.Item && r.At.Equal(other.At)
	switch r.Replaces {
	case WholeKey:
		return true
	case OneDose:
		return sameCount || sameOccasion
	default:
		return sameCount && sameOccasion
	}
}

func (r Report) isNearer(a, b Report) bool {
	gapA := r.At.Sub(a.At).Abs()
	gapB := r.At.Sub(b.At).Abs()
	switch {
	case (a.Item == r.Item) != (b.Item == r.Item):
		return a.Item == r.Item
	case (a.Dose == r.Dose) != (b.Dose == r.Dose):
		return a.Dose == r.Dose
	default:
		return gapA < gapB
	}
}

// over gives what stands once a report has replaced an earlier one.
func (r Report) over(earlier Report) Report {
	wasRunning := earlier.Outcome == TookPlace && earlier.Stage == Provisional
	if r.Outcome == Interrupted && earlier.Kind == Vasopressor && wasRunning {
		// Every such infusion is paused or stopped in the end, and it ran until then.
		earlier.EndedAt = r.EndedAt
		return earlier
	}
	if r.Item == "" {
		r.Kind = earlier.Kind
		r.Name = earlier.Name
	}
	return r
}
