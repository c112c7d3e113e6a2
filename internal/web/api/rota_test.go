package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
)

func (s *server) registrars(query string) (duty rota.Duty, names string) {
	s.t.Helper()
	var duties []rota.Duty
	require.NoError(s.t, json.Unmarshal(s.expect(http.StatusOK, auth.Nurse, "GET /rota/on-call?"+query, "")["items"], &duties))
	for _, duty = range duties {
		if duty.Role == "registrar" {
			break
		}
	}
	var all []string
	for _, person := range duty.People {
		all = append(all, person.Name)
	}
	return duty, strings.Join(all, " ")
}

func (s *server) expectRegistrars(want, query string) {
	s.t.Helper()
	_, names := s.registrars(query)
	assert.Equal(s.t, want, names)
}

func allDay(name, more string) string {
	return fmt.Sprintf(`{"role": "registrar", "person": {"name": %q}, "start": "00:00", "end": "24:00"%s}`, name, more)
}

func forAnHour(more string) string {
	return fmt.Sprintf(`{"role": "registrar", "ends_at": %q%s}`, time.Now().Add(time.Hour).Format(time.RFC3339), more)
}

func TestARotaEntryThatWouldPageTheWrongPeopleIsRefused(t *testing.T) {
	s := serve(t)
	s.admit("SYNTHETIC-1")
	shift := s.expect(http.StatusCreated, auth.Nurse, "POST /rota/shifts", allDay("Ana", `, "ward": "4 b"`))
	assert.JSONEq(t, `["sun", "mon", "tue", "wed", "thu", "fri", "sat"]`, string(shift["days"]))
	override := s.expect(http.StatusCreated, auth.Nurse, "POST /rota/overrides", forAnHour(""))
	const version = `, "version": 1`
	for body, want := range map[string]string{
		allDay("Ana", version+`, "days": []`):                   "choose at least one day",
		allDay("Ana", version+`, "ward": "4D"`):                 "there is no ward",
		allDay("Ana", version+`, "ward": " "`):                  "ward: is blank",
		allDay("  ", version):                                   "person.name",
		allDay("\u200b", version):                               "person.name",
		forAnHour(version + `, "ward": "4D"`):                   "there is no ward",
		forAnHour(version + `, "person": {"name": " "}`):        "person.name",
		forAnHour(version + `, "person": {}`):                   "person.name",
		forAnHour(version + `, "instead_of": {"name": "Anna"}`): "has nobody called",
	} {
		path, id := "/rota/shifts", shift.text("id")
		if strings.Contains(body, "ends_at") {
			path, id = "/rota/overrides", override.text("id")
		}
		for _, route := range []string{"POST " + path, "PUT " + path + "/" + id} {
			assert.Contains(t, s.expect(http.StatusUnprocessableEntity, auth.Nurse, route, body).text("detail"), want, route)
		}
	}
}

func TestHoldersAddUpAndOverridesSetThemAside(t *testing.T) {
	s := serve(t)
	s.admit("SYNTHETIC-1")
	for _, shift := range []string{allDay("Ana", ""), allDay("Ben", ""), allDay("Ben", ""), allDay("Cai", `, "ward": "4B"`)} {
		s.expect(http.StatusCreated, auth.Nurse, "POST /rota/shifts", shift)
	}
	override := func(more string) object {
		return s.expect(http.StatusCreated, auth.Nurse, "POST /rota/overrides", forAnHour(more))
	}
	s.expectRegistrars("Ana Ben", "")
	override(`, "person": {"name": "Dee"}, "instead_of": {"name": "Ana"}`)
	s.expectRegistrars("Ben Dee", "")
	s.expectRegistrars("Cai", "ward=4B")
	override(`, "person": {"name": "Eli"}, "extra": true, "ward": "4B"`)
	s.expectRegistrars("Cai Eli", "ward=4B")

	assert.JSONEq(t, `["4B"]`, string(override(`, "person": {"name": "Fay"}`)["not_on"]))
	duty, names := s.registrars("")
	assert.Equal(t, "Fay", names)
	require.Len(t, duty.Elsewhere, 1, "the override is not all that is paged")
	assert.Equal(t, "Cai", duty.Elsewhere[0].People[0].Name)

	override(`, "instead_of": {"name": "Cai"}`)
	s.expectRegistrars("Eli", "ward=4B")
}

func TestARotationTakesTurnsByTheDayOnWhichAShiftStarts(t *testing.T) {
	s := serve(t)
	s.expect(http.StatusCreated, auth.Nurse, "POST /rota/shifts", `{"role": "registrar", "start": "20:00", "end": "08:00",
		"rotation": {"people": [{"name": "Ana"}, {"name": "Ben"}, {"name": "Cai"}], "starts_on": "2027-03-01", "turn_days": 2}}`)
	for at, want := range map[string]string{"01T07": "", "01T20": "Ana", "03T07": "Ana", "03T08": "", "03T20": "Ben", "06T23": "Cai", "07T20": "Ana"} {
		s.expectRegistrars(want, "at=2027-03-"+at+":00:00Z")
	}
	var periods []rota.Period
	require.NoError(t, json.Unmarshal(s.expect(http.StatusOK, auth.Operator, "GET /rota/week?from=2027-03-01", "")["periods"], &periods))
	var nights []string
	for _, period := range periods {
		if len(period.People) > 0 {
			nights = append(nights, period.StartsAt.Format("2 15h ")+period.People[0].Name)
		}
	}
	assert.Equal(t, []string{"1 20h Ana", "2 20h Ana", "3 20h Ben", "4 20h Ben", "5 20h Cai", "6 20h Cai", "7 20h Ana"}, nights)
}

func TestAChangeToTheRotaIsRefusedIfItChangedMeanwhile(t *testing.T) {
	s := serve(t)
	added := s.send(auth.Nurse, "POST /rota/shifts", allDay("Ana", "")).Body.String()
	path := "/rota/shifts/" + s.column("/rota/shifts", "id")[0]
	refusal := s.expect(http.StatusUnprocessableEntity, auth.Nurse, "PUT "+path, strings.Replace(added, "Ana", "Ben", 1))
	assert.Contains(t, refusal.text("detail"), "is Ana's, not Ben's")
	s.expect(http.StatusUnprocessableEntity, auth.Nurse, "PUT "+path, allDay("Ben", ""))
	s.expect(http.StatusOK, auth.Nurse, "PUT "+path, allDay("Ben", `, "version": 1`))
	s.expect(http.StatusConflict, auth.Physician, "PUT "+path, added)
	s.expect(http.StatusConflict, auth.Physician, "DELETE "+path+"?version=1", "")
	s.expectRegistrars("Ben", "")

	duty, _ := s.registrars("")
	s.expect(http.StatusOK, auth.Nurse, "PUT /people/"+duty.Person.ID.String(), `{"name": "Benedict", "phone": "4410", "version": 1}`)
	duty, _ = s.registrars("")
	assert.Equal(t, []string{"Benedict", "4410"}, []string{duty.Person.Name, duty.Person.Phone})
}
