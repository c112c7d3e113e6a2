package rabbitmq

import (
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/vigil-health/vigil/internal/platform/version"
)

// oldest takes a delivery limit of -1 to mean none. Before it, a dead-letter queue would drop a message that came back once.
var oldest = version.Oldest{Server: "RabbitMQ", Release: "4.0"}

// CheckVersion fails with version.TooOld, or because the server cannot be asked. It has a connection of its own, for a few seconds at most.
func (c *Client) CheckVersion(context.Context) error {
	conn, err := amqp.DialConfig(c.URL, amqp.Config{Dial: amqp.DefaultDial(3 * time.Second)})
	if err != nil {
		return fmt.Errorf("connect to RabbitMQ: %w", err)
	}
	_ = conn.CloseDeadline(time.Now().Add(time.Second)) // it has said all that is wanted
	if conn.Properties["product"] != oldest.Server {
		return nil
	}
	found, _ := conn.Properties["version"].(string)
	return oldest.Check(found)
}
