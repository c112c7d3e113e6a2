package files

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
)

// listedOutcome is a row of a file of outcomes.
type listedOutcome struct {
	subject Subject
	at      time.Time
	where   place
}

// forReadings leaves out a column that is the outcome file's.
func (p *Profile) forReadings() *Profile {
	if p.Outcome.File == "" {
		return p
	}
	own := *p
	own.Outcome = OutcomeSource{}
	return &own
}

// forOutcomes keeps how times and patients are written. The file's layout is its own, since it seldom comes from the same export.
func (p *Profile) forOutcomes() *Profile {
	own := &Profile{Encoding: p.Encoding, Patient: p.Patient, Time: p.Time, Outcome: p.Outcome, isOfOutcomes: true}
	own.Patient.FromFileName = false
	own.Visit = p.Visit
	return own
}

// readOutcomeFile fails for any row that it cannot read, since every figure would be wrong without it.
func (c *Collection) readOutcomeFile(profile *Profile) error {
	path := profile.Outcome.File
	if path == "" {
		return nil
	}
	file := newCollection(profile.forOutcomes(), time.Time{}, c.scratch)
	if err := file.readFiles([]string{path}); err != nil {
		return err
	}
	if len(file.Rejections) > 0 {
		return fmt.Errorf("read the outcomes: %s", file.Rejections[0])
	}
	if len(file.listed) == 0 {
		return fmt.Errorf("%s lists no outcome: it needs a row for each, with a patient and a time", path)
	}
	c.listed = file.listed
	c.Notes = file.Notes
	c.Tally["Rows of outcomes"] = file.Tally["Rows"]
	return nil
}

// timeWords are those that make a folded header that of a time, whatever happened then.
var (
	timeWords    = regexp.MustCompile(`dateandtime|datetime|timestamp|dttm|time(of)?|date(of)?|^when|hours?$|(ed|et|th|st|nt|is|me|er)at$|utc$`)
	outcomeWords = regexp.MustCompile(`onset|outcome|event`)
	// dateWithClock finds a cell that could be an outcome's time, however its date is ordered.
	dateWithClock = regexp.MustCompile(`^\d.{5,20}[ T]\d\d?:\d\d`)
)

// findOutcomeColumns reads the header as that of a file of outcomes. It leaves no time column if several could be the one.
func (l *layout) findOutcomeColumns(profile *Profile) {
	for r := range roleCount {
		if !slices.Contains([]role{patientRole, authorityRole, visitRole, birthDateRole, outcomeRole}, r) {
			l.setCandidates(r, nil)
		}
	}
	l.timeColumns = nil
	used := l.used()
	named := l.columns[outcomeRole]
	var times, others []timeColumn
	for i, name := range l.names {
		if name == "" || used[i] && i != named {
			continue
		}
		column := outcomeTimeColumn(i, name)
		if timeWords.MatchString(name) || strings.Contains(name, "onset") || slices.Contains(profile.Time.folded(), name) {
			times = append(times, column)
		} else {
			others = append(others, column)
		}
	}
	isNamed := func(column timeColumn) bool { return column.index == named }
	switch {
	case slices.ContainsFunc(times, isNamed):
		l.timeColumns = ofEvent(times, times[slices.IndexFunc(times, isNamed)].event)
		l.setCandidates(outcomeRole, nil)
	case len(times) > 0:
		l.timeColumns = ofOneEvent(times)
	case named != absent:
		l.timeColumns = []timeColumn{{index: named}}
		l.setCandidates(outcomeRole, nil)
	case len(others) == 1:
		l.timeColumns = others
	}
}

func outcomeTimeColumn(index int, name string) timeColumn {
	return timeColumn{
		index: index, event: timeWords.ReplaceAllString(name, ""), inUTC: strings.HasSuffix(name, "utc"),
		isDate: strings.Contains(name, "date") && !strings.Contains(name, "time"),
	}
}

