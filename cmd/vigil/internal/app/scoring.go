package app

import (
	"github.com/vigil-health/vigil/consumers/scoring"
	"github.com/vigil-health/vigil/internal/api"
)

func (a *App) wireAPI() { api.Register(a.Router, a.Policy) }

func (a *App) wireScoring() {
	a.groups = append(a.groups, scoring.Groups(a.pool("scoring", 8), a.Policy, a.effects)...)
}
