package canary

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// Heartbeat fetches a URL once for each canary that comes through, so that an outside monitor notices silence.
type Heartbeat struct {
	URL string

	// arrived is when the newest canary to have passed was sent. It is nil while anything is late.
	arrived atomic.Pointer[time.Time]
	failing atomic.Bool
}

// Warning is shown without a credential, so it gives neither the URL nor the error.
func (h *Heartbeat) Warning() string {
	if !h.failing.Load() {
		return ""
	}
	return "The heartbeat's URL is failing, so its monitor cannot tell whether Vigil is alive. The log says why; check --heartbeat-url."
}

// run is apart from the watch, so that a monitor which hangs delays no alarm.
func (h *Heartbeat) run(ctx context.Context, every time.Duration, reported time.Time) {
	ticker.Every(ctx, "ping the heartbeat", every, func(ctx context.Context) error {
		arrived := h.arrived.Load()
		if arrived == nil || !arrived.After(reported) {
			return nil
		}
		err := h.ping(ctx)
		h.failing.Store(err != nil)
		if err == nil {
			reported = *arrived
		}
		return err
	})
}

func (h *Heartbeat) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.URL, nil)
	if err != nil {
		return errors.New("its URL is not valid")
	}
	response, err := http.DefaultClient.Do(request)
	if failure, failed := errors.AsType[*url.Error](err); failed {
		return failure.Err // without the URL, which is often the secret
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return nil
}
