package app

import (
	"errors"

	"github.com/vigil-health/vigil/internal/web"
)

// capabilities need nothing of one another, so their order does not matter.
var capabilities = []func(*env) (part, error){
	newClientChecks,
	newVersions,
	newPolicy,
	newReconciler,
	newAPI,
	newFeeds,
	newScoring,
	newConsumerGroups,
	newPaging,
	newBundles,
	newDischarge,
	newSearch,
	newLake,
	newOutbound,
	newRetention,
	newErasure,
}

// build puts a process together. A step that needs what earlier ones made takes it as an argument.
func build(e *env) (*App, error) {
	apiTLS, err := newAPITLS(e)
	mistakes := []error{err, e.checkPasswords()}

	var all part
	for _, construct := range capabilities {
		capability, err := construct(e)
		mistakes = append(mistakes, err)
		all = merge(all, capability)
	}
	reports, pipeline, err := newReporting(e)
	mistakes = append(mistakes, err)
	all = merge(all, reports)

	canary := newCanary(e)
	recovery, groups, err := newRecovery(e, all, canary)
	mistakes = append(mistakes, err)

	keeper, awaitTopics := newTopicKeeper(e, all.topics, all.stepTopics)
	relay, err := newRelay(e, all.topics, awaitTopics)
	mistakes = append(mistakes, err)
	consumers, err := newConsumers(e, groups, awaitTopics)
	mistakes = append(mistakes, err)
	backlog, lag := newBacklogWatch(e, groups, awaitTopics)
	all = merge(all, recovery, newCanaryWatch(e, canary, awaitTopics), relay, consumers, backlog)
	all = merge(all, keeper, newLossWatch(e, groups, awaitTopics), newWorkerWatch(e, all.tasks))

	router := web.NewRouter(e.pools.get(apiPool), e.version)
	router.Policy = e.policy
	router.Answers = e.pools.get(answersPool)
	router.Credentials = e.pools.get(credentialsPool)
	router.Intake.Limit = e.IntakeLimit
	router.Bytes = e.bytes
	router.RefuseDemo = !e.Development
	board, err := newBoard(e, router, all, lag, pipeline)
	mistakes = append(mistakes, err)
	all = merge(all, board)

	if err := errors.Join(mistakes...); err != nil {
		return nil, err
	}
	for _, register := range all.routes {
		register(router)
	}
	return &App{
		Router: router, Reporting: pipeline, AwaitTopics: awaitTopics,
		env: e, apiTLS: apiTLS, checks: all.checks, listeners: all.listeners, tasks: all.tasks,
	}, nil
}
