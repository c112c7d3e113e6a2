// Package rotaimport puts the shifts of a spreadsheet or a calendar on the rota, in place of those that an earlier one gave.
package rotaimport

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/rotafile"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
)

// Request is a file, and how to read it.
type Request struct {
	File []byte `json:"file" doc:"An .xlsx, CSV or iCalendar file, in base64."`
	rotafile.Options
	Series    string `json:"series,omitempty" maxLength:"100" doc:"A name for this rota. It then replaces all that was imported under that name for its days, and nothing else."`
	Remove    bool   `json:"remove,omitempty" doc:"Take off the rota what the file would replace, and add nothing."`
	Preview   bool   `json:"preview,omitempty" doc:"Say what would change, and change nothing."`
	Previewed string `json:"previewed,omitempty" doc:"A preview's digest. Refuse if the changes would now be others."`
}

// ImportedShift is one person's turn at a post. Its times are by the ward's clocks.
type ImportedShift struct {
	rota.Post
	Person   rota.Contact `json:"person"`
	StartsAt time.Time    `json:"starts_at"`
	EndsAt   time.Time    `json:"ends_at"`
	Place    string       `json:"place,omitempty" doc:"The cell or the event that gave it."`
}

// Changes are what an import did, or would do.
type Changes struct {
	Added     []ImportedShift `json:"added"`
	Removed   []ImportedShift `json:"removed"`
	Unchanged int             `json:"unchanged"`
	NewPeople []string        `json:"new_people,omitempty" doc:"Those whom the rota did not have. Look for misspellings."`
	Notes     []string        `json:"notes,omitempty" doc:"What was assumed, or not read."`
	Digest    string          `json:"digest"`
}

var errOnlyAPreview = errors.New("a preview is rolled back")

// Import is all or nothing. A preview does the same work, so that it cannot differ.
func Import(ctx context.Context, database *postgres.DB, live *policies.Live, by auth.Principal, request Request) (changes Changes, err error) {
	err = database.InTx(ctx, func(tx *postgres.Tx) error {
		run := importing{Request: request, tx: tx, live: live, hospital: live.Current(), by: by}
		run.Series = strings.ToLower(strings.Join(strings.Fields(request.Series), " "))
		changes, err = run.carryOut(ctx)
		if err == nil && request.Preview {
			return errOnlyAPreview
		}
		return err
	})
	if errors.Is(err, errOnlyAPreview) {
		return changes, nil
	}
	return changes, err
}

type importing struct {
	Request
	tx       *postgres.Tx
	live     *policies.Live
	hospital *policy.Policy
	by       auth.Principal
	wards    wards.Directory
	// everyone also keeps other imports waiting.
	everyone *people.Directory
}

func (i *importing) carryOut(ctx context.Context) (Changes, error) {
	file, err := i.read(ctx)
	if err != nil {
		return Changes{}, err
	}
	if i.Remove {
		file.Shifts = nil
	}
	wanted, err := i.rowsOf(ctx, file.Shifts)
	if err != nil {
		return Changes{}, err
	}
	stored, err := i.stored(ctx, file)
	if err != nil {
		return Changes{}, err
	}
	plan := i.compare(file, wanted, stored)
	changes, err := i.describe(ctx, file, plan)
	if err != nil {
		return Changes{}, err
	}
	if len(plan.added)+len(plan.removed) == 0 {
		return changes, nil
	}
	if i.Previewed != "" && i.Previewed != changes.Digest {
		return Changes{}, problem.Conflict("previewed", "the rota, the file or the options have changed since the preview; preview it again")
	}
	return changes, i.store(ctx, plan)
}

func (i *importing) read(ctx context.Context) (*rotafile.Rota, error) {
	listed, err := wards.List(ctx, i.tx, i.hospital)
	if err != nil {
		return nil, err
	}
	i.wards, err = wards.ReadAll(ctx, i.tx, i.hospital)
	if err != nil {
		return nil, err
	}
	i.everyone, err = people.OpenDirectory(ctx, i.tx)
	if err != nil {
		return nil, err
	}
	spellings := map[string]string{}
	for _, ward := range listed {
		for _, spelling := range append([]string{ward.Name}, ward.Also...) {
			if i.wards.Exists(ward.Name) {
				spellings[spelling] = ward.Name
			}
		}
	}
	return rotafile.Read(ctx, i.File, i.Options, rotafile.Hospital{
		Roles: i.hospital.Roles(), Wards: spellings, Zone: i.zoneOf, HasPerson: i.everyone.Has, Now: i.tx.Now,
	})
}

func (i *importing) zoneOf(ward string) *time.Location { return i.hospital.For(ward).TimeZone.Location }

// row is a shift as it is stored, with where the file has it.
type row struct {
	models.RotaImportedShift
	place string
}

// mostPeople bounds the statements of one import, which adds each new person by itself.
const mostPeople = 2000

