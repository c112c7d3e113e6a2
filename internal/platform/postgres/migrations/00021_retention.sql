-- +goose Up
CREATE INDEX idempotency_keys_age ON idempotency_keys (created_at);
CREATE INDEX inbound_messages_age ON inbound_messages (received_at) WHERE status = 'applied';
