package fhirclient

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/crypto/ssh"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/vigil-health/vigil/internal/problem"
)

// Scheme is a kind of authentication.
type Scheme string

// The schemes.
const (
	None      Scheme = "none"
	Basic     Scheme = "basic"
	OAuth     Scheme = "oauth"
	SignedJWT Scheme = "jwt"
)

// Credentials say who Vigil is to a server.
type Credentials struct {
	Scheme   Scheme `json:"scheme,omitempty" enum:"none,basic,oauth,jwt"`
	ClientID string `json:"client_id,omitempty" doc:"Or, for basic, the user."`
	TokenURL string `json:"token_url,omitempty" doc:"Defaults to the one at .well-known/smart-configuration, if that has the base URL's origin."`
	Scope    string `json:"scope,omitempty"`
	KeyID    string `json:"key_id,omitempty"`
	Secret   string `json:"secret,omitempty" writeOnly:"true" doc:"The password, client secret, or private key in PEM. It is never shown again."`
}

func (c Credentials) usesTokens() bool { return c.Scheme == OAuth || c.Scheme == SignedJWT }

// Validate refuses credentials that could not be presented.
func (c Credentials) Validate() error {
	if c.Scheme == "" || c.Scheme == None {
		return nil
	}
	if err := problem.Require("client_id", c.ClientID); err != nil {
		return err
	}
	if err := problem.Require("secret", c.Secret); err != nil {
		return err
	}
	if c.Scheme != SignedJWT {
		return nil
	}
	if _, err := c.signer(); err != nil {
		return err
	}
	return problem.Require("key_id", c.KeyID)
}

func (c Credentials) signer() (jose.Signer, error) {
	key, _ := ssh.ParseRawPrivateKey([]byte(c.Secret)) // it reads PKCS 1, PKCS 8 and SEC 1; its error could quote the key
	_, isRSA := key.(*rsa.PrivateKey)
	curved, isCurved := key.(*ecdsa.PrivateKey)
	var algorithm jose.SignatureAlgorithm
	switch {
	case isRSA:
		algorithm = jose.RS384
	case isCurved && curved.Curve == elliptic.P384():
		algorithm = jose.ES384
	default:
		return nil, problem.Invalid("secret", "must be an RSA or P-384 private key, in PEM, with no passphrase")
	}
	options := new(jose.SignerOptions).WithType("JWT").WithHeader("kid", c.KeyID)
	return jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, options)
}

type tokenCache struct {
	mu      sync.Mutex
	header  string
	renewAt time.Time
}

// authorization gives the header to send, which is not the one that has just been refused. One refresh runs at a time.
func (c *Client) authorization(ctx context.Context, refused string) (string, error) {
	if c.Scheme == Basic {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(c.ClientID+":"+c.Secret)), nil
	}
	if !c.usesTokens() {
		return "", nil
	}
	cache := &c.tokens
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.header != refused && time.Now().Before(cache.renewAt) {
		return cache.header, nil
	}
	token, err := c.fetchToken(ctx)
	if err != nil {
		return "", err
	}
	const assumedLife = 5 * time.Minute
	life := time.Until(cmp.Or(token.Expiry, time.Now().Add(assumedLife)))
	cache.header = "Bearer " + token.AccessToken
	cache.renewAt = time.Now().Add(life - min(life/10, time.Minute))
	return cache.header, nil
}

// grant is the request for a token.
func (c *Client) grant(ctx context.Context) (clientcredentials.Config, error) {
	grant := clientcredentials.Config{TokenURL: c.TokenURL, Scopes: strings.Fields(c.Scope)}
	audience := c.TokenURL
	if grant.TokenURL == "" {
		named, address, err := c.discoverTokenURL(ctx)
		if err != nil {
			return grant, err
		}
		audience = named
		grant.TokenURL = address
	}
	if c.Scheme != SignedJWT {
		grant.AuthStyle = oauth2.AuthStyleInHeader
		grant.ClientID = c.ClientID
		grant.ClientSecret = c.Secret
		return grant, nil
	}
	assertion, err := c.assertion(audience)
	if err != nil {
		return grant, problem.Permanent(CauseCredentials, err)
	}
	grant.AuthStyle = oauth2.AuthStyleInParams
	grant.EndpointParams = url.Values{
		"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
		"client_assertion":      {assertion},
	}
	return grant, nil
}

func (c *Client) fetchToken(ctx context.Context) (*oauth2.Token, error) {
	grant, err := c.grant(ctx)
	if err != nil {
		return nil, err
	}
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, httpClient))
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case err == nil:
		return token, nil
	case !answered:
		return nil, unreachable(err)
	case refusal.Response.StatusCode == http.StatusTooManyRequests, refusal.Response.StatusCode/100 == 5:
		return nil, answer{status: refusal.Response.StatusCode, header: refusal.Response.Header}.failure()
	case refusal.Response.StatusCode/100 == 3:
		return nil, needsTokenURL("the token endpoint redirects, and credentials follow no redirect")
	default:
		refused := fmt.Errorf("the token server answered %d %.40s", refusal.Response.StatusCode, refusal.ErrorCode)
		return nil, problem.Permanent(CauseCredentials, refused)
	}
}

func (c *Client) assertion(audience string) (string, error) {
	signer, err := c.signer()
	if err != nil {
		return "", err
	}
	// A minute short of the five that are allowed, for a server whose clock is behind.
	expiry := jwt.NewNumericDate(time.Now().Add(4 * time.Minute))
	claims := jwt.Claims{Issuer: c.ClientID, Subject: c.ClientID, Audience: jwt.Audience{audience}, Expiry: expiry, ID: rand.Text()}
	return jwt.Signed(signer).Claims(claims).Serialize()
}

// discoverTokenURL gives the server's name for its token endpoint, and the address to use for it, which is always the server's own.
func (c *Client) discoverTokenURL(ctx context.Context) (named, address string, err error) {
	found, err := send(ctx, c.Base.JoinPath(".well-known", "smart-configuration"), "")
	if err != nil {
		return "", "", err
	}
	failure := found.failure()
	isElsewhere := found.status/100 == 3 || errors.Is(failure, ErrGone)
	if failure != nil && !isElsewhere {
		return "", "", failure
	}
	var smart struct {
		TokenEndpoint string `json:"token_endpoint"`
	}
	err = json.Unmarshal(found.body, &smart)
	if err != nil || smart.TokenEndpoint == "" {
		return "", "", needsTokenURL("the server names no token endpoint")
	}
	target, err := c.resolveLink(c.Base, smart.TokenEndpoint)
	if err != nil {
		foreign := fmt.Sprintf("the server names the token endpoint %.200q, which is not its own, so nothing was sent there", smart.TokenEndpoint)
		return "", "", needsTokenURL(foreign)
	}
	return smart.TokenEndpoint, target.String(), nil
}

func needsTokenURL(cause string) error {
	advice := fmt.Errorf("%s; ask the facility for the right one, and save it as authentication.token_url, with the secret", cause)
	return problem.Permanent(CauseCredentials, advice)
}
