package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/erasure"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/web/client"
)

type eraseCommand struct {
	remote
	Patient       uuid.UUID `arg:"" help:"The patient's id, as in GET /patients?mrn=."`
	Confirm       string    `required:"" env:"-" placeholder:"MRN" help:"The same patient's MRN."`
	Reason        string    `required:"" env:"-" help:"Why, for the audit trail. Leave out the patient's name and number."`
	ReportPatient []string  `env:"-" placeholder:"FACILITY/ID" help:"Their id in a facility's quality reports, if that has no MRN to find them by."`
	Wait          bool      `default:"true" negatable:"" env:"-" help:"Wait until every copy has gone, which takes at least five minutes."`
}

func (c eraseCommand) Run(ctx context.Context) error {
	request := erasure.Request{Confirm: c.Confirm, Reason: c.Reason}
	for _, named := range c.ReportPatient {
		facility, id, found := strings.Cut(named, "/")
		if !found {
			return fmt.Errorf("--report-patient: %q is not FACILITY/ID", named)
		}
		request.Reported = append(request.Reported, reporting.Patient{FacilityID: facility, ID: id})
	}
	vigil, err := c.client()
	if err != nil {
		return err
	}
	state, err := client.Call[erasure.Erasure](ctx, vigil, "POST /patients/"+c.Patient.String()+"/erase", request)
	if err != nil {
		return err
	}
	if state.FinishedAt == nil {
		fmt.Printf("The record is deleted. Workflow erasure-%s is deleting its copies.\n", state.ID)
		if !c.Wait {
			return nil
		}
	}
	for state.FinishedAt == nil {
		if !ticker.Sleep(ctx, time.Second) {
			return errors.New("stopped waiting; the erasure goes on")
		}
		listed, err := client.All[erasure.Erasure](ctx, vigil, "/erasures?patient_id="+state.PatientID.String())
		if err != nil {
			return err
		}
		for _, latest := range listed {
			if latest.Problem != "" && latest.Problem != state.Problem {
				fmt.Fprintln(os.Stderr, "Waiting, because", latest.Problem)
			}
			state = latest
		}
	}
	_, err = fmt.Printf("Patient %s was erased at %s.\n", state.PatientID, state.FinishedAt.Format(time.RFC3339))
	return err
}
