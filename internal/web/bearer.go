package web

import (
	"net/http"
	"strings"
)

// BearerToken is the token in a request's Authorization header. A request that has one is never judged by its cookie.
func BearerToken(request *http.Request) (token string, isGiven bool) {
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", false
	}
	return strings.TrimSpace(token), true
}
