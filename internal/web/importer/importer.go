// Package importer sends what was read from files to a running Vigil.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/intake/placement"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

const (
	// Short stays go many at once, so that the server can commit and score them together.
	// Long ones are held to readingsInFlight, which bounds what a live reading can find ahead of it.
	concurrentPeople   = 16
	readingsInFlight   = 8_000
	readingsPerRequest = 2_000
	rowsPerRequest     = 500
)

// Importer sends patients' readings. Sending them again adds nothing.
type Importer struct {
	Client client.Client
	// Live readings go to the patient's current stay, and can page.
	Live bool
	Ward string
	// Progress is told how many more readings have been sent.
	Progress func(sent int)
	// Note is told of what was left out.
	Note func(string)

	inFlight *semaphore.Weighted
}

// Summary counts what an import did.
type Summary struct {
	Patients, NewStays, Accepted, Duplicates, Implausible int
	// Held counts the rows that were sent to be held, and to page if they are critical.
	Held int
}

func (s *Summary) add(other Summary) {
	s.Patients += other.Patients
	s.NewStays += other.NewStays
	s.Accepted += other.Accepted
	s.Duplicates += other.Duplicates
	s.Implausible += other.Implausible
	s.Held += other.Held
}

// Send stops at the first failure. Its summary counts what was stored until then.
func (i Importer) Send(ctx context.Context, patients []*files.Patient) (Summary, error) {
	i.inFlight = semaphore.NewWeighted(readingsInFlight)
	people := byRecordNumber(patients)
	summaries := make([]Summary, len(people))
	sending, ctx := errgroup.WithContext(ctx)
	sending.SetLimit(concurrentPeople)
	for n, visits := range people {
		sending.Go(func() error { return i.sendVisits(ctx, visits, &summaries[n]) })
	}
	err := sending.Wait()

	var total Summary
	for _, summary := range summaries {
		total.add(summary)
	}
	return total, err
}

// byRecordNumber keeps together the visits that may be one person's, in the files' order.
func byRecordNumber(patients []*files.Patient) (people [][]*files.Patient) {
	places := map[string]int{}
	for _, patient := range patients {
		place, known := places[patient.MRN]
		if !known {
			place = len(people)
			places[patient.MRN] = place
			people = append(people, nil)
		}
		people[place] = append(people[place], patient)
	}
	return people
}

// sendVisits sends one after another, since a visit may join the stay that an earlier one opened.
func (i Importer) sendVisits(ctx context.Context, visits []*files.Patient, summary *Summary) error {
	counted := map[string]bool{} // by authority
	for _, patient := range visits {
		if err := ctx.Err(); err != nil {
			return err
		}
		var sent Summary
		err := i.sendPatient(ctx, patient, &sent)
		if counted[patient.Authority] {
			sent.Patients = 0
		}
		if sent.Patients > 0 {
			counted[patient.Authority] = true
		}
		summary.add(sent)
		if err != nil {
			return fmt.Errorf("patient %s: %w", patient.MRN, err)
		}
	}
	return nil
}

func (i Importer) sendPatient(ctx context.Context, patient *files.Patient, summary *Summary) error {
	if patient.Count() == 0 && len(patient.Held) == 0 {
		return nil
	}
	first := firstReadingAt(patient)
	stay, isNew, err := i.findStay(ctx, patient, first)
	if err != nil {
		return err
	}
	if err := i.recordBirthDate(ctx, patient, stay); err != nil {
		return err
	}
	if err := i.recordMaternity(ctx, patient, stay, first); err != nil {
		return err
	}
	summary.Patients = 1
	if isNew {
		summary.NewStays = 1
	}
	if err := i.sendReadings(ctx, stay, patient, summary); err != nil {
		return err
	}
	return i.sendHeld(ctx, stay, patient.Held, summary)
}

// sendHeld leaves it to the server to hold the rows and page about them, as it does for a feed's.
func (i Importer) sendHeld(ctx context.Context, stay api.Encounter, rows []terminology.Row, summary *Summary) error {
	for batch := range slices.Chunk(rows, rowsPerRequest) {
		var request api.FileRows
		for _, row := range batch {
			request.Rows = append(request.Rows, inbox.NewFileRow(row))
		}
		receipt, err := client.Call[api.FileRowsReceipt](ctx, i.Client, "POST /encounters/"+stay.ID.String()+"/held-results", request)
		if err != nil {
			return err
		}
		summary.Held += receipt.Received
	}
	return nil
}

// findStay prefers a stay that Vigil already has.
func (i Importer) findStay(ctx context.Context, patient *files.Patient, first time.Time) (stay api.Encounter, isNew bool, err error) {
	stays, err := i.staysOf(ctx, patient.MRN)
	if err != nil {
		return stay, false, err
	}
	if patient.Misfiled != nil {
		patient, stays, err = i.asFiled(ctx, patient, stays)
		if err != nil {
			return stay, false, err
		}
	}
	authority, err := authorityOf(patient, stays)
	if err != nil {
		return stay, false, err
	}
	stays = slices.DeleteFunc(stays, func(e api.Encounter) bool { return e.Patient.Authority != authority || e.Status == clinical.Cancelled })
	if found := slices.IndexFunc(stays, func(e api.Encounter) bool { return i.belongsIn(e, patient.Visit, first) }); found >= 0 {
		return stays[found], false, nil
	}
	admission := api.Admission{
		Patient: api.Person{MRN: patient.MRN, Authority: authority}, Location: api.Location{Ward: i.Ward},
		Visit: patient.Visit, AdmittedAt: first, Backfill: !i.Live,
	}
	if patient.BirthDate != nil {
		admission.Patient.BirthDate = patient.BirthDate.Format(time.DateOnly)
	}
	if !i.Live {
		admission.Visit = cmp.Or(patient.Visit, placement.ImportVisit)
	}
	stay, err = i.admit(ctx, admission)
	if err != nil {
		return stay, false, err
	}
	if i.Live && !i.belongsIn(stay, patient.Visit, first) {
		return stay, false, fmt.Errorf("visit %s is not a stay under way, so its readings cannot be live", patient.Visit)
	}
	return stay, true, nil
}

func (i Importer) admit(ctx context.Context, admission api.Admission) (api.Encounter, error) {
	if admission.Visit == "" {
		return client.Call[api.Encounter](ctx, i.Client, "POST /encounters", admission)
	}
	// Vigil knows a repeat by its visit number.
	return client.CallRepeatable[api.Encounter](ctx, i.Client, "POST /encounters", admission)
}

// belongsIn sends live readings to the current stay, and history to the stay that it is from.
func (i Importer) belongsIn(e api.Encounter, visit string, first time.Time) bool {
	stay := placement.Stay{Visit: e.Visit, Status: e.Status, Backfill: e.Backfill, AdmittedAt: e.AdmittedAt, DischargedAt: e.DischargedAt}
	if i.Live {
		return stay.IsCurrent()
	}
	return stay.TakesHistory(visit, first)
}

// authorityOf lets a bare record number mean the one patient who has it.
func authorityOf(patient *files.Patient, stays []api.Encounter) (string, error) {
	if patient.Authority != "" || len(stays) == 0 {
		return patient.Authority, nil
	}
	if slices.ContainsFunc(stays, func(e api.Encounter) bool { return e.Patient.ID != stays[0].Patient.ID }) {
		return "", errors.New("several patients have this record number: say who issued it in a column named authority")
	}
	return stays[0].Patient.Authority, nil
}
