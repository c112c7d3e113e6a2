package app

import (
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

// newAPI is the REST API of the chart, and the topics of the events that it publishes.
func newAPI(e *env) (part, error) {
	senders := e.pools.get(intakePool)
	rest := routes(func(router *web.Router) { api.Register(router, senders, e.policy) })
	rest.topics = events.ClinicalTopics
	return rest, nil
}
