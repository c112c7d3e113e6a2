package board

import (
	"net/http"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/me"
	"github.com/vigil-health/vigil/internal/web/signin"
)

type mePage struct {
	me.Me
	Dials bool
	// Here is the device that this browser is, if it is one of the person's.
	Here uuid.UUID
	// Order has a place for each channel that is offered, with the one chosen for it.
	Order []channelPlace
}

type channelPlace struct{ Label, Chosen string }

func (b *Board) loadMe(r *http.Request) (mePage, error) {
	own, err := b.Me.Read(r.Context(), web.Principal(r.Context()))
	shown := mePage{Me: own, Dials: b.Me.Dials()}
	here := signin.DeviceOf(r)
	if slices.ContainsFunc(own.Devices, func(device me.Device) bool { return device.ID == here }) {
		shown.Here = here
	}
	for i := range own.Offered {
		place := channelPlace{Label: "Then"}
		if i == 0 {
			place.Label = "First"
		}
		if i < len(own.Channels) {
			place.Chosen = own.Channels[i]
		}
		shown.Order = append(shown.Order, place)
	}
	return shown, err
}