// ofEvent adds a plain Date or Time to a column that is only the other half.
func ofEvent(times []timeColumn, event string) []timeColumn {
	own := slices.DeleteFunc(slices.Clone(times), func(column timeColumn) bool { return column.event != event })
	for _, column := range times {
		if len(own) == 1 && column.event == "" && column.isDate != own[0].isDate {
			own = append(own, column)
		}
	}
	return own
}

func ofOneEvent(times []timeColumn) []timeColumn {
	likely := map[string]bool{}
	for _, column := range times {
		if own := ofEvent(times, column.event); len(own) == len(times) {
			return own
		}
		if outcomeWords.MatchString(column.event) {
			likely[column.event] = true
		}
	}
	if events := slices.Collect(maps.Keys(likely)); len(events) == 1 {
		return ofEvent(times, events[0])
	}
	return nil
}

// lackOfOutcomes says why the candidate cannot be the header of a file of outcomes, if it cannot.
func (c candidate) lackOfOutcomes(subject string) error {
	switch named := firstMissing(c.names, c.profile.named(outcomeRole)); {
	case !c.hasPatient:
		return fmt.Errorf("%s has no patient column, such as mrn or visit. It has %s", subject, c.seen())
	case named != "":
		return fmt.Errorf("%s lacks the column %q. It has %s", subject, named, c.seen())
	case !c.hasTime:
		return fmt.Errorf("%s does not show which column is the outcome's time: name it with --outcome-column. It has %s", subject, c.seen())
	default:
		return nil
	}
}

// checkOutcomeColumns refuses a file in which the wrong time could be taken, or rows that are no outcomes.
func (t *tableReader) checkOutcomeColumns(rows iter.Seq[row]) error {
	if !t.profile.isOfOutcomes {
		return nil
	}
	var taken []int
	for _, column := range t.timeColumns {
		taken = append(taken, column.index)
	}
	isNamed := t.profile.Outcome.Column != "" && !t.has(outcomeRole)
	event := t.timeColumns[0].event
	if !isNamed && strings.HasPrefix(event, "admi") {
		return fmt.Errorf("%s seems to be when a stay began: if it is the outcome's time, name it with --outcome-column", t.quoted(taken))
	}
	t.note("the time of an outcome is taken from " + t.quoted(taken))
	if t.profile.Outcome.Column != "" {
		return nil
	}
	used := t.used()
	holds := t.contentsOf(rows)
	for i, content := range holds {
		switch {
		case used[i] || t.header[i] == "":
		case content.no && !content.times && !content.other:
			return fmt.Errorf("%s may say which rows are outcomes: give --outcome-column with its name or, if every row is one, with that of the time", t.quoted([]int{i}))
		case content.times && !outcomeWords.MatchString(event):
			return fmt.Errorf("%s and %s both hold times: name the outcome's with --outcome-column", t.quoted(taken), t.quoted([]int{i}))
		}
	}
	return nil
}

// columnContent is what some of a column's cells are.
type columnContent struct{ no, times, other bool }

func (t *tableReader) contentsOf(rows iter.Seq[row]) []columnContent {
	holds := make([]columnContent, len(t.header))
	for r := range rows {
		if !t.hasTime(r) {
			continue
		}
		for i := range holds {
			cell := r.filled(i)
			isYes, isLabel := yesOrNo(cell)
			switch {
			case cell == "", isYes:
			case isLabel:
				holds[i].no = true
			case dateWithClock.MatchString(cell):
				holds[i].times = true
			default:
				holds[i].other = true
			}
		}
	}
	return holds
}

func (t *tableReader) listOutcome(r row) Outcome {
	cell := t.field(r, outcomeRole)
	if !t.has(outcomeRole) && t.clocks[t.clockFor(r)].isFilled(r) {
		cell = "yes"
	}
	at, err := t.outcomeIn(r, cell)
	if err != nil {
		return t.reject(err)
	}
	if at.IsZero() {
		return NoOutcome
	}
	subject, err := t.subjectOf(r)
	if err != nil {
		return t.reject(err)
	}
	if subject.MRN == "" && subject.Visit == "" {
		subject.MRN = t.profile.Patient.MRN
		if subject.MRN == "" {
			return t.reject(errors.New("the row has a time and no patient"))
		}
	}
	t.keep(&subject.MRN, &subject.Authority, &subject.Visit)
	t.listed = append(t.listed, listedOutcome{subject: subject, at: at, where: t.here})
	t.marks++
	return GaveOutcome
}

