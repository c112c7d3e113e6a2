package signin

import (
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people/devices"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

const (
	// deviceCookie outlasts sessions, since pages must go on reaching a phone that is in a pocket.
	deviceCookie = "vigil_device"
	// deviceLifetime is the most that browsers allow.
	deviceLifetime = 400 * 24 * time.Hour
)

// DeviceCookie marks a browser as a device to which pages are pushed.
func DeviceCookie(device uuid.UUID, secure bool) http.Cookie {
	return *newCookie(deviceCookie, device.String(), deviceLifetime, secure)
}

// DeviceOf is the device that a browser is, or uuid.Nil.
func DeviceOf(r *http.Request) uuid.UUID {
	cookie, err := r.Cookie(deviceCookie)
	if err != nil {
		return uuid.Nil
	}
	id, _ := uuid.Parse(cookie.Value) // what is no id is no device
	return id
}

// handOverDevice stops pushing one person's pages to a browser that someone else, or nobody, now holds.
func (s Sessions) handOverDevice(w http.ResponseWriter, r *http.Request, tx *postgres.Tx, holder auth.Identity) error {
	if DeviceOf(r) == uuid.Nil {
		return nil
	}
	removed, err := devices.HandOver(r.Context(), tx, DeviceOf(r), holder)
	if removed {
		s.ForgetDevice(w, r)
	}
	return err
}

// ForgetDevice has the browser drop its service worker, and with it the subscription. That needs no database.
func (s Sessions) ForgetDevice(w http.ResponseWriter, r *http.Request) {
	if DeviceOf(r) != uuid.Nil && checkSameSite(r) == nil {
		setCookie(w, deviceCookie, "", -time.Second, s.Secure)
		w.Header().Set("Clear-Site-Data", `"storage"`)
	}
}
