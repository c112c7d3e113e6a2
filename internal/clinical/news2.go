package clinical

// NEWS2 is the primary score of an adult who is not pregnant.
const NEWS2 ScoreName = "news2"

func onScale1(s Situation) bool { return s.SpO2Scale != Scale2 }

// The Royal College of Physicians' 2017 chart. Each band is its lowest value, then its points.
var news2Table = ScoreTable{
	Name:  NEWS2,
	Label: "NEWS2",
	For:   Adults,
	Parameters: []Parameter{
		{OnOxygen, []Row{
			{Codes: map[Code]int{No: 0, Yes: 2}},
			{Measure: OxygenDevice, Codes: map[Code]int{
				Air: 0, NasalCannula: 2, FaceMask: 2, HeadBox: 2, NonRebreather: 2, HighFlow: 2, CPAP: 2, BiPAP: 2,
			}},
			{Measure: OxygenFlow, Bands: Bands{{0, 0}, {0.01, 2}}},
			{Measure: FiO2, Bands: Bands{{21, 0}, {21.01, 2}}},
		}},
		{RespiratoryRate, []Row{{Bands: Bands{{0, 3}, {9, 1}, {12, 0}, {21, 2}, {25, 3}}}}},
		{SpO2, []Row{
			{When: onScale1, Bands: Bands{{0, 3}, {92, 2}, {94, 1}, {96, 0}}},
			{When: isOnOxygen, Bands: Bands{{0, 3}, {84, 2}, {86, 1}, {88, 0}, {93, 1}, {95, 2}, {97, 3}}},
			// With oxygen unknown, scale 2 scores as on air: the lower bound.
			{Bands: Bands{{0, 3}, {84, 2}, {86, 1}, {88, 0}}},
		}},
		{SystolicBP, []Row{{Bands: Bands{{0, 3}, {91, 2}, {101, 1}, {111, 0}, {220, 3}}}}},
		{HeartRate, []Row{{Bands: Bands{{0, 3}, {41, 1}, {51, 0}, {91, 1}, {111, 2}, {131, 3}}}}},
		{ACVPU, []Row{
			{Codes: map[Code]int{Alert: 0, Confused: 3, Voice: 3, Pain: 3, Unresponsive: 3}},
			{Measure: GCSTotal, Bands: Bands{{3, 3}, {15, 0}}},
		}},
		{Temperature, []Row{{Bands: Bands{{0, 3}, {35.1, 1}, {36.1, 0}, {38.1, 1}, {39.1, 2}}}}},
	},
	RedAt:        3,
	SepsisSignAt: sepsisSignAt,
	Levels: []Level{
		{
			From: 0, Risk: RiskLow, Interval: "news2_zero",
			Response: "Routine care. Observe at least every 12 hours.",
		},
		{
			From: 1, Risk: RiskLow, Interval: "low",
			Response: "A registered nurse assesses and decides whether to escalate. Observe every 4 to 6 hours.",
		},
		{
			When: isRed, OfRed: true, Risk: RiskLowMedium, Severity: Urgent, Interval: "low_medium", Because: "one parameter scores 3",
			Response: "Tell the medical team, who should review the patient. Observe hourly.",
		},
		{
			From: 5, Risk: RiskMedium, Severity: Urgent, Interval: WhenUrgent,
			Response: "Urgent: call the medical team now, for assessment by an acute-care clinician. Consider sepsis. Observe hourly.",
		},
		unresponsiveLevel,
		{
			From: 7, Risk: RiskHigh, Severity: Critical, Interval: WhenCritical,
			Response: "Emergency: call a registrar or above now, for critical-care assessment. Monitor continuously.",
		},
	},
}

// unresponsiveLevel is Vigil's own addition to the scores that let such a patient pass with a low total.
var unresponsiveLevel = Level{
	When: respondsToPainOrLess, Severity: Critical, Interval: WhenCritical, Because: "responds only to pain, or not at all",
	Response: "Emergency: check the airway, and call a registrar or above now.",
}
