package pager_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// instant is a channel that takes no time.
type instant struct {
	reply    reply
	messages *atomic.Int64
}

func (instant) Reaches(rota.Contact) bool { return true }

func (c instant) Send(ctx context.Context, _ pager.Message) (pager.Sent, error) {
	return c.reply(ctx, int(c.messages.Add(1)))
}

// BenchmarkSending times pages to one person, from being taken to being recorded as delivered.
func BenchmarkSending(b *testing.B) {
	database := testenv.Database(b)
	for _, test := range []struct {
		name    string
		pages   int
		replies []reply
	}{
		{"one channel", 1, []reply{takes}},
		{"after a refusal", 1, []reply{refuses, takes}},
		{"storm of 30", 30, []reply{takes}},
		{"storm of 300", 300, []reply{takes}},
	} {
		b.Run(test.name, func(b *testing.B) {
			var messages atomic.Int64
			for b.Loop() {
				b.StopTimer()
				rig := channeltest.NewRig(b, database, "paging: {channels: [c0]}")
				rig.Policy.Paging.StormHold = time.Second
				for i, reply := range test.replies {
					name := escalation.Channel(fmt.Sprint("c", i))
					rig.Pager.Outlets = append(rig.Pager.Outlets, pager.Outlet{Channel: instant{reply, &messages}, Name: name, MostPages: 10})
				}
				var pages []uuid.UUID
				for bed := range test.pages {
					pages = append(pages, rig.Concern(rig.Admit(fmt.Sprint(bed)), "is grey"))
				}
				b.StartTimer()
				var sending []<-chan struct{}
				for _, page := range pages {
					sending = append(sending, rig.Send(page))
				}
				for _, done := range sending {
					<-done
				}
			}
			b.ReportMetric(float64(messages.Load())/float64(b.N), "messages/op")
		})
	}
}
