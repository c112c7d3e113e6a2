// Package me is the API with which people say how their own pages reach them.
package me

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/dial"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/people/devices"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// Service has the routes under /me.
type Service struct {
	DB    *postgres.DB
	Pager *pager.Pager
	// Secure keeps the device's cookie off plain HTTP.
	Secure bool
}

// Me is the caller, and how they are paged.
type Me struct {
	ID       uuid.UUID            `json:"id"`
	Name     string               `json:"name"`
	Email    string               `json:"email"`
	Phone    string               `json:"phone"`
	Dialled  dial.Number          `json:"dialled,omitempty" doc:"The number that texts and calls go to. Absent for a bleep."`
	Channels []string             `json:"channels" doc:"Those to try first, in order."`
	Version  int                  `json:"version"`
	Offered  []escalation.Channel `json:"offered" doc:"The channels that the hospital has."`
	Devices  []Device             `json:"devices"`
	PushKey  string               `json:"push_key,omitempty" doc:"The applicationServerKey to subscribe with. Absent if the hospital has no push channel."`
	LastTest *TestPage            `json:"last_test,omitempty"`
}

// Choices replace the caller's number and order of channels.
type Choices struct {
	Phone    string   `json:"phone" maxLength:"50"`
	Channels []string `json:"channels" maxItems:"20" uniqueItems:"true"`
	Version  int      `json:"version" doc:"As it was read."`
}

// dialler is a channel that needs a telephone number.
type dialler interface {
	Dial(typed string) (dial.Number, error)
}

// pusher is a channel that needs a device.
type pusher interface {
	PushServices() devices.Services
}

// firstChannel finds one of a kind.
func firstChannel[Kind any](s Service) (found Kind, ok bool) {
	for _, outlet := range s.Pager.Outlets {
		if found, ok = outlet.Channel.(Kind); ok {
			break
		}
	}
	return found, ok
}

// Register adds the routes.
func (s Service) Register(router *web.Router) {
	web.Route(router, web.Operation{Route: "GET /me", Summary: "See how your pages reach you", Roles: web.Staff},
		func(ctx context.Context, by auth.Principal, _ *struct{}) (*web.Reply[Me], error) {
			return web.ReplyWith(s.Read(ctx, by))
		})
	web.Route(router, web.Operation{Route: "PUT /me", Summary: "Set your phone number and your order of channels", Roles: web.Staff}, s.choose)
	web.Route(router, web.Operation{
		Route: "POST /me/devices", Summary: "Have your pages pushed to a browser", Roles: web.Staff, Status: http.StatusCreated,
	}, s.addDevice)
	web.Route(router, web.Operation{
		Route: "DELETE /me/devices/{id}", Summary: "Stop pushing your pages to a device", Roles: web.Staff, Status: http.StatusNoContent,
	}, s.removeDevice)
	web.Route(router, web.Operation{Route: "POST /me/test-page", Summary: "Send yourself a test page on each channel", Roles: web.Staff}, s.sendTest)
}

// Read gives the caller's own settings.
func (s Service) Read(ctx context.Context, by auth.Principal) (Me, error) {
	return web.Transact(ctx, s.DB, func(tx *postgres.Tx) (Me, error) {
		person, err := people.Of(ctx, tx, by)
		if err != nil {
			return Me{}, err
		}
		return s.describe(ctx, tx, person)
	})
}

func (s Service) describe(ctx context.Context, tx *postgres.Tx, person people.Person) (shown Me, err error) {
	shown = Me{
		ID: person.ID, Name: person.Name, Email: person.Email, Phone: person.Phone, Version: person.Version,
		Channels: append([]string{}, person.Channels...), Offered: s.offered(), Devices: []Device{},
	}
	if phones, ok := firstChannel[dialler](s); ok {
		shown.Dialled, _ = phones.Dial(person.Phone) // a bleep has none
	}
	own, err := devices.Of(ctx, tx, person.ID)
	if err != nil {
		return Me{}, err
	}
	for _, device := range own {
		shown.Devices = append(shown.Devices, describeDevice(device))
	}
	if _, ok := firstChannel[pusher](s); ok {
		key, err := devices.ReadKey(ctx, tx)
		if err != nil {
			return Me{}, fmt.Errorf("read the push key: %w", err)
		}
		shown.PushKey = key.PublicKey
	}
	shown.LastTest, err = lastTest(ctx, tx, person.ID)
	return shown, err
}

// Dials reports whether any channel needs a telephone number.
func (s Service) Dials() bool {
	_, ok := firstChannel[dialler](s)
	return ok
}

func (s Service) offered() []escalation.Channel {
	names := []escalation.Channel{}
	for _, outlet := range s.Pager.Outlets {
		names = append(names, outlet.Name)
	}
	return names
}

func (s Service) choose(ctx context.Context, by auth.Principal, in *struct{ Body Choices }) (*web.Reply[Me], error) {
	chosen := in.Body
	chosen.Phone = strings.TrimSpace(chosen.Phone)
	if err := s.check(chosen); err != nil {
		return nil, err
	}
	return web.ReplyWith(web.Transact(ctx, s.DB, func(tx *postgres.Tx) (Me, error) {
		person, err := people.Of(ctx, tx, by)
		if err != nil {
			return Me{}, err
		}
		person.Phone, person.Channels, person.Version = chosen.Phone, chosen.Channels, chosen.Version
		person, err = people.Update(ctx, tx, by, person)
		if err != nil {
			return Me{}, err
		}
		return s.describe(ctx, tx, person)
	}))
}

// check lets a bleep be saved, but not a number that is too long for one and cannot be dialled: that is a slip.
func (s Service) check(chosen Choices) error {
	for _, name := range chosen.Channels {
		if !slices.Contains(s.offered(), escalation.Channel(name)) {
			return problem.Invalid("channels", "there is no channel %.40q; the channels are %v", name, s.offered())
		}
	}
	phones, ok := firstChannel[dialler](s)
	if !ok || dial.IsBleep(chosen.Phone) {
		return nil
	}
	if _, err := phones.Dial(chosen.Phone); err != nil {
		return problem.Invalid("phone", "this number cannot be dialled; check its digits, or start it with + and its country code")
	}
	return nil
}
