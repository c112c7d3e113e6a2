package pager

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"github.com/google/uuid"
)

// LinkPath starts the path of a page's link, which goes on with its id and signature.
const LinkPath = "/answer/"

// ChartPath starts the path of a stay on the board, which goes on with its id.
const ChartPath = "/stays/"

// Links are the addresses at which a page can be answered without signing in. The zero value gives none.
type Links struct {
	// URL is where recipients reach the API.
	URL    string
	Secret Secret
}

// NewLinks checks the URL.
func NewLinks(address string, secret Secret) (Links, error) {
	return Links{URL: strings.TrimRight(address, "/"), Secret: secret}, checkWebURL(address)
}

// To is the link for a page.
func (l Links) To(page uuid.UUID) string {
	if l.URL == "" {
		return ""
	}
	return l.URL + LinkPath + page.String() + "/" + l.Secret.signLink(page)
}

// ToChart is the address of a stay on the board.
func (l Links) ToChart(encounter uuid.UUID) string {
	if l.URL == "" {
		return ""
	}
	return l.URL + ChartPath + encounter.String()
}

// signLink's message starts with a word and a webhook's with an id, so neither signature can pass for the other.
func (s Secret) signLink(page uuid.UUID) string {
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte("link." + page.String()))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// SignedLink reports whether a signature is that of a page's link.
func (s Secret) SignedLink(page uuid.UUID, signature string) bool {
	return s != "" && hmac.Equal([]byte(signature), []byte(s.signLink(page)))
}
