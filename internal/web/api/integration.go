package api

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// An integration passes on facts. These checks keep it from the decisions that share a route with them.

// checkRole lets an integration record a pregnancy or a birth, which a file can state and which decides the score that applies.
func (o Order) checkRole(by auth.Principal) error {
	statesMaternity := o.Pregnant != nil || !o.GaveBirthAt.IsZero()
	altersLimits := o.SpO2Scale != nil || len(o.Thresholds) > 0 || len(o.RulesOff) > 0 || o.TreatmentLimits != nil
	altersWatch := o.ObserveEvery != nil || o.Infection != nil || o.OffWard != nil || !o.OffWardUntil.IsZero()
	if by.Role == auth.Integration && (!statesMaternity || altersLimits || altersWatch) {
		return problem.Forbidden("the integration role may record a pregnancy or a birth, and order nothing")
	}
	return nil
}

func (a Admission) checkRole(by auth.Principal) error {
	if by.Role == auth.Integration && a.SpO2Scale == clinical.Scale2 {
		return problem.Forbidden("SpO2 scale 2 is an order, which the integration role may not give: admit without spo2_scale")
	}
	return nil
}

func (e ElementOutcome) checkRole(by auth.Principal) error {
	if by.Role == auth.Integration && e.Status == care.Contraindicated {
		return problem.Forbidden("only clinical staff may say that an element is contraindicated")
	}
	return nil
}

func checkCorrector(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) error {
	if !by.IsFeed() {
		return nil
	}
	reading, err := chartdb.New(tx).GetObservation(ctx, id)
	if postgres.IsNoRows(err) {
		return problem.NotFound("there is no observation %s", id)
	}
	if err != nil {
		return fmt.Errorf("read observation %s: %w", id, err)
	}
	return intake.CheckCorrector(by, reading)
}
