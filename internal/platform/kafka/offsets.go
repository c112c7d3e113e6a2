package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// listTimeout is how long a partition without a leader can hold up the others.
const listTimeout = 2 * time.Second

// Partition is one of a topic's, which has its name on the broker.
type Partition struct {
	Topic  string
	Number int32
}

// Extent is the offsets that a partition holds: from Start, up to and without End.
type Extent struct {
	TopicID    uuid.UUID
	Start, End int64
}

// Extents leaves out the topics that are absent, and the partitions that do not answer.
func Extents(ctx context.Context, client *kgo.Client, topics []string) (map[Partition]Extent, error) {
	before, _, err := Describe(ctx, client, topics)
	if err != nil || len(before) == 0 {
		return nil, err
	}
	present := slices.Collect(maps.Keys(before))
	admin := kadm.NewClient(client)
	starts, err := list(ctx, admin.ListStartOffsets, present)
	if err != nil {
		return nil, err
	}
	ends, err := list(ctx, admin.ListEndOffsets, present)
	if err != nil {
		return nil, err
	}
	// Offsets are listed by name, so they could be those of a topic that has since been replaced.
	after, _, err := Describe(ctx, client, present)
	if err != nil {
		return nil, err
	}
	if !maps.Equal(before, after) {
		return nil, errors.New("a topic changed while its offsets were listed")
	}
	extents := map[Partition]Extent{}
	ends.Each(func(end kadm.ListedOffset) {
		start, listed := starts.Lookup(end.Topic, end.Partition)
		if listed && start.Err == nil && end.Err == nil {
			extents[Partition{end.Topic, end.Partition}] = Extent{TopicID: after[end.Topic], Start: start.Offset, End: end.Offset}
		}
	})
	return extents, nil
}

func list(ctx context.Context, ask func(context.Context, ...string) (kadm.ListedOffsets, error), topics []string) (kadm.ListedOffsets, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	listed, err := ask(ctx, topics...)
	if err != nil && len(listed) == 0 {
		return nil, fmt.Errorf("list offsets: %w", err)
	}
	return listed, nil
}

// Commit is the next offset that a group needs.
type Commit struct {
	Offset int64
	// Tag is Kafka's metadata. Other tools' commits have none of Vigil's.
	Tag string
}

const tagPrefix = "topic-id="

// TagFor ties a commit to one making of its topic. Kafka keeps commits by the topic's name.
func TagFor(topicID uuid.UUID) string { return tagPrefix + topicID.String() }

// IsForAnother reports whether a commit was made on a topic that had the same name.
func (c Commit) IsForAnother(topicID uuid.UUID) bool {
	return strings.HasPrefix(c.Tag, tagPrefix) && c.Tag != TagFor(topicID)
}

// Commits gives those of each group. One that has never had a member, or that Vigil may not see, has none.
func Commits(ctx context.Context, client *kgo.Client, groups []string) (map[string]map[Partition]Commit, error) {
	commits := map[string]map[Partition]Commit{}
	for group, response := range kadm.NewClient(client).FetchManyOffsets(ctx, groups...) {
		if response.Err != nil && !errors.Is(response.Err, kerr.GroupIDNotFound) && !IsDenied(response.Err) {
			return nil, fmt.Errorf("fetch the commits of %s: %w", group, response.Err)
		}
		commits[group] = map[Partition]Commit{}
		response.Fetched.Each(func(offset kadm.OffsetResponse) {
			if offset.Err == nil && offset.At >= 0 {
				commits[group][Partition{offset.Topic, offset.Partition}] = Commit{Offset: offset.At, Tag: offset.Metadata}
			}
		})
	}
	return commits, nil
}
