package pager_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type reply func(ctx context.Context, attempt int) (pager.Sent, error)

func takes(context.Context, int) (pager.Sent, error)    { return pager.Sent{}, nil }
func promises(context.Context, int) (pager.Sent, error) { return pager.Sent{AwaitsReceipt: true}, nil }
func refuses(context.Context, int) (pager.Sent, error) {
	return pager.Sent{}, pager.Refused(errors.New("no such number"))
}

// standIn is a channel that keeps what it is given. With no reply, it reaches nobody.
type standIn struct {
	t        *testing.T
	reply    reply
	desk     pager.Desk
	mu       sync.Mutex
	messages []pager.Message
}

func addChannel(t *testing.T, rig *channeltest.Rig, name escalation.Channel, reply reply) *standIn {
	channel := &standIn{t: t, reply: reply}
	rig.Pager.Outlets = append(rig.Pager.Outlets, pager.Outlet{Channel: channel, Name: name, Detail: pager.DetailPlace, MostPages: 4})
	pager.Callbacks(rig.DB, rig.Pager.Paging, rig.Pager.Outlets)
	return channel
}

func (s *standIn) Reaches(rota.Contact) bool { return s.reply != nil }

func (s *standIn) Callbacks(desk pager.Desk) http.Handler {
	s.desk = desk
	return http.NotFoundHandler()
}

func (s *standIn) Send(ctx context.Context, message pager.Message) (pager.Sent, error) {
	s.mu.Lock()
	s.messages = append(s.messages, message)
	attempt := len(s.messages)
	s.mu.Unlock()
	return s.reply(ctx, attempt)
}

func (s *standIn) sent() []pager.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}

// await counts from 1.
func (s *standIn) await(number int) pager.Message {
	s.t.Helper()
	testenv.Eventually(s.t, func() error { return testenv.Unless(len(s.sent()) >= number, "%d messages", len(s.sent())) })
	return s.sent()[number-1]
}
