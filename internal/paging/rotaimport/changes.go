package rotaimport

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/rotafile"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/people"
)

// plan is how the stored shifts become the file's.
type plan struct {
	added, removed []row
	unchanged      int
	// beside are stored for other posts on the file's days, and after for its own posts on later days. Both stay.
	beside, after int
}

// key is all that makes two shifts the same.
func (r row) key() string {
	return fmt.Sprintf("%q %q %q %s %q %q %d %d", r.Role, r.Ward, r.Event, r.PersonID, r.Email, r.Phone, r.StartsAt.Unix(), r.EndsAt.Unix())
}

func (r row) post() rotafile.Post { return rotafile.Post{Role: r.Role, Ward: r.Ward} }

func (i *importing) compare(file *rotafile.Rota, wanted, stored []row) (p plan) {
	isWanted := map[string]bool{}
	for _, shift := range wanted {
		isWanted[shift.key()] = true
	}
	allDays := slices.Concat(slices.Collect(maps.Values(file.Covers))...)
	isStored := map[string]bool{}
	for _, shift := range stored {
		starts := func(days rotafile.Span) bool { return days.Has(shift.StartsAt) }
		isOnItsDays := slices.ContainsFunc(allDays, starts)
		isRestated := slices.ContainsFunc(file.Covers[shift.post()], starts) || file.Restates(shift.Event, shift.StartsAt)
		switch {
		case isWanted[shift.key()]:
			isStored[shift.key()] = true
			p.unchanged++
		case isRestated, isOnItsDays && i.Series != "":
			p.removed = append(p.removed, shift)
		case isOnItsDays:
			p.beside++
		case len(file.Covers[shift.post()]) > 0 && shift.StartsAt.After(file.Covers[shift.post()][0].From):
			p.after++
		}
	}
	for _, shift := range wanted {
		if !isStored[shift.key()] {
			isStored[shift.key()] = true
			p.added = append(p.added, shift)
		}
	}
	return p
}

func (i *importing) describe(ctx context.Context, file *rotafile.Rota, p plan) (Changes, error) {
	named, err := i.peopleOf(ctx, slices.Concat(p.added, p.removed))
	if err != nil {
		return Changes{}, err
	}
	changes := Changes{
		Added: i.view(p.added, named), Removed: i.view(p.removed, named), Unchanged: p.unchanged, NewPeople: i.everyone.Added, Notes: file.Notes,
	}
	encoded, err := json.Marshal([]any{changes.Added, changes.Removed})
	if err != nil {
		return Changes{}, err
	}
	changes.Digest = fmt.Sprintf("%.12x", sha256.Sum256(encoded))
	notes, err := i.notes(ctx, file, p, named)
	changes.Notes = append(changes.Notes, notes...)
	return changes, err
}

// view gives no person's id, since one that a preview made is gone afterwards.
func (i *importing) view(rows []row, named map[uuid.UUID]people.Person) []ImportedShift {
	shifts := make([]ImportedShift, len(rows))
	for n, shift := range rows {
		person := named[shift.PersonID]
		zone := i.zoneOf(shift.Ward)
		shifts[n] = ImportedShift{
			Post:     rota.Post{Role: shift.Role, Ward: shift.Ward},
			Person:   rota.Contact{Name: person.Name, Email: cmp.Or(shift.Email, person.Email), Phone: cmp.Or(shift.Phone, person.Phone)},
			StartsAt: shift.StartsAt.In(zone), EndsAt: shift.EndsAt.In(zone), Place: shift.place,
		}
	}
	slices.SortStableFunc(shifts, func(a, b ImportedShift) int {
		return cmp.Or(a.StartsAt.Compare(b.StartsAt), cmp.Compare(a.Ward, b.Ward), cmp.Compare(a.Role, b.Role), cmp.Compare(a.Person.Name, b.Person.Name))
	})
	return shifts
}

// notes say what else bears on who is paged.
func (i *importing) notes(ctx context.Context, file *rotafile.Rota, p plan, named map[uuid.UUID]people.Person) (notes []string, err error) {
	isToCome := func(shift rotafile.Shift) bool { return shift.To.After(i.tx.Now) }
	if !i.Remove && !slices.ContainsFunc(file.Shifts, isToCome) {
		notes = append(notes, "The file has no shift that is still to come. Check its year.")
	}
	if p.beside > 0 {
		notes = append(notes, fmt.Sprintf("%d shifts that were imported earlier for these days are of other roles or wards, and stay.", p.beside))
	}
	if p.after > 0 {
		notes = append(notes, fmt.Sprintf("%d shifts that were imported earlier come after this file's last day, and stay.", p.after))
	}
	unreachable := map[string]bool{}
	for _, shift := range p.added {
		if person := named[shift.PersonID]; cmp.Or(shift.Email, shift.Phone, person.Email, person.Phone) == "" {
			unreachable[person.Name] = true
		}
	}
	if len(unreachable) > 0 {
		notes = append(notes, fmt.Sprintf("These have no e-mail address or number yet: %.500s.", strings.Join(slices.Sorted(maps.Keys(unreachable)), ", ")))
	}
	weekly, err := pagingdb.New(i.tx).ShiftsCovering(ctx, pagingdb.ShiftsCoveringParams{EveryWard: true})
	if err != nil {
		return nil, fmt.Errorf("read the rota's shifts: %w", err)
	}
	for _, shift := range weekly {
		post := rota.Post{Role: shift.Role, Ward: i.wards.Name(shift.Ward)}
		note := fmt.Sprintf("The %s also has weekly shifts, whose people are called as well.", post)
		if !i.Remove && len(file.Covers[rotafile.Post(post)]) > 0 && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes, nil
}
