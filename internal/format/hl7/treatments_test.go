package hl7_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// numbered writes a segment from pairs of a field's number and its value. A time is written as its hour and minute after an @.
func numbered(name string, pairs ...any) string {
	fields := make([]string, 30)
	fields[0] = name
	for i := 0; i < len(pairs); i += 2 {
		fields[pairs[i].(int)] = strings.Replace(pairs[i+1].(string), "@", "20260304", 1)
	}
	return strings.TrimRight(strings.Join(fields, "|"), "|")
}

func decodeTreatments(t *testing.T, event string, segments ...string) hl7.Message {
	t.Helper()
	head := "MSH|^~\\&|EHR|MAIN|||202603041800+0000||" + event + "|1|P|2.5.1\rPID|1||S1\r"
	message, err := hl7.Decoder{}.Decode([]byte(head + strings.Join(segments, "\r")))
	require.NoError(t, err)
	return message
}

func reportsIn(message hl7.Message) (reports []treatment.Report) {
	for _, row := range message.Patients[0].Treatments {
		if row.Fault == "" {
			reports = append(reports, row.Report)
		}
	}
	return reports
}

// counted lists what a bundle would count, for a patient of 80 kg.
func counted(reports []treatment.Report) string {
	var all []string
	for _, given := range treatment.InForce(reports) {
		said := string(given.Kind) + " " + given.At.Format("1504")
		switch {
		case given.Kind != treatment.BloodCulture && given.Route != treatment.Intravenous:
		case given.Kind != treatment.Crystalloid:
			all = append(all, said)
		case given.IsBolus(80):
			all = append(all, fmt.Sprintf("%s %.0f", said, given.Volume.Millilitres(80)))
		}
	}
	return strings.Join(all, ", ")
}

func rxa(drug string, more ...any) string {
	return numbered("RXA", append([]any{1, "0", 2, "1", 3, "@1000", 4, "@1000", 5, drug, 6, "1", 7, "g"}, more...)...)
}

func bag(amount, unit string, more ...any) string {
	return rxa("313002^^RXNORM", append([]any{6, amount, 7, unit}, more...)...)
}

