package hl7

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// Identifier is a record number and the authority that issued it.
type Identifier struct{ MRN, Authority string }

// Patient is a PID segment and what follows it.
type Patient struct {
	Identifier
	// Others are the patient's other record numbers, the likeliest first.
	Others    []Identifier
	Name      string
	BirthDate *time.Time
	// ClearName and ClearBirthDate say that the field was "", and not merely empty.
	ClearName, ClearBirthDate bool

	// Visit is nil without a PV1 segment.
	Visit *Visit
	// Absorbs is the record that a merge retires, and FormerVisit the number that the visit had.
	Absorbs     *Identifier
	FormerVisit string
	Results     []Result
	// Disowned are corrections and withdrawals that call a value that of another specimen, subject or purpose.
	Disowned []Result
	// Rows are the segments behind the Results, and those that could not be read.
	Rows []Row
	// Treatments are what was given or collected, or was not.
	Treatments []terminology.TreatmentRow
}

// Visit is a PV1 segment.
type Visit struct {
	Number string
	// InHospital is false for outpatients, and for those whose admission is only planned.
	InHospital bool
	// Elsewhere is true if the class says so: an outpatient, a recurring visit or a planned admission. An empty class is neither.
	Elsewhere bool
	Emergency bool
	// Bed includes the room, as ROOM-BED.
	Ward, Bed string
	// Site is the ward's facility.
	Site string
	// Returns is when a leave of absence should end.
	Admitted, Discharged, Returns Time
	Disposition                   clinical.Disposition
}

// Readings lists the patient's readings, without those that the message withdraws.
func (p *Patient) Readings() (rawReadings []clinical.RawReading) {
	for _, result := range p.Results {
		if !result.Retracts {
			rawReadings = append(rawReadings, result.RawReading)
		}
	}
	return rawReadings
}

// notRecordNumbers are identifier types of life outside the hospital, of a visit or account, or of the mother.
var notRecordNumbers = []string{"SS", "SSN", "SB", "DL", "PPN", "VN", "AN", "MB"}

// identifiers ranks the repeats of PID-3 or MRG-1, so that their order does not matter.
func (r *reader) identifiers(name string, list field) ([]Identifier, error) {
	ranks := map[Identifier]int{}
	var all []Identifier
	for _, cx := range list.repeats() {
		issuer := cx.part(4)
		kind := strings.ToUpper(cx.part(5).short())
		id := Identifier{cx.part(1).text(), cmp.Or(issuer.subpart(1).short(), issuer.subpart(2).short(), r.Authority)}
		if len(id.MRN) > MaxIdentifier {
			return nil, problem.TooLarge(name, "a record number has at most %d characters", MaxIdentifier)
		}
		if id.MRN == "" || slices.Contains(notRecordNumbers, kind) {
			continue
		}
		const kinds = 4
		rank := slices.Index([]bool{kind == "MR" || kind == "MRN", kind == "PI" || kind == "PT", kind == "", true}, true)
		if r.Authority != "" && id.Authority != r.Authority {
			rank += kinds
		}
		ranks[id] = rank
		all = append(all, id)
	}
	if len(all) == 0 {
		return nil, problem.Invalid(name, "a patient needs a record number, which is not a social security, licence, passport or visit number")
	}
	slices.SortFunc(all, func(a, b Identifier) int {
		return cmp.Or(ranks[a]-ranks[b], cmp.Compare(a.Authority, b.Authority), cmp.Compare(a.MRN, b.MRN))
	})
	return slices.Compact(all), nil
}

func (r *reader) readPatient(pid segment) error {
	list := pid.at(3)
	if list.text() == "" {
		list = pid.at(2) // where the oldest versions put it
	}
	ids, err := r.identifiers("PID-3", list)
	if err != nil {
		return err
	}
	name := pid.at(5)
	patient := Patient{
		Identifier: ids[0], Others: ids[1:], ClearName: name.isNull(), ClearBirthDate: pid.at(7).isNull(),
		Name: strings.Join(strings.Fields(name.part(2).short()+" "+name.part(3).short()+" "+name.part(1).subpart(1).short()), " "),
	}
	switch born, err := (clock{zone: time.UTC}).read("PID-7", pid.at(7)); {
	case err != nil:
		r.skip(Unreadable, "PID-7: the birth date is not of the form YYYYMMDD")
	case !born.IsZero():
		patient.BirthDate = new(born.Date())
	}
	r.Patients = append(r.Patients, patient)
	return nil
}

func (r *reader) readMerge(mrg segment) error {
	patient := r.patient()
	patient.FormerVisit = mrg.at(5).part(1).short()
	list := mrg.at(1)
	if list.text() == "" {
		list = mrg.at(4) // what PID-2 was
	}
	ids, err := r.identifiers("MRG-1", list)
	needsRecord := r.Event == MergePatients || r.Event == MergeRecordNumbers
	if problem.Is(err, problem.KindInvalid) && !needsRecord {
		return nil // only a visit, an account or some other identifier has changed
	}
	if err != nil {
		return err
	}
	if patient.Absorbs != nil {
		return problem.Invalid("MRG", "each MRG segment needs a PID segment of its own")
	}
	sameIssuer := slices.IndexFunc(ids, func(id Identifier) bool { return id.Authority == patient.Authority })
	patient.Absorbs = &ids[max(0, sameIssuer)]
	patient.Absorbs.Authority = cmp.Or(patient.Absorbs.Authority, patient.Authority)
	return nil
}

// dispositions are the values of table 0112 that say where the patient went.
var dispositions = map[string]clinical.Disposition{
	"01": clinical.WentHome, "06": clinical.WentHome, "08": clinical.WentHome,
	"02": clinical.OtherHospital, "05": clinical.OtherHospital, "03": clinical.CareFacility, "04": clinical.CareFacility,
	"20": clinical.Died, "40": clinical.Died, "41": clinical.Died, "42": clinical.Died,
	"50": clinical.Hospice, "51": clinical.Hospice,
}

// Place is a ward and its facility, either of which may be empty.
type Place struct{ Ward, Site string }

func placeOf(location field) Place {
	site := location.part(4)
	return Place{Ward: location.part(1).subpart(1).short(), Site: cmp.Or(site.subpart(1).short(), site.subpart(2).short())}
}

// placesIn looks ahead, since a message's first times come before its PV1.
func placesIn(msh segment, lines []string) (places []Place) {
	for _, line := range lines {
		if strings.HasPrefix(line, "PV1") {
			places = append(places, placeOf(msh.segment(line).at(3)))
		}
	}
	return places
}

func (r *reader) readVisit(pv1 segment) {
	place := pv1.at(3)
	where := placeOf(place)
	class := strings.ToUpper(pv1.at(2).part(1).text())
	visit := &Visit{
		Number:      pv1.at(19).part(1).short(),
		InHospital:  slices.Contains([]string{"I", "E", "B"}, class),
		Elsewhere:   slices.Contains([]string{"O", "R", "P"}, class),
		Emergency:   class == "E",
		Ward:        where.Ward,
		Site:        where.Site,
		Bed:         strings.Trim(place.part(2).subpart(1).short()+"-"+place.part(3).subpart(1).short(), "-"),
		Disposition: cmp.Or(dispositions[pv1.at(36).part(1).text()], clinical.OtherOutcome),
	}
	if !r.Event.HasResults() {
		visit.Admitted = r.optionalTime("PV1-44", pv1.at(44))
		visit.Discharged = r.optionalTime("PV1-45", pv1.at(45))
	}
	r.patient().Visit = visit
}
