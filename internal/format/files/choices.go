package files

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// sampledRows is how many rows show what the columns hold, where their names leave a choice.
const sampledRows = 1000

// chooseColumns settles each role that several columns could fill, and says how.
func (t *tableReader) chooseColumns(rows iter.Seq[row]) {
	namesMeasure := map[int]bool{}
	seen := 0
	for r := range rows {
		for _, index := range t.candidates[measureRole] {
			_, isKnown := t.codes.of(r.cell(index), t.profile)
			namesMeasure[index] = namesMeasure[index] || isKnown
		}
		for i := range t.timeColumns {
			t.timeColumns[i].observe(r)
		}
		seen++
		if seen == sampledRows {
			break
		}
	}
	if best := slices.IndexFunc(t.candidates[measureRole], func(index int) bool { return namesMeasure[index] }); best >= 0 {
		t.columns[measureRole] = t.candidates[measureRole][best]
	}
	for _, index := range t.candidates[valueRole] {
		isTyped := slices.Contains(strings.Fields(typedValueNames), t.names[index])
		if index != t.columns[valueRole] && (isTyped || t.profile.Value.Column != "") {
			t.otherValues = append(t.otherValues, index)
		}
	}
	for r, name := range [roleCount]string{
		patientRole: "patient", authorityRole: "authority", visitRole: "visit", birthDateRole: "birth date", pregnantRole: "pregnancy",
		gaveBirthRole: "time of giving birth", measureRole: "measure", valueRole: "value", unitRole: "unit", comparatorRole: "comparator",
		sourceRole: "source", flagRole: "flag", wardRole: "ward",
	} {
		if name != "" && t.profile.named(role(r)).Column == "" {
			t.noteChoice(name, []int{t.columns[r]}, t.candidates[r])
		}
	}
	t.chooseClocks()
}

func (t *tableReader) noteChoice(what string, chosen, candidates []int) {
	others := slices.DeleteFunc(slices.Clone(candidates), func(index int) bool { return slices.Contains(chosen, index) })
	if len(others) > 0 {
		t.note(fmt.Sprintf("the %s is taken from %s rather than %s", what, t.quoted(chosen), t.quoted(others)))
	}
}
