package consume

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/platform/kafka"
)

func TestWhereAGroupResumes(t *testing.T) {
	id, old := uuid.New(), uuid.New()
	at := func(offset int64) *kafka.Commit { return &kafka.Commit{Offset: offset, Tag: kafka.TagFor(id)} }
	for _, c := range []struct {
		name   string
		commit *kafka.Commit
		noted  *Place
		next   int64
		cause  LossCause
		lost   int64
	}{
		{name: "a new group on an old topic", next: 10},
		{name: "in range", commit: at(15), noted: &Place{id, 14, 18}, next: 15},
		{name: "at the start", commit: at(10), next: 10},
		{name: "at the end", commit: at(20), next: 20},
		{name: "rewound by an operator", commit: &kafka.Commit{Offset: 11, Tag: "another tool"}, noted: &Place{id, 20, 20}, next: 11},
		{name: "the commit expired, and nothing else", noted: &Place{id, 15, 20}, next: 10},
		{name: "retention", commit: at(3), next: 10, cause: Expired, lost: 7},
		{name: "retention, of the commit too", noted: &Place{id, 4, 9}, next: 10, cause: Expired, lost: 6},
		{name: "a loss that was already found", commit: at(3), noted: &Place{id, 10, 20}, next: 10},
		{name: "a commit past the end", commit: at(25), next: 10, cause: Truncated, lost: 5},
		{name: "cut short ahead of the group", commit: at(15), noted: &Place{id, 15, 28}, next: 10, cause: Truncated, lost: 8},
		{name: "made again, and grown past the commit", commit: &kafka.Commit{Offset: 15}, noted: &Place{old, 15, 17}, next: 10, cause: Remade, lost: 12},
		{name: "a late commit for the old topic", commit: &kafka.Commit{Offset: 15, Tag: kafka.TagFor(old)}, noted: &Place{id, 10, 20}, next: 10},
	} {
		next, cause, lost := standing{extent: kafka.Extent{TopicID: id, Start: 10, End: 20}, commit: c.commit, noted: c.noted}.resume()
		assert.Equal(t, []any{c.next, c.cause, c.lost}, []any{next, cause, lost}, c.name)
	}
}
