package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/vigil-health/vigil/internal/platform/tlsconfig"
)

// Mechanism is a kind of SASL.
type Mechanism string

// The mechanisms.
const (
	Plain    Mechanism = "plain"
	SCRAM256 Mechanism = "scram-sha-256"
	SCRAM512 Mechanism = "scram-sha-512"
)

// Access is how Vigil proves itself to Kafka: by SASL, a certificate, or both.
type Access struct {
	TLS             bool      `help:"Use TLS. A certificate file implies it."`
	SASL            Mechanism `name:"sasl" default:"scram-sha-512" enum:"plain,scram-sha-256,scram-sha-512" help:"SASL mechanism, used when there is a user: ${enum}."`
	User            string    `placeholder:"NAME" help:"SASL user."`
	Password        string    `placeholder:"SECRET" help:"SASL password."`
	tlsconfig.Files `embed:""`
}

// Options are for Config.Security.
func (a Access) Options() (options []kgo.Opt, err error) {
	if a.TLS || a.Given() {
		config, err := a.Client()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	account := scram.Auth{User: a.User, Pass: a.Password}
	switch {
	case (a.User == "") != (a.Password == ""):
		return nil, errors.New("SASL needs both a user and a password")
	case a.User == "":
		return options, nil
	case a.SASL == SCRAM256:
		return append(options, kgo.SASL(account.AsSha256Mechanism())), nil
	case a.SASL == SCRAM512:
		return append(options, kgo.SASL(account.AsSha512Mechanism())), nil
	case len(options) == 0:
		return nil, errors.New("SASL PLAIN sends the password as it is, so it needs TLS")
	default:
		return append(options, kgo.SASL(plain.Auth{User: a.User, Pass: a.Password}.AsMechanism())), nil
	}
}