func TestOnlyWhatWasGivenIntoAVeinCounts(t *testing.T) {
	const antibiotic, vancomycin, vein = "antibiotic 1000", "11124^vancomycin^RXNORM", "\rRXR|IV"
	for segments, want := range map[string]string{
		rxa(vancomycin) + vein: antibiotic,
		rxa(vancomycin, 20, "CP", 21, "A") + "\rRXR|47625008^^SCT":   antibiotic,
		rxa("J01CR05^^WC") + "\rRXR|^i.v. push":                      antibiotic,
		rxa("X1^Rocephin^99L^372670001^^SCT") + "\rRXR|IVPB":         antibiotic,
		rxa("1^200 ML levofloxacin 5 MG/ML Injection^RXNORM") + vein: antibiotic,
		rxa("2193^^RXNORM"): antibiotic,
		rxa(vancomycin, 9, "^for an ear infection, then flush") + vein:      antibiotic,
		"RXE||X1^^99L^2193^^RXNORM\rRXR|IV\r" + rxa("X1^^99L"):              antibiotic,
		"RXC|B|9863^^RXNORM\rRXC|A|2193^^RXNORM\r" + rxa("MIX^^99L") + vein: antibiotic,
		rxa("C01CA03^^ATC", 6, "0.1", 7, "ug/kg/min") + vein:                "vasopressor 1000",

		rxa(vancomycin, 20, "RE") + vein:                              "",
		rxa(vancomycin, 20, "NA") + vein:                              "",
		rxa(vancomycin, 20, "PA") + vein:                              "",
		rxa(vancomycin, 20, "ZZ") + vein:                              "",
		rxa(vancomycin, 18, "00^Refused") + vein:                      "",
		rxa(vancomycin, 9, "^Held") + vein:                            "",
		rxa(vancomycin, 21, "D") + vein:                               "",
		rxa(vancomycin, 6, "0") + vein:                                "",
		rxa(vancomycin, 3, "20260304", 4, "") + vein:                  "",
		rxa(vancomycin):                                               "",
		rxa(vancomycin) + "\rRXR|PO":                                  "",
		rxa("2193^^RXNORM") + "\rRXR|IM":                              "",
		rxa("1596450^^RXNORM"):                                        "",
		rxa("1^gentamicin 3 MG/ML Ophthalmic Solution^RXNORM") + vein: "",
		rxa(vancomycin, 8, "^line lock") + vein:                       "",
		rxa("1^fluconazole 2 MG/ML Injection^RXNORM") + vein:          "",
		rxa("11124^vancomycin^99L") + vein:                            "",
		rxa("3992^epinephrine injection^RXNORM"):                      "",
		"RXE||2193^^RXNORM\r" + rxa("161^^RXNORM") + vein:             "",
		"RXE||2193^^RXNORM" + vein:                                    "",
		"RXC|B|313002^^RXNORM\rRXC|A|2193^^RXNORM\r" + bag("250", "mL") + "\r" + rxa("2193^^RXNORM", 20, "NA") + vein: "",

		bag("1", "L") + vein:                                                     "crystalloid 1000 1000",
		bag("500", "^millilitres", 4, "@1015") + vein:                            "crystalloid 1000 500",
		bag("30", "mL/kg") + vein:                                                "crystalloid 1000 2400",
		bag("999", "mL/h", 4, "@1100") + vein:                                    "crystalloid 1000 999",
		bag("500", "cc", 12, "M15") + vein:                                       "crystalloid 1000 500",
		rxa("B05BB01^Hartmann's^WC", 6, "0.5", 7, "l") + vein:                    "crystalloid 1000 500",
		bag("10", "mL") + vein:                                                   "",
		bag("1000", "mL", 4, "@1800") + vein:                                     "",
		bag("1000", "mL", 12, "H8") + vein:                                       "",
		bag("1000", "mL", 12, "125 mL/hr") + vein:                                "",
		bag("1000", "mL", 9, "^maintenance") + vein:                              "",
		bag("999", "mL/h") + vein:                                                "",
		bag("1000", "L") + vein:                                                  "",
		bag("1000", "mg") + vein:                                                 "",
		bag("1000", "mL") + "\rRXR|^bladder irrigation":                          "",
		numbered("RXE", 23, "100", 24, "mL/h") + "\r" + bag("1000", "mL") + vein: "",
		"RXC|A|8591^potassium chloride^RXNORM\r" + bag("1000", "mL") + vein:      "",
		rxa("9863^sodium chloride 0.45%^RXNORM", 6, "1", 7, "L") + vein:          "",
		rxa("9863^sodium chloride 3%^RXNORM", 6, "250", 7, "mL") + vein:          "",
	} {
		assert.Equal(t, want, counted(reportsIn(decodeTreatments(t, "RAS^O17", "ORC|RE|P1", segments))), "%q", segments)
	}
}

func TestTheWordsOfAnAdministrationRecordAreRead(t *testing.T) {
	const antibiotic, ceftriaxone = "antibiotic 1000", "2193^^RXNORM"
	named := func(name string) string { return rxa("1^"+name+"^NDC", 6, "1000", 7, "mL") }
	for segment, want := range map[string]string{
		rxa(ceftriaxone, 20, "Given"):                            antibiotic,
		rxa(ceftriaxone, 20, "6^New Bag"):                        antibiotic,
		rxa(ceftriaxone, 20, "CP", 9, "^held until blood taken"): antibiotic,
		rxa("2193^^2.16.840.1.113883.6.88"):                      antibiotic,
		named("ZOSYN 4.5 g"):                                     antibiotic,
		rxa("7512^^RXNORM", 20, "Rate Change"):                   "vasopressor 1000",
		bag("1", "L", 20, "New Bag"):                             "crystalloid 1000 1000",

		rxa(ceftriaxone, 20, "Not Given"):             "",
		rxa(ceftriaxone, 20, "Given", 9, "Refused"):   "",
		rxa(ceftriaxone, 20, "CP", 9, "2^Not Given"):  "",
		rxa(ceftriaxone, 9, "Not Done"):               "",
		rxa(ceftriaxone, 9, "^Pending"):               "",
		rxa(ceftriaxone, 9, "Wasted"):                 "",
		rxa(ceftriaxone, 9, "^Charted in error"):      "",
		bag("1", "L", 9, "Rate Verify"):               "",
		bag("1", "L", 20, "Rate/Dose Change"):         "",
		bag("1", "L", 20, "CP", 9, "8^Stopped"):       "",
		named("penicillin G skin test"):               "",
		named("ceftriaxone test dose"):                "",
		named("vancomycin placeholder"):               "",
		named("vancomycin trough level"):              "",
		named("sodium chloride 0.9% with oxytocin"):   "",
		named("sodium chloride 0.9% KCl 20 mEq"):      "",
		named("NaCl 0.9% / potassium chloride 20mEq"): "",
	} {
		assert.Equal(t, want, counted(reportsIn(decodeTreatments(t, "RAS^O17", "ORC|RE|P1", segment, "RXR|IV"))), "%q", segment)
	}
}

