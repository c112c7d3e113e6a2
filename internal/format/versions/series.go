package versions

// Series holds in memory the results of one patient, order and code. The zero value is empty.
// The inbox keeps the same in Postgres, and picks the same candidate for Replaces.
type Series struct {
	// byTime has each result under every time that one of its versions bore.
	byTime map[int64]*result
	// latestOfSample is by collection time.
	latestOfSample map[int64]*result
	latest         *result
}

type result struct{ inForce *Entry }

// Entry is a version in a Series.
type Entry struct {
	Version
	// Superseded says that another version is in force. A later Add may set it.
	Superseded bool
}

// Add takes the versions in the order in which they came.
func (s *Series) Add(v Version) *Entry {
	entry := &Entry{Version: v}
	found := s.find(v)
	switch {
	case found == nil:
		found = &result{}
	case v.Precedes(found.inForce.Version):
		entry.Superseded = true
		return entry
	default:
		found.inForce.Superseded = true
	}
	found.inForce = entry
	s.index(found)
	return entry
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
	earlier := candidate.inForce.Version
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
	s.byTime[r.inForce.At.UnixMicro()] = r
	sample := r.inForce.Collected.UnixMicro()
	s.latestOfSample[sample] = later(s.latestOfSample[sample], r)
	s.latest = later(s.latest, r)
}

func later(known, added *result) *result {
	if known != nil && known.inForce.At.After(added.inForce.At) {
		return known
	}
	return added
}
