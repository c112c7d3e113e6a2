package pager

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/rota"
)

// Channel is a way to reach people. Its errors are stored and logged, so they must hold nothing of the page, and no secret.
// Send returns when its context ends, and one call never waits for another.
type Channel interface {
	Reaches(rota.Contact) bool
	Send(context.Context, Message) (Sent, error)
}

// Sent is what a service said on taking a message.
type Sent struct {
	// AwaitsReceipt means that it is not yet delivered. The channel's callbacks will tell the Desk.
	AwaitsReceipt bool
}

// CallsBack is a channel whose service sends receipts or answers. Its handler must check their signatures.
type CallsBack interface {
	Callbacks(Desk) http.Handler
}

// Follower is a channel whose service goes on calling people until it is told to stop.
type Follower interface {
	Follow(ctx context.Context, page uuid.UUID, outcome Outcome) error
}

// Reach is whose attention a channel gets.
type Reach string

// The reaches. An outlet with none is taken for ReachesPerson.
const (
	ReachesPerson Reach = "person"
	// ReachesResponder alerts someone who can act, though perhaps not the person paged.
	ReachesResponder Reach = "responder"
	// ReachesRoom posts where nobody need be looking.
	ReachesRoom Reach = "room"
)

// Outlet is a channel as a hospital has set it up.
type Outlet struct {
	Channel
	// Name is how the policy and the delivery records know it.
	Name   escalation.Channel
	Detail Detail
	Reach  Reach
	// MostPages is how many one message may hold. Below 2, a storm is not bundled.
	MostPages int
	// Wards and Roles, if any are given, are the only ones whose pages it carries.
	Wards []string
	Roles []escalation.Role
}

// IsShared is true if what is sent to one person disturbs others.
func (o Outlet) IsShared() bool { return o.Reach == ReachesRoom || o.Reach == ReachesResponder }

// keepsMessages is true if the service and Vigil will speak of a message again.
func (o Outlet) keepsMessages() bool {
	_, callsBack := o.Channel.(CallsBack)
	_, follows := o.Channel.(Follower)
	return callsBack || follows
}

type refusedError struct{ error }

func (e refusedError) Unwrap() error { return e.error }

// Refused marks a failure that another attempt would only repeat.
func Refused(err error) error { return refusedError{err} }

// IsRefused reports whether a failure is for good.
func IsRefused(err error) bool {
	_, refused := errors.AsType[refusedError](err)
	return refused
}

type throttledError struct {
	error
	wait time.Duration
}

func (e throttledError) Unwrap() error { return e.error }

// Throttled marks a failure after which the service wants a wait, which is 0 if it did not say how long.
func Throttled(err error, wait time.Duration) error { return throttledError{err, wait} }

// WaitAsked is how long a failure asks to be left before the next attempt.
func WaitAsked(err error) time.Duration {
	throttled, _ := errors.AsType[throttledError](err)
	return throttled.wait
}
