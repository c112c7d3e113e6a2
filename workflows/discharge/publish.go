package discharge

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/discharge"
	"github.com/vigil-health/vigil/internal/flow"
)

// queueToPublish replaces all but the publication that is under way, since a version that waits may have another status by now.
func (s *summary) queueToPublish(due []activity.Step) {
	s.publishing = s.publishing[:min(1, len(s.publishing))]
	for _, step := range due {
		if step.Kind == activity.PublishStep && !slices.Contains(s.publishing, step) {
			s.publishing = append(s.publishing, step)
		}
	}
}

// publishInOrder takes one version at a time, so that the record system hears of them in order. Only a cancellation ends it.
func (s *summary) publishInOrder(ctx workflow.Context) {
	for {
		if workflow.Await(ctx, func() bool { return len(s.publishing) > 0 }) != nil {
			return
		}
		step := s.publishing[0]
		if err := s.publish(ctx, step); err != nil {
			return
		}
		s.publishing = s.publishing[1:]
		s.drop(step)
		s.describe(ctx)
	}
}

func (s *summary) publish(ctx workflow.Context, step activity.Step) error {
	var published bool
	if failure := s.attempt(ctx, activities.PublishSummary, step, &published); failure != nil {
		return s.park(ctx, step, failure)
	}
	if !published {
		flow.Note(ctx, "Version %d (%s) was not published: it had another status by then", step.Version, step.Status)
	}
	return nil
}
