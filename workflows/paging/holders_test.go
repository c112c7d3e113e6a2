package paging_test

import (
	"context"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// staffs puts people on a role at all hours on 4B, where they take the stand-in's place.
func (w *ward) staffs(role escalation.Role, names ...string) action {
	return func(ctx context.Context, tx *postgres.Tx) error {
		for _, name := range names {
			person := rota.Contact{Name: name, Email: name + "@example.org"}
			shift := rota.Shift{Post: rota.Post{Role: role, Ward: "4B"}, Person: person, Start: "00:00", End: "24:00"}
			if _, err := w.rota().AddShift(ctx, tx, doctor, shift); err != nil {
				return err
			}
		}
		return nil
	}
}

func (w *ward) pageTo(name string, call int) (id uuid.UUID) {
	const query = "SELECT id FROM pages WHERE person = $1 AND call = $2 AND kind = 'alarm'"
	assert.NoError(w.t, w.db.QueryRow(w.t.Context(), query, name, call).Scan(&id))
	return id
}

func (w *ward) personDeclines(name string, call int) action {
	return func(ctx context.Context, tx *postgres.Tx) error {
		return w.paging.Decline(ctx, tx, doctor, w.pageTo(name, call), "")
	}
}

func (w *ward) failsToReachPerson(name string) action {
	return func(ctx context.Context, tx *postgres.Tx) error {
		_, err := w.paging.GiveUp(ctx, tx, w.pageTo(name, 1))
		return err
	}
}

func TestOneHoldersDeclineLeavesTheStepToTheOther(t *testing.T) {
	w := newWard(t, "")
	w.do(w.staffs("nurse", "ana", "ben"), w.urgent())
	w.at(m, w.personDeclines("ana", 1))
	w.run(6*m, "0m nurse 1", "0m nurse 1", "5m registrar 2")
	assert.Equal(t, uuid.NewSHA1(w.episode, []byte("1/nurse")), w.pageTo("ana", 1), "a first holder's page has the id that it has in every release")
}

func TestTheLastHoldersDeclineCallsTheNextStep(t *testing.T) {
	w := newWard(t, "")
	w.do(w.staffs("nurse", "ana", "ben"), w.urgent())
	w.at(m, w.personDeclines("ana", 1))
	w.at(2*m, w.critical())
	w.at(3*m, w.personDeclines("ben", 2))
	w.run(4*m, "0m nurse 1", "0m nurse 1", "2m nurse 1", "2m nurse 1", "3m registrar 2")
}

func TestAStepEndsWhenOneHolderIsNotReachedAndTheOtherDeclines(t *testing.T) {
	w := newWard(t, "")
	w.pagerDown.Store(true)
	w.do(w.staffs("nurse", "ana", "ben"), w.urgent())
	w.at(m, w.failsToReachPerson("ana"))
	w.at(2*m, w.personDeclines("ben", 1))
	w.run(3*m, "0m nurse 1 failed", "0m nurse 1 pending", "2m registrar 2 pending")
}

func TestSomeoneWithTwoRolesOfACallIsPagedOnceAndReachesBoth(t *testing.T) {
	w := newWardUnder(t, "paging: {steps: [{roles: [nurse, outreach], wait: 5m}, {roles: [registrar], wait: 5m}]}")
	w.do(w.staffs("nurse", "ana", "ben"), w.staffs("outreach", "ana"), w.urgent())
	w.quietlyAt(m, func(context.Context, *postgres.Tx) error {
		assert.ElementsMatch(t, []escalation.Role{"nurse", "outreach"}, w.status().Roles)
		return nil
	})
	w.at(2*m, w.personDeclines("ana", 1)) // ben still has the nurse's page, but outreach has nobody left
	w.run(3*m, "0m nurse 1", "0m nurse 1", "2m registrar 2")
}

func TestEachHolderGetsACorrection(t *testing.T) {
	w := newWard(t, "")
	w.do(w.staffs("nurse", "ana", "ben"), w.urgent())
	w.at(m, w.retract(clinical.RuleNEWS2))
	w.run(3*m, "0m nurse 1", "0m nurse 1", "1m nurse 1 correction", "1m nurse 1 correction")
}

func TestAPageIsNotOvertakenByOneToAnotherHolder(t *testing.T) {
	w := newWard(t, "")
	w.pagerDown.Store(true)
	w.do(w.staffs("nurse", "ana", "ben"), w.urgent())
	w.at(m, w.critical())
	w.run(2*m, "0m nurse 1 pending", "0m nurse 1 pending", "1m nurse 1 pending", "1m nurse 1 pending")
	queries := pagingdb.New(w.db)
	_, err := queries.MarkPageDelivered(t.Context(), pagingdb.MarkPageDeliveredParams{ID: w.pageTo("ana", 2), At: w.start})
	require.NoError(t, err)
	for name, want := range map[string]escalation.PageStatus{"ana": escalation.Delivered, "ben": escalation.Pending} {
		later, err := queries.LaterPageStatuses(t.Context(), w.pageTo(name, 1))
		require.NoError(t, err)
		assert.Equal(t, []escalation.PageStatus{want}, later, name)
	}
}
