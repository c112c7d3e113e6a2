package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/format/rotafile"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/paging/rotaimport"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/client"
)

const rotaTime = "Mon 2006-01-02 15:04"

type rotaCommand struct {
	Import importRotaCommand `cmd:"" help:"Put a spreadsheet's or a calendar's shifts on the rota, in place of those imported before for its days."`
	Gaps   rotaGapsCommand   `cmd:"" help:"List the times in the coming week at which a role will be vacant."`
}

type importRotaCommand struct {
	remote
	File      string   `arg:"" type:"path" help:"An .xlsx, CSV or iCalendar file."`
	Preview   bool     `env:"-" help:"Say what would change, and change nothing."`
	Role      string   `env:"-" help:"For shifts that name none."`
	Ward      string   `env:"-" help:"For shifts that name none. Without it or a title that has one, every ward."`
	Hours     string   `env:"-" placeholder:"08:00-08:00" help:"For shifts that have none."`
	Means     []string `env:"-" sep:"none" placeholder:"WORD=MEANING" help:"What one of the file's words means, as in N=20:00-08:00, SpR=registrar or SHO=ignore. Repeat it for more."`
	Month     string   `env:"-" placeholder:"YYYY-MM" help:"For dates that have no month, or no year."`
	DateOrder string   `env:"-" enum:",day-first,month-first" default:"" help:"How to read 03/04/2027: day-first or month-first."`
	Commas    string   `env:"-" enum:",surname-first,separate" default:"" help:"Whether Smith, John is one person (surname-first) or two (separate)."`
	Encoding  string   `env:"-" help:"Of text that has no byte-order mark."`
	Sheet     string   `env:"-" help:"Read only this sheet."`
	From      string   `env:"-" placeholder:"YYYY-MM-DD" help:"The first day to take and to replace. Defaults to the file's."`
	To        string   `env:"-" placeholder:"YYYY-MM-DD" help:"The last day to take and to replace."`
	Series    string   `env:"-" placeholder:"NAME" help:"Replace all that was imported under this name for the file's days, and nothing else."`
	Remove    bool     `env:"-" help:"Take off the rota what the file would replace, and add nothing."`
}

func (c importRotaCommand) Run(ctx context.Context) error {
	content, err := readRotaFile(c.File)
	if err != nil {
		return err
	}
	vigil, err := c.client()
	if err != nil {
		return err
	}
	changes, err := client.CallRepeatable[rotaimport.Changes](ctx, vigil, "POST /rota/import", rotaimport.Request{
		File: content, Series: c.Series, Remove: c.Remove, Preview: c.Preview,
		Options: rotafile.Options{
			Role: c.Role, Ward: c.Ward, Hours: c.Hours, Means: c.Means, Month: c.Month, DateOrder: files.DateOrder(c.DateOrder),
			Commas: rotafile.Commas(c.Commas), Encoding: c.Encoding, Sheet: c.Sheet, From: c.From, To: c.To,
		},
	})
	if err != nil {
		return fmt.Errorf("nothing of %s was imported: %w", c.File, err)
	}
	return c.print(changes)
}

func readRotaFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, rotafile.MaxBytes+1))
	if len(content) > rotafile.MaxBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, rotafile.MaxBytes>>20)
	}
	return content, err
}

func (c importRotaCommand) print(changes rotaimport.Changes) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	list := func(sign string, shifts []rotaimport.ImportedShift) {
		for _, shift := range shifts {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", sign, shift.StartsAt.Format(rotaTime), shift.EndsAt.Format(rotaTime),
				shift.Role, cmp.Or(shift.Ward, "every ward"), shift.Person.Name, cmp.Or(shift.Person.Email, shift.Person.Phone))
		}
	}
	list("-", changes.Removed)
	list("+", changes.Added)
	if err := table.Flush(); err != nil {
		return err
	}
	for _, note := range changes.Notes {
		fmt.Fprintln(os.Stderr, "note:", note)
	}
	if len(changes.NewPeople) > 0 {
		fmt.Println("New people:", strings.Join(changes.NewPeople, ", "))
	}
	outcome := "Imported"
	if c.Preview {
		outcome = "Preview, with nothing changed"
	}
	_, err := fmt.Printf("%s: %d added, %d removed, %d unchanged\n", outcome, len(changes.Added), len(changes.Removed), changes.Unchanged)
	return err
}

type rotaGapsCommand struct{ remote }

func (c rotaGapsCommand) Run(ctx context.Context) error {
	vigil, err := c.client()
	if err != nil {
		return err
	}
	hospital, err := c.policy(ctx)
	if err != nil {
		return err
	}
	gaps, err := client.Get[web.List[rota.ComingGap]](ctx, vigil, "/rota/coming-gaps")
	if err != nil {
		return err
	}
	zone := hospital.TimeZone.Location
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "FROM (%s)\tTO\tROLE\tON\n", zone)
	for _, gap := range gaps.Items {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", gap.StartsAt.In(zone).Format(rotaTime), gap.EndsAt.In(zone).Format(rotaTime), gap.Role, gap.Where())
	}
	return table.Flush()
}
