package clinical

// PEWS is the primary score of a child.
const PEWS ScoreName = "pews"

// NHS England's national Paediatric Early Warning System. Each band is its lowest value, then its points.
var pewsTable = ScoreTable{
	Name:  PEWS,
	Label: "PEWS",
	For:   Children,
	Parameters: []Parameter{
		{OnOxygen, []Row{
			{Codes: map[Code]int{No: 0}},
			{Codes: map[Code]int{Yes: 1}, Needs: OxygenFlow},
			{Measure: OxygenDevice, Codes: map[Code]int{Air: 0, HighFlow: 4, CPAP: 4, BiPAP: 4}},
			{Measure: OxygenDevice, Codes: map[Code]int{NasalCannula: 1, FaceMask: 1, HeadBox: 1, NonRebreather: 1}, Needs: OxygenFlow},
			{Measure: OxygenFlow, Bands: Bands{{0, 0}, {0.01, 1}, {2, 2}, {6, 4}}},
			{Measure: FiO2, Bands: Bands{{21, 0}, {21.01, 1}, {30, 2}, {50, 4}}},
		}},
		{RespiratoryRate, []Row{
			{When: youngerThan(1), Bands: Bands{{0, 4}, {10, 2}, {20, 1}, {30, 0}, {50, 1}, {60, 2}, {70, 4}}},
			{When: youngerThan(5), Bands: Bands{{0, 4}, {10, 2}, {20, 0}, {40, 1}, {50, 2}, {60, 4}}},
			{When: youngerThan(13), Bands: Bands{{0, 4}, {10, 2}, {15, 1}, {20, 0}, {25, 1}, {40, 2}, {50, 4}}},
			{Bands: Bands{{0, 4}, {10, 1}, {15, 0}, {25, 1}, {30, 2}, {40, 4}}},
		}},
		{RespiratoryDistress, []Row{{Codes: map[Code]int{NoDistress: 0, MildDistress: 1, ModerateDistress: 2, SevereDistress: 4}}}},
		{SpO2, []Row{{Bands: Bands{{0, 4}, {92, 1}, {95, 0}}}}},
		{SystolicBP, []Row{
			{When: youngerThan(1), Bands: Bands{{0, 4}, {50, 2}, {60, 1}, {70, 0}, {90, 1}, {100, 2}, {110, 4}}},
			{When: youngerThan(5), Bands: Bands{{0, 4}, {50, 2}, {60, 1}, {80, 0}, {100, 1}, {120, 2}, {130, 4}}},
			{When: youngerThan(13), Bands: Bands{{0, 4}, {70, 2}, {80, 1}, {90, 0}, {110, 1}, {120, 2}, {130, 4}}},
			{Bands: Bands{{0, 4}, {80, 2}, {90, 1}, {100, 0}, {120, 1}, {130, 2}, {140, 4}}},
		}},
		{HeartRate, []Row{
			{When: youngerThan(1), Bands: Bands{{0, 4}, {80, 2}, {90, 1}, {110, 0}, {150, 1}, {170, 2}, {180, 4}}},
			{When: youngerThan(5), Bands: Bands{{0, 4}, {60, 2}, {70, 1}, {90, 0}, {140, 1}, {150, 2}, {170, 4}}},
			{When: youngerThan(13), Bands: Bands{{0, 4}, {60, 2}, {70, 1}, {80, 0}, {120, 1}, {140, 2}, {160, 4}}},
			{Bands: Bands{{0, 4}, {50, 2}, {60, 1}, {70, 0}, {100, 1}, {120, 2}, {130, 4}}},
		}},
		{CapillaryRefill, []Row{{Bands: Bands{{0, 0}, {3, 2}}}}},
		{Measure: ACVPU},
		{Measure: Temperature},
	},
	RedAt:        4,
	SepsisSignAt: sepsisSignAt,
	Levels: []Level{
		{
			From: 0, Risk: RiskNone, Interval: "pews_none",
			Response: "Routine care.",
		},
		{
			From: 1, Risk: RiskLow, Interval: "pews_low",
			Response: "Tell the nurse in charge, and agree a review. Observe again within an hour.",
		},
		{
			When: isRed, OfRed: true, Severity: Urgent, Interval: "pews_low", Because: "one parameter scores 4",
			Response: "Call for a medical review now.",
		},
		{
			When: isNotAlert, Severity: Urgent, Interval: "pews_low", Because: "not alert",
			Response: "Call for a medical review now.",
		},
		{
			From: 5, Risk: RiskMedium, Severity: Urgent, Interval: "pews_medium",
			Response: "Medical review within 30 minutes. Consider sepsis. Observe again within 30 minutes.",
		},
		{
			When: respondsToVoice, Risk: RiskHigh, Severity: Critical, Interval: "pews_high", Because: "responds only to voice",
			Response: pewsHighResponse,
		},
		{
			From: 9, Risk: RiskHigh, Severity: Critical, Interval: "pews_high",
			Response: pewsHighResponse,
		},
		{
			When: respondsToPainOrLess, Risk: RiskEmergency, Severity: Critical, Interval: "pews_emergency", Because: unresponsiveLevel.Because,
			Response: pewsEmergencyResponse,
		},
		{
			From: 13, Risk: RiskEmergency, Severity: Critical, Interval: "pews_emergency",
			Response: pewsEmergencyResponse,
		},
	},
}

const (
	pewsHighResponse      = "Senior medical review within 15 minutes. Observe again within 30 minutes."
	pewsEmergencyResponse = "Emergency: call the paediatric emergency team now. Observe again within 15 minutes."
)
