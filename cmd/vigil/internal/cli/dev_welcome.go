package cli

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/dev/simulate"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web/client"
	"github.com/vigil-health/vigil/internal/web/signin"
)

// announce runs once Vigil is serving: it makes the demo tokens, writes dev.json, and says where everything is.
func (r *devRun) announce(ctx context.Context, vigil *app.App) error {
	if err := r.awaitOwnServers(ctx, vigil); err != nil {
		return err
	}
	tokens, err := r.addDemoUsers(ctx, vigil)
	if err != nil {
		return err
	}
	m := &r.manifest
	m.Tokens = tokens
	m.API = "http://" + r.settings.Listen
	m.Metrics = "http://" + r.settings.MetricsListen + "/metrics"
	m.MLLP = r.settings.MLLPListen
	m.Postgres = r.settings.Postgres
	m.Kafka = strings.Join(r.settings.Kafka, ",")
	m.Temporal = r.settings.Temporal
	m.AMQP = r.settings.AMQP
	m.S3 = r.settings.S3
	m.Search = r.settings.Search
	if !r.NoDemo {
		ward := simulate.Ward{Name: "Demo", Beds: 12, Seed: 1, Interval: 10 * time.Second}
		r.background.Go(func() {
			retry.Forever(ctx, "simulated ward", func(ctx context.Context) error {
				return ward.Run(ctx, client.Client{URL: m.API, Token: tokens[auth.Physician]})
			})
		})
	}
	r.awaitSearchProcess(ctx)
	if err := m.write(r.stack, true); err != nil {
		return fmt.Errorf("write dev.json: %w", err)
	}
	fmt.Printf(welcome, m.API, m.TemporalUI, m.Metrics, m.path, r.logPath(), tokens[auth.Nurse])
	if !r.NoDemo {
		fmt.Println("A ward of synthetic patients is running. Pages appear below; Ctrl-C stops everything.")
	}
	return nil
}

// addDemoUsers gives each role a token, which stays the same from run to run.
func (r *devRun) addDemoUsers(ctx context.Context, vigil *app.App) (map[auth.Role]auth.Token, error) {
	tokens := map[auth.Role]auth.Token{}
	for _, role := range auth.Roles {
		secret, err := r.stack.Secret("token-" + string(role))
		if err != nil {
			return nil, err
		}
		tokens[role] = auth.Token(auth.DemoPrefix + secret)
		err = signin.AddUser(ctx, vigil.Router.DB, auth.Vigil, auth.Demo(role), tokens[role])
		if err != nil && !problem.Is(err, problem.KindConflict) {
			return nil, err
		}
	}
	return tokens, nil
}

// awaitOwnServers gives up soon on a server that the developer named, since that is most likely a mistake.
func (r *devRun) awaitOwnServers(ctx context.Context, vigil *app.App) error {
	const timeout = 15 * time.Second
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for name, given := range map[string]string{"kafka": strings.Join(r.Kafka, ","), "temporal": r.Temporal} {
		for given != "" && !vigil.Reaches(waiting, name) {
			if !ticker.Sleep(waiting, time.Second) {
				return fmt.Errorf("nothing answered at --%s %s within %s", name, given, timeout)
			}
		}
	}
	vigil.AwaitTopics(ctx)
	return nil
}

// printable keeps users' text from driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

const welcome = `
Vigil is ready.

  Ward board   %[1]s
  API          %[1]s/docs
  Temporal UI  %[2]s
  Metrics      %[3]s
  Tokens, URLs %[4]s
  Log          %[5]s

Try:

  export VIGIL_URL=%[1]s VIGIL_TOKEN=%[6]s
  curl -H "Authorization: Bearer $VIGIL_TOKEN" "$VIGIL_URL/api/v1/encounters"
  vigil reports request    # a month of the demo facility's sepsis events

`
