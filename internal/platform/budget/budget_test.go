package budget_test

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/budget"
)

const largest = 8 << 20

func TestASenderMayTakeMostPlacesAndNeverAll(t *testing.T) {
	places := budget.Places{Limit: 256}
	flood := func(sender string) (taken int) {
		for places.Take(sender) == nil {
			taken++
		}
		return taken
	}
	assert.Equal(t, 210, flood("first"))
	assert.Equal(t, 27, flood("second"))
	assert.Equal(t, 3, flood("third"))
	for sender := range 16 {
		assert.Equal(t, 1, flood(string(rune('a'+sender))))
	}
	assert.Zero(t, flood("one too many"))
	places.Leave("first")
	assert.Zero(t, flood("first"), "it is over its share")
	assert.Equal(t, 1, flood("one too many"))
}

func TestRoomGoesFromAStalledBodyToOneThatNeedsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bytes := budget.NewBytes()
		cutOff := 0
		var holds []*budget.Hold
		for range 12 {
			hold := bytes.Hold("gateway", func() { cutOff++ })
			require.NoError(t, hold.Grow(largest))
			holds = append(holds, hold)
		}
		next := bytes.Hold("gateway", nil)
		require.ErrorIs(t, next.Grow(largest), budget.ErrBusy)
		other := bytes.Hold("laboratory", nil)
		require.NoError(t, other.Grow(largest))
		other.Release()

		time.Sleep(3 * time.Second)
		holds[0].Moved()
		require.NoError(t, next.Grow(largest))
		assert.Equal(t, 11, cutOff)
	})
}

func TestSendersTakeTurnsAtLargeWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bytes := budget.NewBytes()
		started := make(chan string, 8)
		for _, sender := range []string{"flood", "flood", "flood", "flood", "flood", "flood", "laboratory"} {
			go func() {
				hold := bytes.Hold(sender, nil)
				defer hold.Release()
				assert.NoError(t, hold.AwaitTurn(t.Context(), largest))
				started <- sender
				time.Sleep(time.Second)
			}()
			time.Sleep(time.Millisecond)
		}
		assert.Len(t, started, 2, "one of each sender")
		briefly, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, bytes.Hold("impatient", nil).AwaitTurn(briefly, largest), budget.ErrBusy)

		time.Sleep(time.Minute)
		assert.Equal(t, []string{"flood", "laboratory", "flood", "flood"}, []string{<-started, <-started, <-started, <-started})
	})
}

func TestWhichConnectionMakesRoom(t *testing.T) {
	of := func(peer, sender string) budget.Owner { return budget.Owner{Peer: peer, Sender: sender} }
	for name, c := range map[string]struct {
		owners []budget.Owner
		closed int
	}{
		"the peer with the most":              {[]budget.Owner{of("lab", "A"), of("lab", "A"), of("pas", "B"), of("pas", "C"), of("pas", "D")}, 2},
		"those that never sent anything":      {[]budget.Owner{of("host", "LAB"), of("host", ""), of("host", "")}, 1},
		"a sender that leaks them":            {[]budget.Owner{of("host", "LAB"), of("host", ""), of("host", "PAS"), of("host", "PAS")}, 2},
		"the longest quiet, among their like": {[]budget.Owner{of("a", "A"), of("b", "B"), of("c", "C")}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			open, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
			require.NoError(t, err)
			listener := budget.LimitConnections(open, "test", len(c.owners))
			defer listener.Close()
			connect := func() *budget.Conn {
				client, err := new(net.Dialer).DialContext(t.Context(), "tcp", open.Addr().String())
				require.NoError(t, err)
				t.Cleanup(func() { _ = client.Close() })
				conn, err := listener.Accept()
				require.NoError(t, err)
				t.Cleanup(func() { _ = conn.Close() })
				return conn.(*budget.Conn)
			}
			var conns []*budget.Conn
			for _, owner := range c.owners {
				conn := connect()
				conn.SetPeer(owner.Peer)
				conn.Heard(owner.Sender)
				conns = append(conns, conn)
			}
			assert.False(t, connect().IsClosed())
			for i, conn := range conns {
				assert.Equal(t, i == c.closed, conn.IsClosed(), "connection %d", i)
			}
		})
	}
}