func (i *importing) rowsOf(ctx context.Context, shifts []rotafile.Shift) ([]row, error) {
	// Those who have an address come first, so that a name means the same on a second import as on the first.
	ordered := slices.Clone(shifts)
	slices.SortStableFunc(ordered, func(a, b rotafile.Shift) int { return min(len(b.Person.Email), 1) - min(len(a.Person.Email), 1) })
	holders := map[rotafile.Person]rota.Holder{}
	for _, shift := range ordered {
		if _, isKnown := holders[shift.Person]; isKnown {
			continue
		}
		if len(holders) == mostPeople {
			return nil, problem.TooLarge("file", "it has over %d people", mostPeople)
		}
		holder, err := i.holderOf(ctx, shift.Person)
		if refusal, isRefusal := errors.AsType[*problem.Error](err); isRefusal {
			return nil, problem.Invalid("file", "%s: %v", shift.Place, refusal)
		}
		if err != nil {
			return nil, err
		}
		holders[shift.Person] = holder
	}
	rows := make([]row, len(shifts))
	for n, shift := range shifts {
		holder := holders[shift.Person]
		rows[n] = row{place: shift.Place, RotaImportedShift: models.RotaImportedShift{
			Series: i.Series, Event: shift.Event, Role: shift.Role, Ward: shift.Ward,
			PersonID: holder.ID, Email: holder.Email, Phone: holder.Phone, StartsAt: shift.From.UTC(), EndsAt: shift.To.UTC(),
		}}
	}
	return rows, nil
}

func (i *importing) holderOf(ctx context.Context, written rotafile.Person) (rota.Holder, error) {
	details, err := people.Details(written).Checked()
	if err != nil {
		return rota.Holder{}, err
	}
	person, err := i.everyone.Resolve(ctx, i.by, details)
	return rota.HolderOf(person, details), err
}

// stored are the series' shifts, under today's names for their wards and people.
func (i *importing) stored(ctx context.Context, file *rotafile.Rota) ([]row, error) {
	query := pagingdb.ImportedShiftsOfSeriesParams{Series: i.Series, Since: file.Earliest(i.tx.Now)}
	found, err := pagingdb.New(i.tx).ImportedShiftsOfSeries(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read the imported shifts: %w", err)
	}
	rows := make([]row, len(found))
	for n, shift := range found {
		rows[n] = row{RotaImportedShift: shift}
	}
	named, err := i.peopleOf(ctx, rows)
	if err != nil {
		return nil, err
	}
	wardNames := map[string]string{}
	for n, shift := range rows {
		if _, isKnown := wardNames[shift.Ward]; !isKnown {
			wardNames[shift.Ward] = i.wards.Name(shift.Ward)
		}
		rows[n].Ward = wardNames[shift.Ward]
		rows[n].PersonID = named[shift.PersonID].ID
	}
	return rows, nil
}

func (i *importing) peopleOf(ctx context.Context, rows []row) (map[uuid.UUID]people.Person, error) {
	ids := map[uuid.UUID]bool{}
	for _, shift := range rows {
		ids[shift.PersonID] = true
	}
	return people.ByID(ctx, i.tx, slices.Collect(maps.Keys(ids)))
}

func (i *importing) store(ctx context.Context, plan plan) error {
	checked := map[string]bool{}
	for _, shift := range slices.Concat(plan.added, plan.removed) {
		if checked[shift.Ward] {
			continue
		}
		checked[shift.Ward] = true
		if err := access.ReachOf(ctx).CheckWard(shift.Ward); err != nil {
			return err
		}
		if _, err := wards.RegisterForRota(ctx, i.tx, i.hospital, shift.Ward); err != nil {
			return err
		}
	}
	var removed []uuid.UUID
	for _, shift := range plan.removed {
		removed = append(removed, shift.ID)
	}
	if err := pagingdb.New(i.tx).DeleteImportedShifts(ctx, removed); err != nil {
		return fmt.Errorf("remove the shifts that the file replaces: %w", err)
	}
	var added []pagingdb.InsertImportedShiftsParams
	for _, shift := range plan.added {
		shift.ID = uuid.Must(uuid.NewV7())
		added = append(added, pagingdb.InsertImportedShiftsParams(shift.RotaImportedShift))
	}
	if _, err := pagingdb.New(i.tx).InsertImportedShifts(ctx, added); err != nil {
		return fmt.Errorf("store the file's shifts: %w", err)
	}
	detail := fmt.Sprintf("file %x, series %q, wards %q: %d shifts added, %d removed, %d people added",
		sha256.Sum256(i.File), i.Series, slices.Sorted(maps.Keys(checked)), len(added), len(removed), len(i.everyone.Added))
	i.tx.Audit(ctx, postgres.Entry{By: i.by, Action: "rota.import", Detail: detail})
	return nil
}
