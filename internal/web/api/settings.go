package api

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web"
)

// Order changes the settings that it gives.
type Order struct {
	SpO2Scale       *clinical.SpO2Scale                     `json:"spo2_scale,omitempty" enum:"1,2"`
	Thresholds      map[clinical.Measure]clinical.OwnLimits `json:"thresholds,omitempty" doc:"By measure. An entry with no bounds removes the patient's own."`
	RulesOff        clinical.RulesOff                       `json:"rules_off,omitempty" doc:"By rule. Each needs an expiry and a reason. An empty entry turns its rule on again."`
	ObserveEvery    *clinical.Frequency                     `json:"observe_every,omitempty" doc:"How often observations are due, until it expires. 0 minutes leaves that to the score again."`
	Infection       *clinical.Infection                     `json:"infection,omitempty" enum:"suspected,not_suspected"`
	TreatmentLimits *[]clinical.TreatmentLimit              `json:"treatment_limits,omitempty" enum:"no_cpr,no_intubation,no_critical_care,comfort_care" doc:"Replaces the list."`
	Pregnant        *bool                                   `json:"pregnant,omitempty" doc:"True also takes back a recorded birth."`
	GaveBirthAt     time.Time                               `json:"gave_birth_at,omitzero" doc:"Ends the pregnancy. The maternity score applies for four weeks more."`
	OffWard         *bool                                   `json:"off_ward,omitempty" doc:"Pauses observations until off_ward_until, a vital sign taken by a person, or a transfer."`
	OffWardUntil    time.Time                               `json:"off_ward_until,omitzero" doc:"Defaults to 4 hours on, and is at most 24."`
	OrderedBy       string                                  `json:"ordered_by,omitempty" maxLength:"300" doc:"The ordering clinician, whom a nurse must name."`
	Reason          string                                  `json:"reason,omitempty" maxLength:"1000"`
	At              time.Time                               `json:"effective_at,omitzero" doc:"Defaults to now. It may be earlier, back to the previous change."`
}

// SettingsVersion is an encounter's settings from one time on.
type SettingsVersion struct {
	clinical.Settings
	EffectiveAt time.Time `json:"effective_at"`
	SetBy       string    `json:"set_by"`
	OrderedBy   string    `json:"ordered_by,omitempty"`
	Reason      string    `json:"reason,omitempty"`
}

// SettingsHistory is the settings in force, and every version, oldest first.
type SettingsHistory struct {
	Current SettingsVersion   `json:"current"`
	History []SettingsVersion `json:"history"`
}

func settingsOf(row models.EncounterSetting) SettingsVersion {
	return SettingsVersion{Settings: row.Settings, EffectiveAt: row.EffectiveAt, SetBy: row.SetBy, OrderedBy: row.OrderedBy, Reason: row.Reason}
}

func (r routes) settings(router *web.Router) {
	web.Route(router, web.Operation{Route: "PATCH /encounters/{id}/settings", Summary: "Order a patient's own settings", Roles: web.Recorders},
		func(ctx context.Context, by auth.Principal, in *WithBody[Order]) (*web.Reply[SettingsVersion], error) {
			if err := in.Body.checkRole(by); err != nil {
				return nil, err
			}
			return web.ReplyWith(web.Transact(ctx, r.senders, func(tx *postgres.Tx) (SettingsVersion, error) {
				row, err := r.intake.ChangeSettings(ctx, tx, by, in.ID, intake.Order(in.Body))
				return settingsOf(row), err
			}))
		})

	web.Route(router, web.Operation{
		Route: "GET /encounters/{id}/settings", Summary: "Read a patient's settings and their history", Roles: web.Recorders,
	},
		func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[SettingsHistory], error) {
			return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (all SettingsHistory, err error) {
				if _, err := ReadEncounter(ctx, tx, by, in.ID, "settings.read"); err != nil {
					return all, err
				}
				rows, err := chartdb.New(tx).SettingsHistory(ctx, in.ID)
				if err != nil {
					return all, err
				}
				for _, row := range rows {
					all.Current = settingsOf(row)
					all.History = append(all.History, all.Current)
				}
				return all, nil
			}))
		})
}
