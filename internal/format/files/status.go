package files

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
)

// status is what a table says of whether a value stands. Of two that stand, the greater replaces the other.
type status int8

const (
	preliminary status = iota - 1
	final
	corrected
	// notDone, which a superseded row is taken for too, says nothing of any other row.
	notDone
	// cancelled takes back an earlier row with the same value. A second order for a test is often cancelled, with none.
	cancelled
	// inError takes back the same or, if it has no value, any.
	inError
	// disowned is a correction that makes a value another specimen's or subject's. It takes back the same value.
	disowned
)

func (s status) isVoid() bool { return s >= notDone }

// and lets a column that says something outweigh one that says only that all is well.
func (s status) and(other status) status {
	if s == final || other == final {
		return s + other
	}
	return max(s, other)
}

func byStatus(lists map[status]string) map[string]status {
	statuses := map[string]status{}
	for meaning, words := range lists {
		for word := range strings.FieldsSeq(words) {
			statuses[word] = meaning
		}
	}
	return statuses
}

var (
	// wholeStatuses count only as a whole cell, folded. The letters are those of OBX-11.
	wholeStatuses = byStatus(map[status]string{
		preliminary: `p r s unauth inprogress inprocess notverified notvalidated notconfirmed`,
		final: `f u v b a ok auth active current done normal abnormal critical high low available resulted reported released unknown
			nil noerror noerrors notinerror notdeleted notvoided notcancelled`,
		corrected: `c`,
		notDone:   `notdone notperformed nottaken notobtained notcollected notmeasured nottested`,
		cancelled: `x`,
		inError:   `w d eie del err notvalid enteredinerror inerror struckout markedinerror`,
	})
	// statusWords count anywhere in a cell, as in "Auth (Verified)" and "Deleted - wrong patient".
	statusWords = byStatus(map[status]string{
		preliminary: `preliminary prelim provisional interim partial pending registered unverified unvalidated unconfirmed unauthenticated draft`,
		final: `final finalised finalized verified validated valid authenticated authorised authorized approved accepted confirmed signed complete completed
			entered recorded charted filed`,
		corrected: `corrected correction amended amendment modified edited revised altered`,
		notDone:   `superseded replaced obsolete`,
		cancelled: `cancelled canceled cancel rejected discontinued aborted abandoned artefact artifact spurious discarded duplicate`,
		inError: `error errored erroneous void voided deleted delete retracted withdrawn invalid invalidated wrong incorrect removed
			struck stricken uncharted nullified revoked rescinded strikethrough mistake`,
	})
)

func parseStatus(cell string) (found status, isKnown bool) {
	if whole, isWhole := wholeStatuses[notation.Fold(cell)]; isWhole {
		return whole, true
	}
	isNegated := false
	for word := range strings.FieldsFuncSeq(strings.ToLower(cell), func(char rune) bool { return !unicode.IsLetter(char) }) {
		if meaning, isWord := statusWords[word]; isWord && !isNegated {
			found = found.and(meaning)
			isKnown = true
		}
		isNegated = word == "not" || word == "no" || word == "non"
	}
	return found, isKnown
}

func yesOrNo(cell string) (answer, isAnswer bool) {
	switch strings.ToLower(strings.TrimSuffix(cell, ".0")) {
	case "1", "-1", "y", "yes", "t", "true":
		return true, true
	case "0", "n", "no", "f", "false":
		return false, true
	default:
		return false, false
	}
}

// parseErrorMark reads a column such as "deleted", where a reason, a code or a time says as much as a yes.
func parseErrorMark(name, cell string) (found status, isKnown bool) {
	answer, isAnswer := yesOrNo(cell)
	said, isStatus := parseStatus(cell)
	_, notNumber := clinical.ParseNumber(cell)
	// A margin of error is a fraction, and what is voided may be urine.
	isOfTimes := strings.HasSuffix(name, "at") || strings.Contains(name, "date")
	isAmount := notNumber == nil && !isOfTimes && (!isDigits(cell) || strings.HasPrefix(name, "void"))
	switch {
	case isAnswer && !answer:
		return final, true
	case isAmount && !isAnswer, strings.HasPrefix(cell, "±"), strings.HasPrefix(cell, "9999-"), strings.HasPrefix(cell, "0000-"):
		return final, false
	case isStatus && !isAnswer && len(cell) > 1:
		return said, true
	case strings.Contains(name, "cancel"), strings.Contains(name, "reject"):
		return cancelled, true
	default:
		return inError, true
	}
}

// statusOf is that of the whole row if no measure is given.
func (t *tableReader) statusOf(r row, measure clinical.Measure) (found status) {
	for i := range t.annotations {
		column := &t.annotations[i]
		if cell := r.filled(column.index); cell != "" && column.aspect < mannerAspect && column.isAbout(measure) {
			found = found.and(t.statusIn(column, cell))
		}
	}
	return found
}

// statusKey is a cell of a column.
type statusKey struct {
	index int
	cell  string
}

// statusIn notes each status that voids a value or is not understood, the first time that it is seen.
func (t *tableReader) statusIn(column *annotation, cell string) status {
	const mostNoted, mostRemembered = 20, 1000
	if found, isSeen := t.statuses[statusKey{column.index, cell}]; isSeen {
		return found
	}
	found, isKnown := t.parseMark(column, cell)
	name := t.quoted([]int{column.index})
	switch {
	case len(t.statuses) >= mostNoted && !isKnown:
		t.doubt(column.index, "more cells of %s, such as %.40q, are not understood, and their values are taken", cell)
	case !isKnown:
		t.note(fmt.Sprintf("the status %.40q in %s is not understood, and its values are taken; a profile's status can list it as void", cell, name))
	case found.isVoid() && len(t.statuses) < mostNoted:
		t.note(fmt.Sprintf("values marked %.40q in %s are void", cell, name))
	}
	if len(t.statuses) < mostRemembered && len(cell) <= maxNameBytes {
		t.statuses[statusKey{column.index, strings.Clone(cell)}] = found
	}
	return found
}

func (t *tableReader) parseMark(column *annotation, cell string) (found status, isKnown bool) {
	answer, isAnswer := yesOrNo(cell)
	switch {
	case slices.ContainsFunc(t.profile.Status.Void, func(void string) bool { return strings.EqualFold(void, cell) }):
		return inError, true
	case column.aspect == errorAspect:
		return parseErrorMark(t.names[column.index], cell)
	case column.aspect == validAspect && isAnswer && answer:
		return final, true
	case column.aspect == validAspect && isAnswer:
		return inError, true
	default:
		return parseStatus(cell)
	}
}

// setStatus also knows the words that some systems put in place of a value that was taken back.
func (t *tableReader) setStatus(r row, v *value) {
	v.status = t.statusOf(r, v.Measure)
	isWords := len(v.cell) >= len("deleted") && !isDigit(rune(v.cell[0]))
	if isWords && slices.Contains([]string{"inerror", "enteredinerror", "deleted", "retracted"}, notation.Fold(v.cell)) {
		v.status = inError
		v.cell = ""
	}
}