func obr(test string, more ...any) string {
	return numbered("OBR", append([]any{3, "F1", 4, test, 7, "@0900"}, more...)...)
}

func spm(kind string, more ...any) string {
	return numbered("SPM", append([]any{4, kind, 17, "@1000"}, more...)...)
}

func TestOnlyBloodThatWasTakenForCultureCounts(t *testing.T) {
	const culture, taken = "600-7^^LN", "blood_culture 1000"
	for _, c := range []struct {
		want, event string
		segments    []string
	}{
		{taken, "OML^O21", []string{"ORC|NW", obr(culture), spm("BLD")}},
		{taken, "OML^O33", []string{spm("UR"), "ORC|SC", obr("630-4^^LN", 3, "F2"), spm("BLDV"), "ORC|SC", obr(culture)}},
		{taken, "OML^O35", []string{spm("446131002^^SCT"), "SAC|", "ORC|SC", obr("BC^^99L")}},
		{taken, "OUL^R22", []string{spm("119297000^^SCT"), obr("6463-4^^LN"), "ORC|SC"}},
		{taken, "ORU^R01", []string{obr(culture, 25, "I"), spm("BLD", 17, "@1010"), spm("BLD")}},
		{"blood_culture 0900", "ORM^O01", []string{"ORC|SC||||IP", obr(culture)}},
		{"blood_culture 0900", "ORU^R01", []string{obr("MIC^^99L"), "OBX|1|ST|X^^99L^17934-1^^LN||No growth"}},
		{taken, "ORU^R01", []string{obr("43409-2^^LN"), spm("BLD")}},
		{taken, "ORU^R01", []string{obr(culture), "OBX|1|ST|600-7^^LN||No growth||||||F", "OBX|2|ST|664-3^^LN||||||||X", spm("BLD")}},

		{"", "ORU^R01", []string{obr(culture, 25, "F"), "OBX|1|ST|600-7^^LN||Specimen not received||||||X"}},
		{"", "OML^O21", []string{"ORC|NW", obr(culture), spm("BLD", 20, "N")}},
		{"", "ORM^O01", []string{"ORC|NW", obr(culture)}},
		{"", "OML^O21", []string{"ORC|NW", obr(culture), spm("BLD", 17, "")}},
		{"", "OML^O21", []string{"ORC|NW", obr(culture, 11, "L"), spm("BLD")}},
		{"", "OML^O21", []string{"ORC|CA", obr(culture), spm("BLD")}},
		{"", "OML^O21", []string{"ORC|SC", obr(culture), spm("BLD", 21, "RB^Broken")}},
		{"", "ORU^R01", []string{obr(culture, 25, "O")}},
		{"", "ORU^R01", []string{obr(culture, 25, "X"), spm("BLD")}},
		{"", "ORU^R01", []string{obr(culture), "OBX|1|ST|600-7^^LN||No growth||||||W"}},
		{"", "ORU^R01", []string{obr("630-4^^LN"), spm("UR")}},
		{"", "ORU^R01", []string{obr("6463-4^^LN", 15, "UR&Urine")}},
		{"", "ORU^R01", []string{obr(culture), spm("^Pleural fluid")}},
		{"", "ORU^R01", []string{obr("24323-8^Metabolic panel^LN"), spm("BLD")}},
		{"", "ORU^R01", []string{obr("BC^Blood culture^99L"), spm("BLD")}},
	} {
		assert.Equal(t, c.want, counted(reportsIn(decodeTreatments(t, c.event, c.segments...))), "%s %q", c.event, c.segments)
	}
}

