package people_test

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type hospital struct {
	*testing.T
	db *postgres.DB
}

func (h hospital) do(work func(*postgres.Tx) (people.Person, error)) (person people.Person, err error) {
	err = h.db.InTx(h.Context(), func(tx *postgres.Tx) error {
		person, err = work(tx)
		return err
	})
	return person, err
}

func (h hospital) resolve(by auth.Principal, name, email string) (people.Person, error) {
	return h.do(func(tx *postgres.Tx) (people.Person, error) {
		everyone, err := people.OpenDirectory(h.Context(), tx)
		require.NoError(h, err)
		return everyone.Resolve(h.Context(), by, people.Details{Name: name, Email: email})
	})
}

func (h hospital) onRota(name, email string) people.Person {
	person, err := h.resolve(auth.Vigil, name, email)
	require.NoError(h, err)
	return person
}

func account(subject, username, email string) auth.Principal {
	return auth.Principal{Name: username, Role: auth.Nurse, Identity: auth.IdentityAtProvider("https://id.example.org", subject), Username: username, Email: email}
}

func (h hospital) signsIn(subject, username, email string) people.Person {
	person, err := people.Recognise(h.Context(), h.db, account(subject, username, email))
	require.NoError(h, err)
	return person
}

func TestPeopleAndTheirSignIns(t *testing.T) {
	db := testenv.Database(t)
	run := func(name string, test func(hospital)) { t.Run(name, func(t *testing.T) { test(hospital{t, db}) }) }

	run("two of one name are told apart by address", func(h hospital) {
		first := h.onRota("Sam Patel", "sam1@example.org")
		second := h.onRota("Sam Patel", "sam2@example.org")
		assert.NotEqual(h, first.ID, second.ID)
		assert.NotContains(h, []uuid.UUID{first.ID, second.ID}, h.signsIn("s0", "Sam Patel", "").ID, "a name alone could be either")
		assert.Equal(h, second.ID, h.signsIn("s2", "Sam Patel", "SAM2@example.org").ID)
		assert.NotEqual(h, first.ID, h.signsIn("s3", "Sam Patel", "sam3@example.org").ID)
		_, err := h.resolve(auth.Vigil, "sam  patel", "")
		assert.ErrorContains(h, err, "sam1@example.org, sam2@example.org")
	})
	run("a changed name is the same person, and whoever takes the old one is not", func(h hospital) {
		ana := h.onRota("ana", "")
		assert.Equal(h, ana.ID, h.signsIn("a1", "ana", "").ID)
		assert.Equal(h, ana.ID, h.signsIn("a1", "ana.married", "new@example.org").ID)
		assert.NotEqual(h, ana.ID, h.signsIn("a2", "ana", "").ID)
	})
	run("a provider's username takes nobody by their full name, surname or initials", func(h hospital) {
		for name, username := range map[string]string{"Kim Synthetic": "Kim Synthetic", "Okafor": "okafor", "KS": "ks"} {
			listed := h.onRota(name, "")
			assert.NotEqual(h, listed.ID, h.signsIn(username, username, "").ID, name)
		}
		listed := h.onRota("Lou Synthetic", "")
		token := auth.Principal{Name: "lou synthetic", Username: "lou synthetic", Role: auth.Nurse, Identity: auth.IdentityOfUser(uuid.New())}
		added, err := people.Recognise(h.Context(), db, token)
		require.NoError(h, err)
		assert.Equal(h, listed.ID, added.ID, "an admin chose this name")
	})
	run("a full name as a username is not the rota's name, whichever comes first", func(h hospital) {
		early := h.signsIn("n1", "Noor Synthetic", "")
		listed := h.onRota("Noor Synthetic", "")
		assert.NotEqual(h, early.ID, listed.ID)
		h.signsIn("n2", "Noor Synthetic", "")
		assert.Equal(h, listed.ID, h.onRota("Noor Synthetic", "").ID)
	})
	run("a wrong sign-in is taken off a person, with its devices", func(h hospital) {
		mo := h.onRota("mo", "")
		taken := h.signsIn("wrong", "mo", "")
		_, err := db.Exec(h.Context(), `INSERT INTO devices (id, person_id, signed_in_as, name, endpoint, p256dh, auth, added_at)
			VALUES (gen_random_uuid(), $1, 'mo', 'phone', 'https://push.example.org/1', '', '', now())`, mo.ID)
		require.NoError(h, err)
		unlink := func(tx *postgres.Tx) (people.Person, error) {
			return people.Unlink(h.Context(), tx, auth.Vigil, mo.ID, taken.Version)
		}
		freed, err := h.do(unlink)
		require.NoError(h, err)
		assert.False(h, freed.SignsIn)
		var owner uuid.UUID
		require.NoError(h, db.QueryRow(h.Context(), "SELECT person_id FROM devices").Scan(&owner))
		assert.NotEqual(h, mo.ID, owner)
		assert.Equal(h, owner, h.signsIn("wrong", "mo", "").ID, "it does not take them again")
		assert.Equal(h, mo.ID, h.onRota("mo", "").ID)
		assert.Equal(h, mo.ID, h.signsIn("right", "mo", "").ID)
		_, err = h.do(unlink)
		assert.True(h, problem.Is(err, problem.KindConflict), "a retry leaves the right one: %v", err)
	})
	run("the rota names someone who signed in first", func(h hospital) {
		cai := h.signsIn("c", "cs12", "cai@example.org")
		named := h.onRota("Cai Synthetic", "cai@example.org")
		assert.Equal(h, cai.ID, named.ID)
		assert.Equal(h, "Cai Synthetic", named.Name)
		assert.Equal(h, cai.ID, h.onRota("Dr. Cai Synthetic", "").ID)
	})
	run("a ward's mailbox is no one person", func(h hospital) {
		assert.NotEqual(h, h.onRota("Dee", "ward@example.org").ID, h.onRota("Eli", "ward@example.org").ID)
	})
	run("someone with a limit cannot give another person an address", func(h hospital) {
		fay := h.onRota("Fay", "")
		found, err := h.resolve(auth.Principal{Limit: &auth.Limit{}}, "Fay", "mine@example.org")
		require.NoError(h, err)
		assert.Equal(h, fay, found)
	})
	run("a merge keeps whoever signs in, under the rota's name", func(h hospital) {
		listed := h.onRota("Gus Synthetic", "")
		signedIn := h.signsIn("g", "gs7", "")
		_, err := h.do(func(tx *postgres.Tx) (people.Person, error) {
			return people.Merge(h.Context(), tx, auth.Vigil, listed.ID, signedIn.ID)
		})
		require.NoError(h, err)
		kept, err := people.Get(h.Context(), db, listed.ID)
		require.NoError(h, err)
		assert.Equal(h, signedIn.ID, kept.ID)
		assert.Equal(h, "Gus Synthetic", kept.Name)
		other := h.signsIn("g2", "gs8", "")
		_, err = h.do(func(tx *postgres.Tx) (people.Person, error) {
			return people.Merge(h.Context(), tx, auth.Vigil, listed.ID, other.ID)
		})
		assert.True(h, problem.Is(err, problem.KindConflict), err)
	})
	run("a change keeps the old name, and is refused if it is stale", func(h hospital) {
		hal := h.onRota("Hal Before", "")
		hal.Name = "Hal After"
		update := func(tx *postgres.Tx) (people.Person, error) { return people.Update(h.Context(), tx, auth.Vigil, hal) }
		_, err := h.do(update)
		require.NoError(h, err)
		assert.Equal(h, "Hal After", h.onRota("Hal Before", "").Name)
		_, err = h.do(update)
		assert.True(h, problem.Is(err, problem.KindConflict), err)
	})
	run("a token that replaces a revoked one is the same person", func(h hospital) {
		ivy := h.signsIn("old", "ivy", "")
		require.NoError(h, db.InTx(h.Context(), func(tx *postgres.Tx) error { return people.Release(h.Context(), tx, account("old", "", "").Identity) }))
		assert.Equal(h, ivy.ID, h.signsIn("new", "ivy", "").ID)
	})
	run("first requests that come together make one person", func(h hospital) {
		var together errgroup.Group
		for range 4 {
			together.Go(func() error {
				_, err := people.Recognise(h.Context(), db, account("j", "jo", ""))
				return err
			})
		}
		require.NoError(h, together.Wait())
		assert.True(h, h.onRota("jo", "").SignsIn)
	})
}
