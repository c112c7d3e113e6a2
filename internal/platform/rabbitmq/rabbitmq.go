// Package rabbitmq reaches RabbitMQ: quorum queues, confirmed publishing, and
// consuming that survives a lost connection. Every call has a deadline.
package rabbitmq

import (
	"context"
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.opentelemetry.io/otel/propagation"

	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/tracing"
)

// Name is a queue's name, before the client's prefix.
type Name string

// Dead is where a queue's rejected messages go.
func (n Name) Dead() Name { return n + ".dead" }

// Client publishes on one connection, and dials again when it is lost. Each consumer has its own,
// because an alarm makes the server deaf to a connection that publishes.
type Client struct {
	URL    string
	Prefix string

	mu        sync.Mutex
	publisher *attempt
}

func (c *Client) publishing(ctx context.Context) (*connection, error) {
	c.mu.Lock()
	if c.publisher == nil || c.publisher.isSpent() {
		c.publisher = connect(c.URL)
	}
	current := c.publisher
	c.mu.Unlock()
	return current.wait(ctx)
}

// Close ends the connection.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.publisher != nil {
		c.publisher.abandon()
	}
}

// Ping publishes, since only a publisher is told of an alarm. Its queue keeps nothing, and goes with the connection.
func (c *Client) Ping(ctx context.Context) error {
	conn, err := c.publishing(ctx)
	if err != nil {
		return err
	}
	queue := c.Prefix + "vigil.ping." + conn.name
	declare := func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(queue, false, false, true, false, amqp.Table{"x-queue-type": "classic", "x-message-ttl": 0})
		return err
	}
	return conn.call(ctx, func() error { return publish(conn, declare, queue, amqp.Publishing{Body: []byte("ping")}) })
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

// Publish returns nil only once the queue has the message on disk. After an error the message may still arrive.
func (c *Client) Publish(ctx context.Context, name Name, id string, body []byte) error {
	conn, err := c.publishing(ctx)
	if err != nil {
		return err
	}
	message := amqp.Publishing{MessageId: id, Body: body, DeliveryMode: amqp.Persistent, Headers: amqp.Table{}}
	for name, value := range tracing.Headers(ctx) {
		message.Headers[name] = value
	}
	declare := func(channel *amqp.Channel) error { return c.declare(channel, name) }
	return conn.call(ctx, func() error { return publish(conn, declare, c.Prefix+string(name), message) })
}

// publish declares the queue each time, as it may have been deleted.
func publish(conn *connection, declare func(*amqp.Channel) error, queue string, message amqp.Publishing) error {
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	if err := declare(channel); err != nil {
		return err
	}
	if err := channel.Confirm(false); err != nil {
		return fmt.Errorf("ask for confirmations: %w", err)
	}
	returned := channel.NotifyReturn(make(chan amqp.Return, 1))
	confirmation, err := channel.PublishWithDeferredConfirm("", queue, true, false, message)
	if err != nil {
		return err
	}
	if !confirmation.Wait() || len(returned) > 0 {
		return fmt.Errorf("RabbitMQ did not take the message for queue %s", queue)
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
	own := connect(c.URL)
	defer own.abandon()
	conn, err := own.wait(ctx)
	if err != nil {
		return err
	}
	var deliveries <-chan amqp.Delivery
	err = conn.call(ctx, func() (err error) {
		deliveries, err = c.subscribe(conn, name, from, workers)
		return err
	})
	if err != nil {
		return err
	}
	var handlers sync.WaitGroup
	defer handlers.Wait()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case delivery, open := <-deliveries:
			if !open {
				return fmt.Errorf("the connection to RabbitMQ ended, or queue %s was deleted", from)
			}
			handlers.Go(func() { deliver(ctx, from, delivery, handle) })
		}
	}
}

func (c *Client) subscribe(conn *connection, name, from Name, workers int) (<-chan amqp.Delivery, error) {
	channel, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	if err := c.declare(channel, name); err != nil {
		return nil, err
	}
	if err := channel.Qos(workers, 0, false); err != nil {
		return nil, fmt.Errorf("limit the messages in hand: %w", err)
	}
	return channel.Consume(c.Prefix+string(from), "", false, false, false, false, nil)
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
