package consume

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/kafka"
)

// Sighting is how a group stands in one partition, as Kafka tells it.
type Sighting struct {
	Group     string
	Topic     events.Topic
	Partition kafka.Partition
	Extent    kafka.Extent
	// Committed is 0 if the group has no commit that holds for the partition as it now is.
	Committed int64
}

// Survey covers each group in each partition that answers. kadm's Lag would know only
// the topics that a group has joined or committed to, and so nothing of a group that never started.
func Survey(ctx context.Context, config kafka.Config, client *kgo.Client, groups []Group) ([]Sighting, error) {
	var groupNames, topicNames []string
	for _, group := range groups {
		groupNames = append(groupNames, config.GroupName(group.Name))
		for _, topic := range group.Topics {
			topicNames = append(topicNames, config.TopicName(topic))
		}
	}
	slices.Sort(topicNames)
	// Commits come first, so that a sound one is never past its partition's end.
	commits, err := kafka.Commits(ctx, client, groupNames)
	if err != nil {
		return nil, err
	}
	extents, err := kafka.Extents(ctx, client, slices.Compact(topicNames))
	if err != nil {
		return nil, err
	}
	var seen []Sighting
	for _, group := range groups {
		for _, topic := range group.Topics {
			name := config.TopicName(topic)
			for partition, extent := range extents {
				if partition.Topic != name {
					continue
				}
				sighting := Sighting{Group: group.Name, Topic: topic, Partition: partition, Extent: extent}
				commit := commits[config.GroupName(group.Name)][partition]
				if !commit.IsForAnother(extent.TopicID) && commit.Offset <= extent.End {
					sighting.Committed = commit.Offset
				}
				seen = append(seen, sighting)
			}
		}
	}
	return seen, nil
}
