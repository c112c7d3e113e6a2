// Package cli is Vigil's command line.
package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/web/client"
)

type commands struct {
	Dev            devCommand            `cmd:"" help:"Run everything on this machine, servers included."`
	Serve          serveCommand          `cmd:"" help:"Run roles against servers that you provide."`
	Migrate        migrateCommand        `cmd:"" help:"Bring the database up to date."`
	Users          usersCommand          `cmd:"" help:"Add, list and revoke tokens."`
	Import         importCommand         `cmd:"" help:"Send files of readings to a running Vigil."`
	Rota           rotaCommand           `cmd:"" help:"Import a rota into a running Vigil, and list its gaps."`
	Score          scoreCommand          `cmd:"" help:"Score files of readings, with no server."`
	Backtest       backtestCommand       `cmd:"" help:"Replay files of readings under policies, and hold their pages against an outcome."`
	Simulate       simulateCommand       `cmd:"" help:"Run a ward of synthetic patients against a running Vigil."`
	Bench          benchCommand          `cmd:"" help:"Measure throughput, and the time from a reading to a page, on a fresh stack."`
	DeadLetters    deadLettersCommand    `cmd:"" help:"List, retry and discard parked records."`
	Reindex        reindexCommand        `cmd:"" help:"Rebuild the search indices from Postgres."`
	Reports        reportsCommand        `cmd:"" help:"Request, follow and fetch quality reports."`
	Lake           lakeCommand           `cmd:"" help:"Work on the data lake."`
	DowntimeSheets downtimeSheetsCommand `cmd:"" help:"Save each ward's downtime sheet in a folder. Run it on a schedule."`
	Erase          eraseCommand          `cmd:"" help:"Erase a patient from a running Vigil, for good."`
	Policy         policyCommand         `cmd:"" help:"Print the built-in hospital policy, check a file, or apply one to a running Vigil."`
	Version        versionCommand        `cmd:"" help:"Print the version."`
}

// Main runs a command and returns its exit code.
func Main(args []string) int {
	parser := newParser(&commands{})
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	parser.FatalIfErrorf(err)
	if err := command.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "vigil:", err)
		return 1
	}
	return 0
}

// untilSignal is called only for a command that takes a context. Any other is simply ended by a signal.
func untilSignal() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	return ctx
}

func newParser(into *commands) *kong.Kong {
	return kong.Must(into,
		kong.Name("vigil"),
		kong.Description("Vigil watches hospital patients for deterioration."),
		kong.DefaultEnvars("VIGIL"),
		kong.Resolvers(kong.ResolverFunc(fromFile)),
		kong.NamedMapper("path", kong.MapperFunc(decodePath)),
		kong.ShortUsageOnError(),
		kong.BindSingletonProvider(untilSignal),
	)
}

// decodePath takes an empty path for none, where kong's own would take it for the working directory.
func decodePath(ctx *kong.DecodeContext, target reflect.Value) error {
	var path string
	if err := ctx.Scan.PopValueInto("file", &path); err != nil {
		return err
	}
	if path != "" && path != "-" {
		path = kong.ExpandPath(path)
	}
	target.SetString(path)
	return nil
}

// fromFile reads a flag's value from the file that VIGIL_NAME_FILE names, which keeps secrets out of the environment.
func fromFile(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	for _, variable := range flag.Envs {
		if path := os.Getenv(variable + "_FILE"); path != "" {
			if os.Getenv(variable) != "" {
				return nil, fmt.Errorf("both %[1]s and %[1]s_FILE are set", variable)
			}
			content, err := os.ReadFile(path)
			return strings.TrimSpace(string(content)), err
		}
	}
	return nil, nil
}

// version is set by the release build.
var version string

func currentVersion() string {
	if info, built := debug.ReadBuildInfo(); version == "" && built {
		return info.Main.Version
	}
	return version
}

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println("vigil", currentVersion())
	return err
}

// remote are the flags of a command that calls the API.
type remote struct {
	URL   string     `default:"http://127.0.0.1:8080" help:"Where Vigil is."`
	Token auth.Token `help:"A bearer token; 'vigil dev' prints one."`
}

func (r remote) client() (client.Client, error) {
	if r.Token == "" {
		return client.Client{}, fmt.Errorf("set VIGIL_TOKEN or --token: 'vigil dev' prints one, and 'vigil users add' makes one")
	}
	return client.Client{URL: r.URL, Token: r.Token}, nil
}

type logging struct {
	LogLevel slog.Level `default:"info" help:"debug, info, warn or error."`
}

func (l logging) handlerOptions() *slog.HandlerOptions {
	return &slog.HandlerOptions{Level: l.LogLevel}
}
