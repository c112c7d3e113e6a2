package files

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

// version is a packed reading and its mark.
type version struct {
	versionMark
	kind  *form
	value []byte
}

type seriesKey struct {
	measure string
	series  uint32
}

// standing is the readings of one series that nothing has yet replaced. They are all of one rank.
type standing struct {
	rank    versionMark
	byValue map[string]endsByList
}

// endsByList has where some equal readings end among the packed, by the list that gave them.
type endsByList map[listID][]int

// contest decides among the versions of one patient's readings, a time at a time.
type contest struct {
	*Collection
	// isDropped is by the end of the reading.
	isDropped []bool
	standing  map[seriesKey]*standing
	// unmatched has the void values that repeated nothing.
	unmatched map[seriesKey]map[string]bool
}

// settleReadings removes the void values, and the readings that others have taken back or replaced.
func (c *Collection) settleReadings(patient *Patient) {
	readings := &patient.readings
	marks := patient.versions.marks
	if !slices.ContainsFunc(marks, versionMark.isContested) {
		return
	}
	judge := contest{Collection: c, isDropped: make([]bool, len(readings.bytes)+1)}
	batches := readings.batchesByTime()
	var set []version
	for i, b := range batches {
		set = readings.appendVersions(set, b, marks)
		if i+1 == len(batches) || batches[i+1].at != b.at {
			judge.decide(set)
			set = set[:0]
		}
	}
	kept := packed{forms: c.forms}
	var at int64
	for from := cursor(readings.bytes); len(from) > 0; {
		kind, value, step := readings.next(&from)
		at += step
		if !judge.isDropped[len(readings.bytes)-len(from)] {
			kept.add(kind.with(value, at), kind.list)
		}
	}
	c.count -= readings.count - kept.count
	patient.readings = kept
}

func (m versionMark) isContested() bool { return m.status != final || m.revision != 0 }

func (p *packed) appendVersions(to []version, b batch, marks []versionMark) []version {
	from := cursor(p.bytes[b.offset:])
	for range p.readingsOf(b) {
		var next version
		next.kind, next.value, _ = p.next(&from)
		next.end = len(p.bytes) - len(from)
		if i, isMarked := slices.BinarySearchFunc(marks, next.end, func(m versionMark, end int) int { return m.end - end }); isMarked {
			next.versionMark = marks[i]
		}
		to = append(to, next)
	}
	return to
}

// decide takes the versions of one time in the order in which they were read.
func (c *contest) decide(set []version) {
	if !slices.ContainsFunc(set, version.isContested) {
		return
	}
	c.standing = map[seriesKey]*standing{}
	c.unmatched = map[seriesKey]map[string]bool{}
	var corrections []version
	for len(set) > 0 {
		if set[0].status == disowned {
			corrections = append(corrections, set[0])
			set = set[1:]
			continue
		}
		if !set[0].status.isVoid() {
			c.add(set[0])
			set = set[1:]
			continue
		}
		count := 1
		for count < len(set) && set[count].status.isVoid() && set[count].status != disowned && set[count].row == set[0].row {
			count++
		}
		c.takeBack(set[:count])
		set = set[count:]
	}
	for _, correction := range corrections {
		c.disown(correction)
	}
}

func (v version) key() seriesKey { return seriesKey{v.kind.measure, v.series} }

// written is equal for 72 and 72.0.
func (v version) written() string {
	if number, err := clinical.ParseNumber(string(v.value)); err == nil {
		return number.String()
	}
	return strings.ToLower(string(v.value))
}

func (c *contest) add(v version) {
	current := c.standing[v.key()]
	if current == nil || len(current.byValue) == 0 {
		current = &standing{rank: v.versionMark, byValue: map[string]endsByList{}}
		c.standing[v.key()] = current
	}
	order := cmp.Or(cmp.Compare(v.revision, current.rank.revision), cmp.Compare(v.status, current.rank.status))
	isLaterCorrection := order == 0 && v.status == corrected && v.row != current.rank.row
	if order < 0 {
		c.drop(v.end)
		return
	}
	if order > 0 || isLaterCorrection {
		c.dropAll(current)
		current.rank = v.versionMark
	}
	value := v.written()
	if current.byValue[value] == nil {
		current.byValue[value] = endsByList{}
	}
	equal := current.byValue[value]
	equal[v.kind.list] = append(equal[v.kind.list], v.end)
	if c.unmatched[v.key()][value] {
		c.Notes.add(place{}, "a value that repeats a void one comes after it, so it is taken as entered afresh")
	}
}

// takeBack applies the void values of one row. If one of them differs from what stands, it is no repeat, but another row for the same time.
func (c *contest) takeBack(row []version) {
	isRepeat := !slices.ContainsFunc(row, func(v version) bool {
		current := c.standing[v.key()]
		return len(v.value) > 0 && current != nil && len(current.byValue) > 0 && current.byValue[v.written()] == nil
	})
	for _, v := range row {
		c.isDropped[v.end] = true
		current := c.standing[v.key()]
		switch {
		case current == nil:
			if c.unmatched[v.key()] == nil {
				c.unmatched[v.key()] = map[string]bool{}
			}
			c.unmatched[v.key()][v.written()] = true
		case !isRepeat:
		case len(v.value) == 0:
			c.dropAll(current)
		default:
			c.dropRepeats(current, v)
		}
	}
}

// dropRepeats takes back only one of the equal volumes that each file gives, since they are readings of their own.
func (c *contest) dropRepeats(current *standing, void version) {
	value := void.written()
	equal := current.byValue[value]
	for list, ends := range equal {
		kept := 0
		if void.kind.addsUp() {
			kept = len(ends) - 1
		}
		c.drop(ends[kept:]...)
		equal[list] = ends[:kept]
		if kept == 0 {
			delete(equal, list)
		}
	}
	if len(equal) == 0 {
		delete(current.byValue, value)
	}
}

func (c *contest) dropAll(current *standing) {
	for _, equal := range current.byValue {
		for _, ends := range equal {
			c.drop(ends...)
		}
	}
	current.byValue = map[string]endsByList{}
}

func (c *contest) drop(ends ...int) {
	for _, end := range ends {
		c.isDropped[end] = true
		c.Notes.add(place{}, "a reading that another row voids or replaces is not taken; a copy that Vigil already has is not withdrawn")
	}
}
