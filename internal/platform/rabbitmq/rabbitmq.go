// Package rabbitmq reaches RabbitMQ: quorum queues, confirmed publishing, and
// consuming that survives a lost connection.
package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.opentelemetry.io/otel/propagation"

	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/tracing"
)

// Name is a queue's name, before the client's prefix.
type Name string

// Dead is where a queue's rejected messages go.
func (n Name) Dead() Name { return n + ".dead" }

// Client shares one connection, and dials again when it is lost.
type Client struct {
	URL    string
	Prefix string

	mu   sync.Mutex
	conn *amqp.Connection
}

func (c *Client) channel() (*amqp.Channel, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == nil || c.conn.IsClosed() {
		conn, err := amqp.DialConfig(c.URL, amqp.Config{Heartbeat: 5 * time.Second, Dial: amqp.DefaultDial(3 * time.Second)})
		if err != nil {
			return nil, fmt.Errorf("connect to RabbitMQ: %w", err)
		}
		c.conn = conn
	}
	return c.conn.Channel()
}

// Ping opens and closes a channel, which takes an answer from the server.
func (c *Client) Ping(context.Context) error {
	channel, err := c.channel()
	if err != nil {
		return err
	}
	return channel.Close()
}

// Close ends the connection.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		_ = c.conn.CloseDeadline(time.Now().Add(time.Second)) // nothing unconfirmed is relied on
	}
}

// declare needs both the strategy and the overflow setting for dead-lettering to lose nothing.
func (c *Client) declare(channel *amqp.Channel, name Name) error {
	dead := c.Prefix + string(name.Dead())
	_, err := channel.QueueDeclare(dead, true, false, false, false, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": -1})
	if err != nil {
		return fmt.Errorf("declare queue %s: %w", dead, err)
	}
	_, err = channel.QueueDeclare(c.Prefix+string(name), true, false, false, false, amqp.Table{
		"x-queue-type":              "quorum",
		"x-dead-letter-exchange":    "",
		"x-dead-letter-routing-key": dead,
		"x-dead-letter-strategy":    "at-least-once",
		"x-overflow":                "reject-publish",
	})
	if err != nil {
		return fmt.Errorf("declare queue %s: %w", name, err)
	}
	return nil
}

// Publish returns nil only once the queue has the message on disk.
func (c *Client) Publish(ctx context.Context, name Name, id string, body []byte) error {
	channel, err := c.channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	if err := c.declare(channel, name); err != nil {
		return err
	}
	if err := channel.Confirm(false); err != nil {
		return fmt.Errorf("ask for confirmations: %w", err)
	}
	headers := amqp.Table{}
	for name, value := range tracing.Headers(ctx) {
		headers[name] = value
	}
	returned := channel.NotifyReturn(make(chan amqp.Return, 1))
	confirmation, err := channel.PublishWithDeferredConfirmWithContext(ctx, "", c.Prefix+string(name), true, false, amqp.Publishing{
		MessageId: id, Body: body, DeliveryMode: amqp.Persistent, Headers: headers,
	})
	if err != nil {
		return err
	}
	confirmed, err := confirmation.WaitContext(ctx)
	if err != nil {
		return err
	}
	if !confirmed || len(returned) > 0 {
		return fmt.Errorf("RabbitMQ did not take the message for queue %s", name)
	}
	return nil
}

// Consume handles up to workers messages at a time until the connection or ctx
// ends. A message whose handler fails goes to the dead-letter queue.
func (c *Client) Consume(ctx context.Context, name Name, workers int, handle func(context.Context, []byte) error) error {
	return c.consume(ctx, name, name, workers, handle)
}

// ConsumeDead takes messages from a queue's dead-letter queue. There is nowhere
// further to send one, so its handler is tried until it succeeds.
func (c *Client) ConsumeDead(ctx context.Context, name Name, handle func(context.Context, []byte) error) error {
	return c.consume(ctx, name, name.Dead(), 1, func(ctx context.Context, body []byte) error {
		retry.Forever(ctx, string(name.Dead()), func(ctx context.Context) error { return handle(ctx, body) })
		return ctx.Err()
	})
}

func (c *Client) consume(ctx context.Context, name, from Name, workers int, handle func(context.Context, []byte) error) error {
	channel, err := c.channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	if err := c.declare(channel, name); err != nil {
		return err
	}
	if err := channel.Qos(workers, 0, false); err != nil {
		return fmt.Errorf("limit the messages in hand: %w", err)
	}
	deliveries, err := channel.ConsumeWithContext(ctx, c.Prefix+string(from), "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	var handlers sync.WaitGroup
	defer handlers.Wait()
	for delivery := range deliveries {
		handlers.Go(func() { deliver(ctx, from, delivery, handle) })
	}
	return errors.New("the connection to RabbitMQ ended")
}

// deliver ignores a failure to answer RabbitMQ: the message then simply comes again.
func deliver(ctx context.Context, from Name, delivery amqp.Delivery, handle func(context.Context, []byte) error) {
	headers := propagation.MapCarrier{}
	for name, value := range delivery.Headers {
		headers[name], _ = value.(string)
	}
	ctx, span := tracing.Start(ctx, "deliver "+string(from), headers)
	defer span.End()
	err := handle(ctx, delivery.Body)
	switch {
	case err == nil:
		_ = delivery.Ack(false)
	case ctx.Err() == nil: // a message cut short by shutdown goes back to its queue
		_ = delivery.Reject(false)
	}
}
