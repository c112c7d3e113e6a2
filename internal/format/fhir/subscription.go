package fhir

// TypeSubscription is a request to be told of changes.
const TypeSubscription Type = "Subscription"

// RestHook is the one kind of channel that Vigil has.
const RestHook = "rest-hook"

// SubscriptionStatus is where a Subscription stands.
type SubscriptionStatus string

// The statuses of a Subscription.
const (
	SubscriptionRequested SubscriptionStatus = "requested"
	SubscriptionActive    SubscriptionStatus = "active"
	SubscriptionError     SubscriptionStatus = "error"
	SubscriptionOff       SubscriptionStatus = "off"
)

// Subscription asks for each change to the resources that its criteria find.
type Subscription struct {
	Base
	Status   SubscriptionStatus `json:"status"`
	End      DateTime           `json:"end,omitempty"`
	Reason   string             `json:"reason"`
	Criteria string             `json:"criteria"`
	Error    string             `json:"error,omitempty"`
	Channel  Channel            `json:"channel"`
}

// Channel is where a Subscription's notifications go.
type Channel struct {
	Type     string   `json:"type"`
	Endpoint string   `json:"endpoint,omitempty"`
	Payload  string   `json:"payload,omitempty"`
	Header   []string `json:"header,omitempty"`
}
