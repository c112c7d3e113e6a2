package clinical

// Worrying is a cheap guess at whether readings may page, for where the rules cannot be run. Any laboratory result may.
func Worrying(readings []*Reading, situation Situation) bool {
	const worrying = 3
	table := NationalTable(situation.Population())
	points := 0
	for _, reading := range readings {
		if reading.Measure.Definition().Lab {
			return true
		}
		if parameter := table.Parameter(reading.Measure); parameter != nil && !reading.Value.IsAbsent() {
			points += parameter.Points(reading, situation)
		}
	}
	return points >= worrying
}
