package outbound

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/outbound/outbounddb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

const mostSubscriptions, longestText = 200, 4000

// Wants is what a Subscription's criteria come to.
type Wants struct {
	Alerts bool
	// These are nil for any. Rules and Severities are of alerts.
	Scores            []string
	Patients          []uuid.UUID
	Rules, Severities []string
}

// Subscriptions are those that one caller may see, in one transaction: their own or, for an admin, all.
type Subscriptions struct {
	tx *postgres.Tx
	by auth.Principal
	// total counts everybody's.
	total int
	rows  []outbounddb.SubscriptionsRow
}

// LockSubscriptions keeps other callers out until the transaction ends.
func LockSubscriptions(ctx context.Context, tx *postgres.Tx, by auth.Principal) (Subscriptions, error) {
	if err := outbounddb.New(tx).LockSubscriptions(ctx); err != nil {
		return Subscriptions{}, fmt.Errorf("lock the subscriptions: %w", err)
	}
	return ReadSubscriptions(ctx, tx, by)
}

// ReadSubscriptions is for a caller who changes none.
func ReadSubscriptions(ctx context.Context, tx *postgres.Tx, by auth.Principal) (Subscriptions, error) {
	rows, err := outbounddb.New(tx).Subscriptions(ctx)
	if err != nil {
		return Subscriptions{}, fmt.Errorf("read the subscriptions: %w", err)
	}
	s := Subscriptions{tx: tx, by: by, total: len(rows)}
	s.rows = slices.DeleteFunc(rows, func(row outbounddb.SubscriptionsRow) bool { return by.Role != auth.Admin && row.Owner != by.Name })
	return s, nil
}

// All are in order of id, and have no headers.
func (s Subscriptions) All() []fhir.Subscription {
	all := make([]fhir.Subscription, len(s.rows))
	for i, row := range s.rows {
		all[i] = subscriptionOf(row, s.tx.Now)
	}
	return all
}

// Get is one of All.
func (s Subscriptions) Get(id string) (fhir.Subscription, error) {
	row, err := s.find(id)
	if err != nil {
		return fhir.Subscription{}, err
	}
	return subscriptionOf(row, s.tx.Now), nil
}

func (s Subscriptions) find(id string) (outbounddb.SubscriptionsRow, error) {
	for _, row := range s.rows {
		if row.Receiver.ID.String() == id {
			return row, nil
		}
	}
	return outbounddb.SubscriptionsRow{}, problem.NotFound("there is no Subscription/%.64s", id)
}

func subscriptionOf(row outbounddb.SubscriptionsRow, now time.Time) fhir.Subscription {
	stored := row.Receiver
	shown := fhir.Subscription{
		Base:   fhir.Base{ResourceType: fhir.TypeSubscription, ID: stored.ID.String(), Meta: fhir.Meta{VersionID: strconv.Itoa(stored.Version)}},
		Status: fhir.SubscriptionActive, Reason: stored.Reason, Criteria: stored.Criteria, Error: cmp.Or(stored.Error, row.Rejection),
		Channel: fhir.Channel{Type: fhir.RestHook, Endpoint: stored.Endpoint, Payload: stored.Payload},
	}
	if stored.EndsAt != nil {
		shown.End = fhir.At(*stored.EndsAt)
	}
	hasEnded := stored.EndsAt != nil && !stored.EndsAt.After(now)
	switch {
	case status(stored.Status) == off, hasEnded, row.IsRevoked:
		shown.Status = fhir.SubscriptionOff
	case shown.Error != "":
		shown.Status = fhir.SubscriptionError
	}
	return shown
}

// Draft is a Subscription as a caller has sent it. One with no id is new.
type Draft struct {
	fhir.Subscription
	Wants Wants
	// Token is the caller's, and Key is what seals the headers.
	Token auth.Token
	Key   string
}

