// Package devices keeps the browsers to which each person's pages are pushed.
package devices

import (
	"context"
	"crypto/ecdh"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people/peopledb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Most is how many devices a person may have.
const Most = 10

// authBytes is the length of a subscription's secret in RFC 8291.
const authBytes = 16

// Subscription is what a browser's PushSubscription holds. The keys are in base64url.
type Subscription struct{ Endpoint, P256dh, Auth string }

func (s Subscription) check(services Services) error {
	if err := services.Check(s.Endpoint); err != nil {
		return problem.Invalid("endpoint", "%s", err)
	}
	if _, err := ecdh.P256().NewPublicKey(decodeKey(s.P256dh)); err != nil {
		return problem.Invalid("keys.p256dh", "must be a P-256 public key, in base64url")
	}
	if len(decodeKey(s.Auth)) != authBytes {
		return problem.Invalid("keys.auth", "must be %d bytes, in base64url", authBytes)
	}
	return nil
}

// decodeKey gives nothing for what is not base64url.
func decodeKey(text string) []byte {
	key, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return nil
	}
	return key
}

// Add gives a person a device, and takes it from whoever had it. Adding it again keeps its id.
func Add(ctx context.Context, tx *postgres.Tx, by auth.Principal, person uuid.UUID, name string, added Subscription, services Services) (models.Device, error) {
	if err := added.check(services); err != nil {
		return models.Device{}, err
	}
	queries := peopledb.New(tx)
	if err := queries.LockPerson(ctx, person); err != nil {
		return models.Device{}, fmt.Errorf("lock person %s: %w", person, err)
	}
	own, err := Of(ctx, tx, person)
	if err != nil {
		return models.Device{}, err
	}
	isNew := !slices.ContainsFunc(own, func(device models.Device) bool { return device.Endpoint == added.Endpoint })
	if isNew && len(own) >= Most {
		return models.Device{}, problem.Conflict("", "you have %d devices, which is the most; remove one first", Most)
	}
	taken, err := queries.DeleteEndpointOfOthers(ctx, peopledb.DeleteEndpointOfOthersParams{Endpoint: added.Endpoint, PersonID: person})
	if err != nil {
		return models.Device{}, fmt.Errorf("take a device from its last holder: %w", err)
	}
	auditRemoval(ctx, tx, by, taken, "someone else has added it")
	// The id is random, since a browser shows by it that it is the device.
	device, err := queries.SaveDevice(ctx, peopledb.SaveDeviceParams{
		ID: uuid.New(), PersonID: person, SignedInAs: by.Name, Name: name,
		Endpoint: added.Endpoint, P256dh: added.P256dh, Auth: added.Auth, AddedAt: tx.Now,
	})
	if postgres.IsNoRows(err) {
		return device, problem.Conflict("endpoint", "someone else has just added this device")
	}
	if err != nil {
		return device, fmt.Errorf("save a device: %w", err)
	}
	if isNew {
		tx.Audit(ctx, postgres.Entry{By: by, Action: "device.add", Detail: name})
	}
	return device, nil
}

// Of lists a person's devices, oldest first.
func Of(ctx context.Context, db postgres.Querier, person uuid.UUID) ([]models.Device, error) {
	own, err := peopledb.New(db).DevicesOf(ctx, person)
	if err != nil {
		return nil, fmt.Errorf("read the devices of person %s: %w", person, err)
	}
	return own, nil
}

// Remove does nothing to a device that is not the person's.
func Remove(ctx context.Context, tx *postgres.Tx, by auth.Principal, person, id uuid.UUID, why string) (removed bool, err error) {
	gone, err := peopledb.New(tx).DeleteOwnDevice(ctx, peopledb.DeleteOwnDeviceParams{ID: id, PersonID: person})
	if err != nil {
		return false, fmt.Errorf("remove a device: %w", err)
	}
	auditRemoval(ctx, tx, by, gone, why)
	return len(gone) > 0, nil
}

// HandOver removes a device unless it belongs to whoever now holds it. After a sign-out, that is nobody.
func HandOver(ctx context.Context, tx *postgres.Tx, id uuid.UUID, holder auth.Identity) (removed bool, err error) {
	gone, err := peopledb.New(tx).DeleteDeviceUnlessOf(ctx, peopledb.DeleteDeviceUnlessOfParams{ID: id, Identity: string(holder)})
	if err != nil {
		return false, fmt.Errorf("remove a device: %w", err)
	}
	auditRemoval(ctx, tx, auth.Vigil, gone, "they signed out of it, or someone else signed in")
	return len(gone) > 0, nil
}

// Revoke removes the devices that were added under a name.
func Revoke(ctx context.Context, tx *postgres.Tx, by auth.Principal, name string) (removed bool, err error) {
	gone, err := peopledb.New(tx).DeleteDevicesSignedInAs(ctx, name)
	if err != nil {
		return false, fmt.Errorf("remove a user's devices: %w", err)
	}
	auditRemoval(ctx, tx, by, gone, "the user was revoked")
	return len(gone) > 0, nil
}

// MarkReached records a device's receipt. It reports whether the device is still someone's.
func MarkReached(ctx context.Context, db postgres.Querier, id uuid.UUID) (held bool, err error) {
	marked, err := peopledb.New(db).MarkDeviceReached(ctx, peopledb.MarkDeviceReachedParams{ID: id, At: postgres.Now()})
	return marked > 0, err
}

func auditRemoval(ctx context.Context, tx *postgres.Tx, by auth.Principal, gone []models.Device, why string) {
	for _, device := range gone {
		tx.Audit(ctx, postgres.Entry{By: by, Action: "device.remove", Detail: fmt.Sprintf("%s of %s: %s", device.Name, device.SignedInAs, why)})
	}
}
