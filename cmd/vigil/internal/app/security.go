package app

import (
	"errors"
	"log/slog"
	"net/url"
	"slices"

	"go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"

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

// shippedPasswords are those that the servers, or their images, come with.
var shippedPasswords = []string{"guest", "minioadmin", "changeme"}

func (a *App) wireSecurity() {
	var err error
	a.kafkaSecurity, err = a.KafkaAccess.Options()
	a.refuse("the --kafka-* flags", err)
	if a.TLS.Given() {
		a.apiTLS, err = a.TLS.Server()
		a.refuse("--tls-cert and --tls-key", err)
	}
	for flag, address := range map[string]string{"--postgres": a.Postgres, "--amqp": a.AMQP, "--s3": a.S3, "--search": a.Search} {
		if parsed, err := url.Parse(address); err == nil && !a.Development {
			if password, _ := parsed.User.Password(); slices.Contains(shippedPasswords, password) {
				a.refuse(flag, errors.New("the password is a demo one that everybody knows; give Vigil an account of its own"))
			}
		}
	}
}
