package clinical

// Identity is equal for two copies of the same observation of one patient.
type Identity struct {
	measure  Measure
	at       int64
	value    string
	verified bool
	// ordinal tells equal volumes apart.
	ordinal int
}

// Identity tells a person's confirmation of a monitor's value apart from that value.
func (r *Reading) Identity() Identity {
	return Identity{measure: r.Measure, at: r.At.UnixMicro(), value: string(r.Comparator) + r.Value.String(), verified: r.Verified()}
}

// AddsUp reports whether two equal values at one time are two readings, as the volumes from two drains are.
func (m Measure) AddsUp() bool { return m == UrineOutput || m == FluidIntake }

// Listing identifies the readings of one list, such as a request, a file or a chart.
// Its second of two equal volumes is the same reading as another list's second, so a list that comes again adds nothing.
type Listing map[Identity]int

// Next gives the identity of the list's next reading.
func (l Listing) Next(reading *Reading) Identity {
	identity := reading.Identity()
	if reading.Measure.AddsUp() && reading.Value.IsNumber() {
		l[identity]++
		identity.ordinal = l[identity]
	}
	return identity
}
