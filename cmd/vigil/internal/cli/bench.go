package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/dev/bench"
	"github.com/vigil-health/vigil/internal/intake"
)

type benchCommand struct {
	Kafka   []string     `placeholder:"HOST:PORT" xor:"kafka" help:"Use this Kafka in place of the embedded one. The run's topics start with 'bench-', and are deleted after it."`
	Apache  bool         `xor:"kafka" help:"Start Apache Kafka in place of the embedded one (needs Java 17 and Maven)."`
	Seconds int          `default:"500" help:"How long pages are timed; each second gives two. Each rate is tried for a sixth of this, from 6 to 30 s, and each way in is sent to for a sixth, from 2 to 20 s."`
	Beds    int          `default:"1000" help:"Patients."`
	History int          `help:"Sets that each patient has before the run."`
	Rate    float64      `help:"Time pages at this many readings a second, and do not search for the highest rate."`
	Only    []bench.Part `enum:"pages,rest,fhir,mllp,import,import-long,import-short" placeholder:"PART" help:"Measure only these: pages (the sustained rate and the time to a page), or the ways in rest, fhir, mllp and import. import-long and import-short import one long stay and many short ones."`
	Binary  string       `type:"existingfile" placeholder:"FILE" help:"Measure this build of Vigil, and not the one that is running. It migrates, serves and imports."`
	Config  string       `type:"existingfile" env:"-" placeholder:"FILE" help:"Measure under this policy. It must page about a critical set, and not about a normal one."`
	JSON    bool         `name:"json" help:"Print JSON."`
}

func (c *benchCommand) Validate() error {
	const mostHistory = intake.MaxReadings / 7
	badHistory := c.History < 0 || c.History > mostHistory
	badRate := c.Rate != 0 && c.Rate < 7
	if c.Seconds < 2 || c.Beds < 100 || badHistory || badRate {
		return fmt.Errorf("--seconds must be at least 2, --beds at least 100, --rate at least 7, and --history from 0 to %d", mostHistory)
	}
	return nil
}

func (c *benchCommand) Run(ctx context.Context) error {
	servers := &benchStack{}
	defer servers.close()
	paging := time.Duration(c.Seconds) * time.Second
	err := servers.startServers(ctx, c)
	if err != nil {
		return err
	}
	run := bench.Run{
		Ward: &servers.ward, Rate: c.Rate, Parts: c.Only,
		Paging: paging, Step: min(max(paging/6, 6*time.Second), 30*time.Second), Sending: min(max(paging/6, 2*time.Second), 20*time.Second),
		DialMLLP: servers.dialMLLP, Import: servers.runImport, Dir: servers.stack.Dir,
		Store: bench.Store{DB: servers.database}, Processes: servers.processes, Progress: os.Stderr,
	}
	if len(run.Parts) == 0 {
		run.Parts = bench.Usual
	}
	run.Floor, err = bench.Floor(ctx, servers.settings.Postgres, c.Beds, run.Step/2)
	if err != nil {
		return fmt.Errorf("measure the floor: %w", err)
	}
	fmt.Fprintf(os.Stderr, "The floor is %.0f readings a second\n", run.Floor)
	if len(servers.Kafka) > 0 {
		// With no embedded Kafka this process only sends, and a second thread would spend its time looking for work.
		runtime.GOMAXPROCS(1)
	}
	gauge, err := servers.startVigil(ctx)
	if err != nil {
		return err
	}
	run.Backlog = gauge.Backlog
	if err := servers.ward.Staff(ctx); err != nil {
		return fmt.Errorf("fill the rota: %w", err)
	}
	if err := servers.ward.Fill(ctx, c.Beds, c.History); err != nil {
		return fmt.Errorf("admit the patients: %w", err)
	}
	result, err := run.Measure(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(result)
	}
	if result.Pages > 0 {
		printPages(result)
	}
	printWaysIn(result)
	return nil
}

func printPages(r bench.Result) {
	fmt.Printf("Sustained  %.0f readings a second, %.1f%% of the floor of %.0f\n", r.ReadingsPerSecond, 100*r.ReadingsPerSecond/r.Floor, r.Floor)
	if r.Limit != "" {
		fmt.Printf("Limit      %s\n", r.Limit)
	}
	fmt.Printf("To a page  p50 %.0f ms, p99 %.0f ms, over %d pages at %.0f readings a second\n", r.PageP50, r.PageP99, r.Pages, r.PagingRate)
	fmt.Printf("Memory     %.0f MB at Vigil's peak\nCPU        %.0f µs a reading, servers included\n", r.RSS, r.Cost)
	for _, name := range slices.Sorted(maps.Keys(r.Processes)) {
		fmt.Printf("  %-10s %.2f cores %6.0f MB\n", name, r.Processes[name].Cores, r.Processes[name].Memory)
	}
}

func printWaysIn(r bench.Result) {
	if len(r.Interfaces) > 0 {
		fmt.Println("Each way in, end to end")
	}
	for _, way := range bench.WaysIn {
		if rate, timed := r.Interfaces[way]; timed {
			fmt.Printf("  %-12s %6.0f readings a second, %5.0f bytes a reading in Postgres\n", way, rate, r.InterfaceBytes[way])
		}
	}
}
