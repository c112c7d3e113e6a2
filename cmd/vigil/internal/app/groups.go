package app

import (
	"github.com/vigil-health/vigil/cmd/vigil/internal/retention"
	lakewriter "github.com/vigil-health/vigil/consumers/lake"
	"github.com/vigil-health/vigil/consumers/notification"
	indexer "github.com/vigil-health/vigil/consumers/search"
	"github.com/vigil-health/vigil/internal/consume"
)

// newConsumerGroups lists the groups, apart from those that scoring, reporting and recovery make for themselves.
// A new group is one more line here. It then has offsets, lag metrics, a place in --groups, and parking and retry of its failures.
func newConsumerGroups(e *env) (part, error) {
	groups := []consume.Group{
		notification.Pages(e.pools.get(pagingPool), e.temporal),
		notification.Others(e.pools.get(wakesPool), e.temporal, notifiers(e)...),
	}
	if e.s3 != nil {
		writer := lakewriter.Group(e.lake(), e.LakeFlushEvents, e.LakeFlushAfter)
		writer.Handler = lakewriter.ByKey{DB: e.pools.get(expiredPool), Next: writer.Handler}
		groups = append(groups, notification.LateResults(e.pools.get(wakesPool), e.temporal), writer)
	}
	if e.search != nil {
		groups = append(groups, indexer.Group(e.search, e.pools.get(searchPool)))
	}
	// This leaves the lake's Buffer alone, since the lake outlasts a stay.
	for i, group := range groups {
		groups[i].Handler = retention.SkipExpired{DB: e.pools.get(expiredPool), Next: group.Handler}
	}
	return part{groups: groups}, nil
}

// notifiers are workflow-waker's work.
func notifiers(e *env) []notification.Notifier {
	all := []notification.Notifier{notification.Bundles(e.pools.get(wakesPool))}
	if e.s3 != nil {
		all = append(all, notification.Summaries(e.pools.get(wakesPool)))
	}
	return all
}
