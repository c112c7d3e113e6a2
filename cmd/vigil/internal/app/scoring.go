package app

import (
	"github.com/vigil-health/vigil/consumers/scoring"
	"github.com/vigil-health/vigil/internal/api"
	"github.com/vigil-health/vigil/internal/rounds"
	"github.com/vigil-health/vigil/internal/store"
)

func (a *App) wireAPI() { api.Register(a.Router, a.Policy) }

func (a *App) wireScoring() {
	database := a.pool("scoring", 8, store.ByKey...)
	a.groups = append(a.groups, scoring.Groups(database, a.Policy, a.effects)...)
	a.task(Consumers, rounds.Sweep{DB: database, Policy: a.Policy}.Run)
}
