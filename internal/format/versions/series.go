package versions

import "time"

// Series holds in memory the results of one patient, order and code. The zero value is empty.
// The inbox keeps the same in Postgres, and picks the same candidate for Replaces.
type Series struct {
	// byTime has each result under every time that one of its versions bore.
	byTime map[int64]*result
	// latestOfSample is by collection time.
	latestOfSample map[int64]*result
	latest         *result
}

// result is the version in force, in less than half the room of a Version, since one series can have millions.
type result struct {
	number                int
	at, collected, issued int64
	tie, stage            int8
}

func resultOf(number int, v Version) result {
	return result{
		number: number, at: v.At.UnixMicro(), collected: v.Collected.UnixMicro(), issued: v.Issued.UnixMicro(),
		tie: int8(v.Tie), stage: int8(v.Stage), //nolint:gosec // There are five of each.
	}
}

func (r *result) version() Version {
	return Version{
		Tie: Tie(r.tie), Stage: Stage(r.stage), At: time.UnixMicro(r.at), Collected: time.UnixMicro(r.collected), Issued: time.UnixMicro(r.issued),
	}
}

// Add takes the versions in the order in which they came, each under a number of the caller's.
// It gives the number of the one that is then no longer in force, if any is, which may be the one just added.
func (s *Series) Add(number int, v Version) (superseded int, found bool) {
	earlier := s.find(v)
	if earlier == nil {
		s.index(new(resultOf(number, v)))
		return 0, false
	}
	if v.Precedes(earlier.version()) {
		return number, true
	}
	superseded = earlier.number
	*earlier = resultOf(number, v)
	s.index(earlier)
	return superseded, true
}

// ReplacedBy gives the number of the result in force that a version would replace, and adds nothing. Numbers rise in order of arrival.
func (s *Series) ReplacedBy(number int, v Version) (replaced int, found bool) {
	earlier := s.find(v)
	if earlier == nil || v.Precedes(earlier.version()) {
		return 0, false
	}
	return earlier.number, earlier.number < number || earlier.version().Precedes(v)
}

// find tries the result of the same time, else the latest of the same sample, else the latest of all.
func (s *Series) find(v Version) *result {
	if sameTime := s.byTime[v.At.UnixMicro()]; sameTime != nil {
		return sameTime
	}
	candidate := s.latestOfSample[v.Collected.UnixMicro()]
	if candidate == nil {
		candidate = s.latest
	}
	if candidate == nil {
		return nil
	}
	earlier := candidate.version()
	if !v.Replaces(earlier, v.Compare(earlier, len(s.byTime) == 1)) {
		return nil
	}
	return candidate
}

func (s *Series) index(r *result) {
	if s.byTime == nil {
		s.byTime = map[int64]*result{}
		s.latestOfSample = map[int64]*result{}
	}
	s.byTime[r.at] = r
	s.latestOfSample[r.collected] = later(s.latestOfSample[r.collected], r)
	s.latest = later(s.latest, r)
}

func later(known, added *result) *result {
	if known != nil && known.at > added.at {
		return known
	}
	return added
}