// matchListedOutcomes gives each to the patient's visit that had last begun by then.
func (c *Collection) matchListedOutcomes(profile *Profile) error {
	if len(c.listed) == 0 {
		return nil
	}
	index := indexPatients(c.Patients)
	unmatched := 0
	for _, outcome := range c.listed {
		visits := index.find(outcome.subject)
		if len(visits) == 0 && profile.Patient.FromFileName {
			visits = index.find(Subject{MRN: stemOf(outcome.subject.MRN)})
		}
		if slices.ContainsFunc(visits, func(v datedVisit) bool { return v.MRN != visits[0].MRN || v.Authority != visits[0].Authority }) {
			return fmt.Errorf("%s: the outcome could be that of more than one patient: give the record number in full, with its authority", outcome.where)
		}
		if len(visits) == 0 {
			c.Notes.add(outcome.where, "an outcome of a patient who has no readings is not taken")
			unmatched++
			continue
		}
		latest := visits[0]
		for _, other := range visits[1:] {
			if other.began <= outcome.at.UnixMicro() {
				latest = other
			}
		}
		latest.Outcomes = append(latest.Outcomes, outcome.at)
	}
	c.UnmatchedOutcomes = unmatched
	if unmatched == len(c.listed) {
		first := c.listed[0]
		return c.withFirstRejection(fmt.Errorf("%s: no outcome is of a patient who has readings; the first is of %.40q", first.where, first.subject.MRN+first.subject.Visit))
	}
	c.listed = nil
	return nil
}

// datedVisit has the time of a patient's first reading.
type datedVisit struct {
	*Patient
	began int64
}

// patientIndex has visits, oldest first, by their loose record number and by their loose visit number.
type patientIndex struct{ byMRN, byVisit map[string][]datedVisit }

// loose leaves out what a spreadsheet or a typist loses from an identifier: its case and its leading zeros.
func loose(id string) string { return strings.TrimLeft(strings.ToUpper(norm.NFC.String(id)), "0") }

func indexPatients(patients []*Patient) patientIndex {
	visits := make([]datedVisit, len(patients))
	for i, patient := range patients {
		visits[i] = datedVisit{Patient: patient, began: math.MaxInt64}
		for b := range patient.readings.batches() {
			visits[i].began = min(visits[i].began, b.at)
		}
	}
	slices.SortStableFunc(visits, func(a, b datedVisit) int { return cmp.Compare(a.began, b.began) })
	index := patientIndex{byMRN: map[string][]datedVisit{}, byVisit: map[string][]datedVisit{}}
	for _, v := range visits {
		index.byMRN[loose(v.MRN)] = append(index.byMRN[loose(v.MRN)], v)
		index.byVisit[loose(v.Visit)] = append(index.byVisit[loose(v.Visit)], v)
	}
	return index
}

// find prefers a record number that is written exactly alike.
func (x patientIndex) find(subject Subject) []datedVisit {
	found := x.byMRN[loose(subject.MRN)]
	if subject.MRN == "" {
		found = x.byVisit[loose(subject.Visit)]
	}
	differ := func(a, b string) bool { return a != "" && b != "" && loose(a) != loose(b) }
	found = slices.DeleteFunc(slices.Clone(found), func(v datedVisit) bool {
		return differ(v.Visit, subject.Visit) || differ(v.Authority, subject.Authority)
	})
	if exact := slices.DeleteFunc(slices.Clone(found), func(v datedVisit) bool { return v.MRN != subject.MRN }); len(exact) > 0 {
		return exact
	}
	return found
}
