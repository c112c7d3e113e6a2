package clinical

import "time"

// Maternity is the primary score in pregnancy, and for four weeks after a birth.
const Maternity ScoreName = "maternity"

func twoDaysAfterBirth(s Situation) bool { return s.Postnatal && s.SinceBirth >= 48*time.Hour }

// NHS England's national Maternity Early Warning Score, 2024. Each band is its lowest value, then its points.
var maternityTable = ScoreTable{
	Name:  Maternity,
	Label: "Maternity score",
	For:   MaternityPatients,
	Parameters: []Parameter{
		{Measure: OnOxygen},
		{RespiratoryRate, []Row{{Bands: Bands{{0, 2}, {7, 1}, {9, 0}, {22, 1}, {25, 2}}}}},
		{SpO2, []Row{{Bands: Bands{{0, 2}, {93, 1}, {95, 0}}}}},
		{SystolicBP, []Row{{Bands: Bands{{0, 2}, {94, 1}, {101, 0}, {136, 1}, {145, 2}}}}},
		{DiastolicBP, []Row{{Bands: Bands{{0, 2}, {57, 1}, {62, 0}, {89, 1}, {97, 2}}}}},
		{HeartRate, []Row{
			{When: twoDaysAfterBirth, Bands: Bands{{0, 2}, {51, 1}, {58, 0}, {99, 1}, {108, 2}}},
			{Bands: Bands{{0, 2}, {63, 1}, {71, 0}, {113, 1}, {122, 2}}},
		}},
		{Measure: ACVPU},
		{Temperature, []Row{{Bands: Bands{{0, 2}, {35.7, 1}, {36.2, 0}, {37.3, 1}, {37.5, 2}}}}},
	},
	RedAt:        2,
	SepsisSignAt: sepsisSignAt,
	Levels: []Level{
		{
			From: 0, Risk: RiskLow, Interval: "maternity_low",
			Response: "Routine care.",
		},
		{
			From: 2, Risk: RiskLowMedium, Severity: Warning, Interval: "maternity_low_medium",
			Response: "The midwife in charge reviews within 30 minutes. Observe again within 30 minutes.",
		},
		{
			From: 3, When: isRed, OfRed: true, Severity: Urgent, Interval: "maternity_low_medium", Because: "one parameter scores 2",
			Response: maternityReviewResponse,
		},
		{
			// NEWS2 would page for these, and a pregnancy must not take that away.
			When: isBreathingRed, OfRed: true, Severity: Urgent, Interval: "maternity_low_medium", Because: "breathing scores 2",
			Response: maternityReviewResponse,
		},
		{
			When: isOnOxygen, Severity: Urgent, Interval: "maternity_low_medium", Because: "needs oxygen",
			Response: maternityReviewResponse,
		},
		{
			When: isNotAlert, Severity: Urgent, Interval: "maternity_low_medium", Because: "not alert",
			Response: maternityReviewResponse,
		},
		{
			From: 5, Risk: RiskMedium, Severity: Urgent, Interval: "maternity_medium",
			Response: "Obstetric review within 15 minutes. Consider sepsis and bleeding. Observe again within 15 minutes.",
		},
		unresponsiveLevel,
		{
			From: 8, Risk: RiskHigh, Severity: Critical, Interval: "maternity_high",
			Response: "Emergency: call the senior obstetrician and the anaesthetist now. Observe again within 15 minutes.",
		},
	},
}

const maternityReviewResponse = "Call for an obstetric review now. Observe again within 30 minutes."
