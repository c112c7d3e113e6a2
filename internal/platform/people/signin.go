package people

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people/peopledb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Find gives the person whose sign-in this is known to be.
func Find(ctx context.Context, db postgres.Querier, by auth.Principal) (Person, bool, error) {
	row, err := peopledb.New(db).PersonByIdentity(ctx, string(by.Identity))
	if postgres.IsNoRows(err) {
		return Person{}, false, nil
	}
	if err != nil {
		return Person{}, false, fmt.Errorf("find the person who signs in as %s: %w", by.Name, err)
	}
	return View(row), true, nil
}

// Of is Find, except that a new sign-in is joined to the person whom the rota has for it, or else becomes a new one.
// From then on only its identity counts.
func Of(ctx context.Context, tx *postgres.Tx, by auth.Principal) (Person, error) {
	if by.Identity == "" {
		return Person{}, problem.Forbidden("this is for someone who has signed in as themselves")
	}
	person, isKnown, err := Find(ctx, tx, by)
	if isKnown || err != nil {
		return person, err
	}
	everyone, err := OpenDirectory(ctx, tx)
	if err != nil {
		return Person{}, err
	}
	// Another of their requests may have held the lock.
	person, isKnown, err = Find(ctx, tx, by)
	if isKnown || err != nil {
		return person, err
	}
	identity := string(by.Identity)
	awaited := everyone.awaiting(by)
	if awaited == nil {
		added := peopledb.InsertPersonParams{Name: by.Name, Email: by.Email, Identity: &identity, Username: by.Username}
		if by.Identity.IsAtProvider() && strings.Contains(by.Username, " ") {
			added.Name = apartFromRota(by.Username)
			added.Username = added.Name
		}
		row, err := insert(ctx, tx, added)
		return View(row), err
	}
	awaited.Identity = &identity
	awaited.Username = by.Username
	awaited.Email = cmp.Or(awaited.Email, by.Email)
	row, err := save(ctx, tx, *awaited)
	if err != nil {
		return Person{}, err
	}
	audit(ctx, tx, by, "rota.link_person", row)
	return View(row), nil
}

// apartFromRota keeps a name on a rota from meaning whoever has it as their username.
func apartFromRota(username string) string {
	const mark = " (sign-in)"
	return strings.TrimSuffix(username, mark) + mark
}

// Recognise is Of for a caller who has no transaction. It begins one only for a new sign-in.
func Recognise(ctx context.Context, database *postgres.DB, by auth.Principal) (Person, error) {
	person, isKnown, err := Find(ctx, database, by)
	if isKnown || err != nil {
		return person, err
	}
	err = database.InTx(ctx, func(tx *postgres.Tx) (err error) {
		person, err = Of(ctx, tx, by)
		return err
	})
	return person, err
}

// awaiting is the one person, with no sign-in yet, whom a new sign-in can only be. It is nil if there is any doubt.
func (d *Directory) awaiting(by auth.Principal) *models.Person {
	isFree := func(row *models.Person) bool { return !signsIn(row) }
	named := d.byName[nameKey(by.Username)]
	addressed := those(d.byEmail[strings.ToLower(by.Email)], isFree)
	if len(addressed) > 1 {
		addressed = those(addressed, func(row *models.Person) bool { return slices.Contains(named, row) })
	}
	if len(addressed) == 1 {
		return addressed[0]
	}
	// Another address is another person, whatever they are called.
	named = those(named, func(row *models.Person) bool { return by.Email == "" || row.Email == "" })
	if by.Identity.IsAtProvider() {
		// Its owner may have chosen the username, so it finds only someone whom the rota has by that and not by their name.
		named = those(named, func(row *models.Person) bool { return row.Name == by.Username && !strings.Contains(row.Name, " ") })
	}
	if len(named) == 0 {
		named = d.byEmail[strings.ToLower(by.Username)]
	}
	if len(named) == 1 && isFree(named[0]) {
		return named[0]
	}
	return nil
}

// Release ends a sign-in's claim on its person, so that the one that replaces it can be joined to them.
func Release(ctx context.Context, tx *postgres.Tx, identity auth.Identity) error {
	if err := peopledb.New(tx).ReleaseIdentity(ctx, string(identity)); err != nil {
		return fmt.Errorf("release a sign-in's person: %w", err)
	}
	return nil
}

// Unlink takes a sign-in off the wrong person. It becomes a person of its own, with its devices, so that it is not joined to them again.
func Unlink(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, version int) (Person, error) {
	if err := lock(ctx, tx); err != nil {
		return Person{}, err
	}
	was, err := read(ctx, tx, id)
	if err != nil {
		return Person{}, err
	}
	if !signsIn(&was) {
		return Person{}, problem.Conflict("", "%s has no sign-in", was.Name)
	}
	freed := was
	freed.Identity = nil
	freed.Username = ""
	freed.Channels = []string{}
	freed.Version = version
	freed, err = save(ctx, tx, freed)
	if err != nil {
		return Person{}, err
	}
	name := apartFromRota(was.Username)
	own, err := insert(ctx, tx, peopledb.InsertPersonParams{Name: name, Identity: was.Identity, Username: name})
	if err != nil {
		return Person{}, err
	}
	if err := peopledb.New(tx).MoveDevices(ctx, peopledb.MoveDevicesParams{Was: was.ID, Owner: own.ID}); err != nil {
		return Person{}, fmt.Errorf("move a sign-in's devices: %w", err)
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "rota.unlink_person", Detail: fmt.Sprintf("%s %q from %s %q", own.ID, was.Username, was.ID, was.Name)})
	return View(freed), nil
}
