package me

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/people/devices"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/signin"
)

// Device is a browser to which the caller's pages are pushed. Its endpoint and keys are never shown.
type Device struct {
	ID        uuid.UUID  `json:"id"`
	Name      string     `json:"name"`
	AddedAt   time.Time  `json:"added_at"`
	ReachedAt *time.Time `json:"reached_at,omitempty" doc:"When it last showed a page."`
}

// NewDevice is a browser's PushSubscription, with a name.
type NewDevice struct {
	Name           string   `json:"name,omitempty" maxLength:"60"`
	Endpoint       string   `json:"endpoint" maxLength:"2000"`
	Keys           PushKeys `json:"keys"`
	ExpirationTime *float64 `json:"expirationTime,omitempty" nullable:"true" doc:"Ignored."`
}

// PushKeys are in base64url.
type PushKeys struct {
	P256dh string `json:"p256dh" maxLength:"100"`
	Auth   string `json:"auth" maxLength:"100"`
}

type deviceRequest struct {
	// Was is the device that this browser was until now.
	Was  string `cookie:"vigil_device" hidden:"true"`
	Body NewDevice
}

type deviceReply struct {
	Cookie http.Cookie `header:"Set-Cookie"`
	Body   Device
}

type deviceID struct {
	ID uuid.UUID `path:"id"`
}

func describeDevice(row models.Device) Device {
	return Device{ID: row.ID, Name: row.Name, AddedAt: row.AddedAt, ReachedAt: row.ReachedAt}
}

func (s Service) addDevice(ctx context.Context, by auth.Principal, in *deviceRequest) (*deviceReply, error) {
	push, ok := firstChannel[pusher](s)
	if !ok {
		return nil, problem.Conflict("", "this hospital has no push channel")
	}
	name := cmp.Or(strings.TrimSpace(in.Body.Name), "Phone")
	subscription := devices.Subscription{Endpoint: in.Body.Endpoint, P256dh: in.Body.Keys.P256dh, Auth: in.Body.Keys.Auth}
	return web.Transact(ctx, s.DB, func(tx *postgres.Tx) (*deviceReply, error) {
		person, err := people.Of(ctx, tx, by)
		if err != nil {
			return nil, err
		}
		device, err := devices.Add(ctx, tx, by, person.ID, name, subscription, push.PushServices())
		if err != nil {
			return nil, err
		}
		was, _ := uuid.Parse(in.Was) // what is no id removes nothing
		if was != device.ID {
			_, err = devices.Remove(ctx, tx, by, person.ID, was, "the browser has subscribed afresh")
		}
		return &deviceReply{Cookie: signin.DeviceCookie(device.ID, s.Secure), Body: describeDevice(device)}, err
	})
}

func (s Service) removeDevice(ctx context.Context, by auth.Principal, in *deviceID) (*struct{}, error) {
	return nil, s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		person, err := people.Of(ctx, tx, by)
		if err != nil {
			return err
		}
		removed, err := devices.Remove(ctx, tx, by, person.ID, in.ID, "they removed it")
		if err == nil && !removed {
			return problem.NotFound("you have no device %s", in.ID)
		}
		return err
	})
}
