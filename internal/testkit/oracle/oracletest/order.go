// Package oracletest puts the oracle's stories in Vigil's terms, which the oracle itself must not know.
package oracletest

import (
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/testkit/oracle"
)

// Order is a story's order, given at its time before now.
func Order(given oracle.Order, now time.Time) intake.Order {
	order := intake.Order{At: now.Add(-given.Ago)}
	if given.Pregnant {
		order.Pregnant = new(true)
	}
	if given.GaveBirthAgo > 0 {
		order.GaveBirthAt = now.Add(-given.GaveBirthAgo)
	}
	if given.Scale2 {
		order.SpO2Scale = new(clinical.Scale2)
	}
	if given.Infection {
		order.Infection = new(clinical.InfectionSuspected)
	}
	if given.OffWard {
		order.OffWard = new(true)
	}
	if given.LimitsOnINR {
		order.Thresholds = LimitsOnINR(now)
	}
	if given.ComfortCare {
		order.TreatmentLimits = &[]clinical.TreatmentLimit{clinical.ComfortCare}
	}
	if given.ActiveCareNow {
		order.TreatmentLimits = &[]clinical.TreatmentLimit{}
	}
	return order
}

// LimitsOnINR are own thresholds that must hide no other danger.
func LimitsOnINR(now time.Time) map[clinical.Measure]clinical.OwnLimits {
	return map[clinical.Measure]clinical.OwnLimits{clinical.INR: {Limits: clinical.Limits{WarningHigh: &clinical.Bound{Off: true}}, Until: now.Add(time.Hour)}}
}
