package demofacility

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// One synthetic patient is admitted every admissionGap from epoch on, so a patient's number says all there is to know about them.
const (
	admissionGap = 12 * time.Hour
	idPrefix     = "synthetic-"
	day          = 24 * time.Hour
)

var epoch = time.Date(2020, time.January, 1, 3, 0, 0, 0, time.UTC)

// Patient is a synthetic patient's number.
type Patient int

// AdmittedBy is the last patient to be admitted by a time.
func AdmittedBy(at time.Time) Patient { return Patient(at.Sub(epoch) / admissionGap) }

func patientOf(id string) (Patient, bool) {
	number, err := strconv.ParseUint(strings.TrimPrefix(id, idPrefix), 10, 17)
	return Patient(number), err == nil && strings.HasPrefix(id, idPrefix)
}

// ID is the patient's on the server.
func (p Patient) ID() string { return idPrefix + strconv.Itoa(int(p)) }

// Admitted is when the stay began.
func (p Patient) Admitted() time.Time { return epoch.Add(time.Duration(p) * admissionGap) }

// Discharged is when it ends.
func (p Patient) Discharged() time.Time { return p.Admitted().Add(8 * day) }

// story is one of ten, by the number's last digit.
type story struct {
	child, died bool
	// cultureDay is 0 for no infection. The drug starts on that day too.
	cultureDay, drugDays int
	dysfunction          string
}

var stories = [10]story{
	0: {cultureDay: 1, drugDays: 5, dysfunction: "lactate"},
	1: {cultureDay: 2, drugDays: 3, dysfunction: "lactate"},
	3: {cultureDay: 4, drugDays: 5, dysfunction: "kidney"},
	5: {child: true},
	6: {cultureDay: 1, drugDays: 8, dysfunction: "shock", died: true},
	8: {cultureDay: 1, drugDays: 7},
}

// resources gives the patient's, by type, as they stand at a time.
func (p Patient) resources(now time.Time) map[string][]string {
	all := map[string][]string{}
	plot := stories[p%10]
	on := func(number int) time.Time { return p.Admitted().Add(time.Duration(number-1)*day + time.Hour) }
	add := func(kind string, at time.Time, members string, args ...any) {
		if at.Before(now) {
			head := fmt.Sprintf(`"resourceType":%q,"id":"%s-%d","subject":{"reference":"Patient/%s"}`, kind, p.ID(), len(all[kind]), p.ID())
			body := strings.ReplaceAll(fmt.Sprintf(members, args...), "$AT", at.Format(time.RFC3339))
			all[kind] = append(all[kind], "{"+head+","+body+"}")
		}
	}
	born := fmt.Sprint(1935+p%50, "-05-01")
	if plot.child {
		born = fmt.Sprint(p.Admitted().Year()-9, "-05-01")
	}
	all["Patient"] = []string{fmt.Sprintf(`{"resourceType":"Patient","id":%q,"name":[{"text":"Synthetic Patient %d"}],"birthDate":%q}`, p.ID(), p, born)}
	outcome := `"status":"in-progress","period":{"start":"$AT"}`
	if p.Discharged().Before(now) {
		disposition := "home"
		if plot.died {
			disposition = "exp"
		}
		outcome = fmt.Sprintf(`"status":"finished","period":{"start":"$AT","end":%q},"hospitalization":{"dischargeDisposition":{"coding":[{"code":%q}]}}`,
			p.Discharged().Format(time.RFC3339), disposition)
	}
	add("Encounter", p.Admitted(), `%s,"class":{"code":"IMP"},"location":[{"location":{"reference":"Location/ward"}}]`, outcome)

	const observed = `"status":"final","effectiveDateTime":"$AT","code":{"coding":[{"system":"http://loinc.org","code":%q}]},` +
		`"category":[{"coding":[{"system":"http://terminology.hl7.org/CodeSystem/observation-category","code":"laboratory"}]}]`
	lab := func(number int, code, value, unit string) {
		add("Observation", on(number), observed+`,"valueQuantity":{"value":%s,"system":"http://unitsofmeasure.org","code":%q}`, code, value, unit)
	}
	const given = `"status":"completed","dosage":{%s,"route":{"coding":[{"system":"http://snomed.info/sct","code":"47625008"}]}},` +
		`"medicationReference":{"reference":"Medication/%s"},`
	for number := 1; number <= 8; number++ {
		creatinine := "0.9"
		if plot.dysfunction == "kidney" && number == plot.cultureDay+1 {
			creatinine = "2.1"
		}
		lab(number, "2160-0", creatinine, "mg/dL")
		lab(number, "777-3", "240", "10*3/uL")
		if number >= plot.cultureDay && number < plot.cultureDay+plot.drugDays {
			add("MedicationAdministration", on(number), given+`"effectiveDateTime":"$AT"`, `"dose":{"value":2,"unit":"g"}`, "ceftriaxone")
		}
	}
	if plot.cultureDay > 0 {
		add("Observation", on(plot.cultureDay), observed, "600-7")
		lactate := "1.1"
		if plot.dysfunction == "lactate" {
			lactate = "3.4"
		}
		lab(plot.cultureDay, "2524-7", lactate, "mmol/L")
	}
	if plot.dysfunction == "shock" {
		add("MedicationAdministration", on(2), given+`"effectivePeriod":{"start":"$AT","end":%q}`,
			`"rateQuantity":{"value":0.1,"unit":"ug/kg/min"}`, "norepinephrine", on(4).Format(time.RFC3339))
	}
	return all
}

var shared = map[string]string{
	"Location/ward":             `{"resourceType":"Location","id":"ward","name":"Synthetic ward"}`,
	"Medication/ceftriaxone":    `{"resourceType":"Medication","id":"ceftriaxone","code":{"text":"ceftriaxone 2 g injection"}}`,
	"Medication/norepinephrine": `{"resourceType":"Medication","id":"norepinephrine","code":{"text":"norepinephrine infusion"}}`,
}
