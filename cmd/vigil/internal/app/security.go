package app

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"

	"go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"

	"github.com/vigil-health/vigil/internal/platform/serverurl"
	"github.com/vigil-health/vigil/internal/platform/tlsconfig"
)

// TemporalAccess is how Vigil proves itself to Temporal: by a certificate, an API key, or both.
type TemporalAccess struct {
	TLS             bool   `help:"Use TLS. A certificate file or an API key implies it."`
	APIKey          string `name:"api-key" placeholder:"KEY" help:"API key."`
	tlsconfig.Files `embed:""`
}

// Options are those of a client.
func (t TemporalAccess) Options(address, namespace string) (options client.Options, err error) {
	options = client.Options{HostPort: address, Namespace: namespace, Logger: temporalLog{temporallog.NewStructuredLogger(slog.Default())}}
	if t.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(t.APIKey)
	}
	if t.TLS || t.Given() || t.APIKey != "" {
		options.ConnectionOptions.TLS, err = t.Client()
	}
	return options, err
}

// temporalLog makes a warning of an activity's failure, which its workflow expects and retries.
type temporalLog struct{ temporallog.Logger }

func (l temporalLog) Error(message string, keyvals ...any) {
	if message == "Activity error." {
		l.Warn(message, keyvals...)
		return
	}
	l.Logger.Error(message, keyvals...)
}

// escapePasswords lets a password stand in its URL as it was issued. The clients of S3 and search see to their own.
func (s *Settings) escapePasswords() error {
	for flag, address := range map[string]*string{"--postgres": &s.Postgres, "--amqp": &s.AMQP, "--page-smtp": &s.PageSMTP} {
		escaped, err := serverurl.Escape(*address)
		if err != nil {
			return inFlags(flag, err)
		}
		*address = escaped
	}
	return nil
}

// shippedPasswords are those that the servers, or their images, come with.
var shippedPasswords = []string{"guest", "minioadmin", "changeme"}

// checkPasswords refuses shipped passwords, outside development.
func (s Settings) checkPasswords() error {
	if s.Development {
		return nil
	}
	var mistakes []error
	for flag, address := range map[string]string{"--postgres": s.Postgres, "--amqp": s.AMQP, "--s3": s.S3, "--search": s.Search} {
		parsed, err := url.Parse(address)
		if err != nil {
			continue // the server's own client says what is wrong with it
		}
		password, _ := parsed.User.Password()
		if slices.Contains(shippedPasswords, password) {
			mistakes = append(mistakes, fmt.Errorf("%s: the password is a demo one that everybody knows; give Vigil an account of its own", flag))
		}
	}
	return errors.Join(mistakes...)
}

// newAPITLS returns nil when the API is plain HTTP.
func newAPITLS(e *env) (*tls.Config, error) {
	if !e.TLS.Given() {
		return nil, nil
	}
	config, err := e.TLS.Server()
	return config, inFlags("--tls-cert and --tls-key", err)
}
