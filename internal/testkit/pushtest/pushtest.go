// Package pushtest is a push service and its browsers, written from RFC 8030, 8291 and 8292 and sharing no code with the sender.
package pushtest

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/people/devices"
)

// Service listens on loopback.
type Service struct {
	// Host is what Vigil must be set to trust.
	Host string
	t    testing.TB
	mux  *http.ServeMux
}

// Start gives a service that answers 404 to a subscription that it does not know.
func Start(t testing.TB) *Service {
	s := &Service{t: t, mux: http.NewServeMux()}
	server := httptest.NewServer(s.mux)
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)
	s.Host = server.Listener.Addr().String()
	return s
}

// Subscribe makes a browser's subscription, tied to a sender's key. Each push to it is checked, decrypted and given to take, which answers it.
func (s *Service) Subscribe(senderKey string, take func(w http.ResponseWriter, r *http.Request, content []byte)) devices.Subscription {
	private, err := ecdh.P256().GenerateKey(rand.Reader)
	require.NoError(s.t, err)
	secret := []byte(rand.Text()[:16])
	path := "/push/" + rand.Text()
	s.mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		const mostOnAndroid = 3070
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, mostOnAndroid))
		content, undecrypted := Decrypt(body, private, secret)
		if !assert.NoError(s.t, errors.Join(err, undecrypted, s.checkHeaders(r.Header, senderKey))) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		take(w, r, content)
	})
	encode := base64.RawURLEncoding.EncodeToString
	return devices.Subscription{Endpoint: "http://" + s.Host + path, P256dh: encode(private.PublicKey().Bytes()), Auth: encode(secret)}
}

var vapid = regexp.MustCompile(`^vapid t=([^,]+), ?k=(.+)$`)

func (s *Service) checkHeaders(header http.Header, senderKey string) error {
	if _, err := strconv.ParseUint(header.Get("TTL"), 10, 31); err != nil {
		return fmt.Errorf("TTL: %w", err)
	}
	if header.Get("Content-Encoding") != "aes128gcm" || header.Get("Urgency") != "high" {
		return fmt.Errorf("the encoding is %q, and the urgency %q", header.Get("Content-Encoding"), header.Get("Urgency"))
	}
	credential := vapid.FindStringSubmatch(header.Get("Authorization"))
	if credential == nil || credential[2] != senderKey {
		return errors.New("the push is not from the key that the subscription is tied to")
	}
	point, _ := base64.RawURLEncoding.DecodeString(senderKey) // the next line refuses what is no key
	key, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point)
	if err != nil {
		return err
	}
	token, err := jwt.ParseSigned(credential[1], []jose.SignatureAlgorithm{jose.ES256})
	if err != nil {
		return err
	}
	var claims jwt.Claims
	if err := token.Claims(key, &claims); err != nil {
		return err
	}
	isContact := strings.HasPrefix(claims.Subject, "https://") || strings.HasPrefix(claims.Subject, "mailto:")
	if !isContact || claims.Expiry == nil || time.Until(claims.Expiry.Time()) > 24*time.Hour {
		return fmt.Errorf("the token's subject or expiry is wrong: %+v", claims)
	}
	return claims.Validate(jwt.Expected{AnyAudience: jwt.Audience{"http://" + s.Host}})
}

// Decrypt opens a push's one record, as a browser does.
func Decrypt(body []byte, private *ecdh.PrivateKey, secret []byte) ([]byte, error) {
	const headerBytes, keyBytes = 86, 65
	if len(body) < headerBytes || body[20] != keyBytes || int(binary.BigEndian.Uint32(body[16:])) < len(body)-headerBytes {
		return nil, errors.New("the header is wrong, or there is more than one record")
	}
	salt, senderPoint, record := body[:16], body[21:headerBytes], body[headerBytes:]
	sender, err := ecdh.P256().NewPublicKey(senderPoint)
	if err != nil {
		return nil, err
	}
	shared, err := private.ECDH(sender)
	if err != nil {
		return nil, err
	}
	// None of these fails for keys of these sizes.
	material, _ := hkdf.Key(sha256.New, shared, secret, "WebPush: info\x00"+string(private.PublicKey().Bytes())+string(senderPoint), 32)
	key, _ := hkdf.Key(sha256.New, material, salt, "Content-Encoding: aes128gcm\x00", 16)
	nonce, _ := hkdf.Key(sha256.New, material, salt, "Content-Encoding: nonce\x00", 12)
	block, _ := aes.NewCipher(key)
	gcm, _ := cipher.NewGCM(block)
	padded, err := gcm.Open(nil, nonce, record, nil)
	if err != nil {
		return nil, err
	}
	content, isLast := bytes.CutSuffix(bytes.TrimRight(padded, "\x00"), []byte{2})
	if !isLast {
		return nil, errors.New("the record has no last delimiter")
	}
	return content, nil
}