// Save needs the lock. It returns the id.
func (s Subscriptions) Save(ctx context.Context, draft Draft) (string, error) {
	row, err := draft.row(s.tx.Now)
	if err != nil {
		return "", err
	}
	caller, err := outbounddb.New(s.tx).LiveUserByToken(ctx, draft.Token.Hash())
	if postgres.IsNoRows(err) {
		return "", problem.Forbidden("a Subscription lasts as long as its maker's token, so it needs one from 'vigil users add'")
	}
	if err != nil {
		return "", fmt.Errorf("find the caller's token: %w", err)
	}
	row.UserID = &caller
	action := postgres.Action("subscription.create")
	if draft.ID != "" {
		action = "subscription.update"
		if err := s.carryOver(&row, draft.ID); err != nil {
			return "", err
		}
	} else if s.total >= mostSubscriptions {
		return "", problem.Conflict("", "Vigil keeps at most %d Subscriptions; delete one first", mostSubscriptions)
	}
	if draft.Channel.Header != nil {
		row.SealedHeaders, err = sealHeaders(draft.Key, row.ID, draft.Channel.Header)
		if err != nil {
			return "", err
		}
	}
	if err := outbounddb.New(s.tx).SaveSubscription(ctx, row); err != nil {
		return "", fmt.Errorf("save the subscription: %w", err)
	}
	endpoint, _ := url.Parse(row.Endpoint) // it has been checked
	detail := fmt.Sprintf("%s, %s, of %s to %s", receiverName(row.ID), row.Status, row.Criteria, endpoint.Host)
	s.tx.Audit(ctx, postgres.Entry{By: s.by, Action: action, Detail: detail})
	return row.ID.String(), nil
}

// carryOver keeps what an update does not say.
func (s Subscriptions) carryOver(row *outbounddb.SaveSubscriptionParams, id string) error {
	before, err := s.find(id)
	if err != nil {
		return err
	}
	row.ID = before.Receiver.ID
	if !before.IsRevoked {
		row.UserID = before.Receiver.UserID
	}
	// Headers stay only while they go to the same place, or changing the endpoint would be a way to read them.
	if row.Endpoint == before.Receiver.Endpoint {
		row.SealedHeaders = before.Receiver.SealedHeaders
	}
	return nil
}

// row is that of a new Subscription, without its maker and its headers.
func (d Draft) row(now time.Time) (outbounddb.SaveSubscriptionParams, error) {
	row := outbounddb.SaveSubscriptionParams{
		ID: uuid.Must(uuid.NewV7()), Status: string(active), Criteria: d.Criteria, Reason: d.Reason, Endpoint: d.Channel.Endpoint, Payload: d.Channel.Payload,
		WantsAlerts: d.Wants.Alerts, WantsScores: d.Wants.Scores, WantsPatients: d.Wants.Patients,
		WantsRules: d.Wants.Rules, WantsSeverities: d.Wants.Severities,
	}
	switch d.Status {
	case fhir.SubscriptionOff:
		row.Status = string(off)
	case fhir.SubscriptionRequested, fhir.SubscriptionActive, fhir.SubscriptionError: // an update may repeat what was read
	default:
		return row, problem.Invalid("status", "must be requested or off")
	}
	for _, text := range []string{row.Criteria, row.Reason, row.Endpoint, row.Payload} {
		if len(text) > longestText || strings.ContainsRune(text, 0) {
			return row, problem.Invalid("", "the criteria, reason, endpoint and payload are each text of at most %d bytes, with no NUL", longestText)
		}
	}
	if err := problem.Require("reason", d.Reason); err != nil {
		return row, err
	}
	if d.End != "" {
		end, _, err := d.End.Span()
		if err != nil || !d.End.HasTime() {
			return row, problem.Invalid("end", "must be a time with its offset, such as 2030-01-31T09:00:00Z")
		}
		if !end.After(now) && status(row.Status) == active {
			return row, problem.Invalid("end", "has passed")
		}
		row.EndsAt = &end
	}
	return row, checkChannel(d.Channel)
}

// Delete drops what is waiting too.
func (s Subscriptions) Delete(ctx context.Context, id string) error {
	row, err := s.find(id)
	if err != nil {
		return err
	}
	if err := outbounddb.New(s.tx).MarkSubscriptionDeleted(ctx, row.Receiver.ID); err != nil {
		return fmt.Errorf("delete the subscription: %w", err)
	}
	s.tx.Audit(ctx, postgres.Entry{By: s.by, Action: "subscription.delete", Detail: receiverName(row.Receiver.ID)})
	return nil
}
