package web

import "net/http"

// Recheck says why a stream that was let in would not be now. It does not count as activity in a session.
func (r *Router) Recheck(stream *http.Request, roles Roles) error {
	again := stream.Clone(stream.Context())
	again.Header.Set("Accept", "text/event-stream")
	_, err := r.admit(again, roles)
	return err
}