func TestACulturesResultsAreNotUnmapped(t *testing.T) {
	message := decodeTreatments(t, "ORU^R01",
		obr("600-7^^LN"), "OBX|1|CWE|ORG^Organism^99L||3092008^Staphylococcus aureus^SCT|||AA",
		obr("29576-6^^LN"), "OBX|1|ST|OXA^Oxacillin^99L||R",
		obr("CHEM^^99L"), "OBX|1|NM|K^Potassium^99L||4.1")
	var obstacles []terminology.Obstacle
	for _, row := range message.Patients[0].Rows {
		obstacles = append(obstacles, row.Obstacle)
	}
	assert.Equal(t, []terminology.Obstacle{terminology.Ignored, terminology.Ignored, terminology.Unmapped}, obstacles)
	assert.True(t, message.Patients[0].Rows[0].Critical, "it must still page")
	assert.Len(t, slices.DeleteFunc(message.Skipped, func(skip hl7.Skip) bool { return skip.Reason != hl7.UnmappedCode }), 1)
}

func TestACulturesResultNeedsNoCode(t *testing.T) {
	message := decodeTreatments(t, "ORU^R01", obr("600-7^^LN"), "OBX|1|ST|^^^^^^^^BLOOD CULTURE||No growth||||||P")
	assert.Equal(t, terminology.Ignored, message.Patients[0].Rows[0].Obstacle)
	assert.Equal(t, hl7.NoReading, message.Skipped[0].Reason)
}

func TestTreatmentsConvergeInAnyOrderHoweverOftenTheyAreSent(t *testing.T) {
	dose := func(order, segment string) []string { return []string{"RAS^O17", "ORC|RE|" + order, segment, "RXR|IV"} }
	var reports []treatment.Report
	for _, message := range [][]string{
		dose("A", rxa("2193^^RXNORM")), dose("A", rxa("2193^^RXNORM", 3, "@1600")), dose("A", rxa("2193^^RXNORM", 3, "@1005", 21, "U")),
		dose("B", rxa("11124^^RXNORM", 3, "@0900")), dose("B", rxa("11124^^RXNORM", 3, "@1500")), dose("B", rxa("11124^^RXNORM", 3, "@0900", 21, "D")),
		dose("C", bag("500", "mL", 3, "@1100")), dose("C", bag("500", "mL", 3, "@1100", 2, "2")), dose("C", bag("250", "mL", 3, "@1100", 2, "2", 21, "U")),
		dose("D", bag("1", "L", 3, "@1200", 22, "@1201")), dose("D", bag("1", "L", 3, "@1200", 21, "D", 22, "@1202")), dose("D", bag("2", "L", 3, "@1200", 22, "@1203")),
		dose("E", rxa("7512^^RXNORM", 3, "@1300")), dose("E", rxa("7512^^RXNORM", 3, "@1300", 20, "NA")),
		{"OML^O21", "ORC|SC|P1", obr("600-7^^LN", 3, ""), spm("BLD", 17, "@0800")}, {"ORU^R01", obr("600-7^^LN", 2, "P1")}, {"OML^O21", "ORC|OC||F1"},
		{"OML^O21", "ORC|NW|P2", obr("600-7^^LN", 3, "")}, {"OML^O21", "ORC|SC|P2", obr("600-7^^LN", 3, ""), spm("BLD", 17, "@0830")},
		{"OML^O21", "ORC|SC", obr("M1^^99L", 3, "F3"), spm("446131002^^SCT", 17, "@0700")}, {"OML^O21", "ORC|CA", obr("M1^^99L", 3, "F3")},
		{"OML^O21", "ORC|CA|P2", obr("CHEM^^99L", 3, "")}, {"OML^O21", "ORC|CA|P2", obr("630-4^Urine culture^LN", 3, "")},
	} {
		for _, report := range reportsIn(decodeTreatments(t, message[0], message[1:]...)) {
			report.Sent = report.Sent.Add(time.Duration(len(reports)) * time.Second)
			reports = append(reports, report)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		arrived := slices.Clone(reports)
		for range 10 {
			resent := reports[random.IntN(len(reports))]
			resent.Sent = resent.Sent.Add(time.Hour)
			arrived = append(arrived, resent)
		}
		random.Shuffle(len(arrived), func(i, j int) { arrived[i], arrived[j] = arrived[j], arrived[i] })
		require.Equal(t, "blood_culture 0830, antibiotic 1005, crystalloid 1100 500, crystalloid 1100 250, crystalloid 1200 2000, antibiotic 1500, antibiotic 1600",
			counted(arrived))
	}
}
