package board_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/browsertest"
)

func TestTheRotaIsKeptFromAPhone(t *testing.T) {
	t.Parallel()
	browser := browsertest.Open(t)
	s := openSite(t)
	s.admitWell(1)
	pages := newBoard(s.DB, s.DB, s.Policy)
	pages.Router.Session = func(*http.Request) (auth.Principal, error) { return staff("keeper", auth.Nurse), nil }
	server := httptest.NewServer(pages.Router)
	t.Cleanup(server.Close)
	fill := func(pairs ...string) {
		for i := 0; i < len(pairs); i += 2 {
			browser.Fill(pairs[i], pairs[i+1])
		}
	}
	const problem = "dialog[open] p.error"

	browser.Resize(390)
	browser.Go(server.URL + "/rota?ward=4B")
	browser.Sees("#gaps", "No registrar")
	browser.Press("Add a shift")
	fill("role", "registrar", "start", "00:00", "end", "00:00", "name", "Ana Lee", "phone", "4410")
	tick := func(isTicked bool) {
		browser.Until(fmt.Sprintf(`(document.querySelectorAll("[name=days]").forEach(day => day.checked = %t), true)`, isTicked))
	}
	tick(false)
	browser.Press("Save")
	browser.Sees(problem, "choose at least one day")
	tick(true)
	browser.Press("Save")
	browser.Sees("#week", "Ana Lee")

	browser.Press("Edit")
	browser.Until(`document.querySelector("#shift [name=phone]").value === "4410" && document.querySelector("#shift [name=ward]").value === "4B"`)
	_, err := s.DB.Exec(t.Context(), "UPDATE rota_shifts SET version = version + 1")
	require.NoError(t, err)
	browser.Press("Save")
	browser.Sees(problem, "someone else has changed this")
	browser.Go(server.URL + "/rota?ward=4B")
	browser.Press("Edit")
	browser.Press("Add someone to take turns")
	browser.Type("\tBen Ode")
	fill("starts_on", time.Now().UTC().Format(time.DateOnly), "turn_days", "2")
	browser.Audit("rota-rotation")
	browser.Press("Save")
	browser.Sees("#week", "Ben Ode")

	browser.Press("Add an override")
	fill("role", "registrar", "ward", "", "ends_at", time.Now().Add(48*time.Hour).Format("2006-01-02T15:04"), "name", "  ")
	browser.Press("Save")
	browser.Sees(problem, "name: must not be blank")
	fill("name", "Cai <Wu>")
	browser.Press("Save")
	browser.Sees("#overrides", "Not called where a ward's own people are on: 4B")
	browser.Go(server.URL + "/rota")
	browser.Sees("#now", "On 4B instead: Ana Lee")

	browser.Press("Import a file")
	content := "Date,SpR 08:00-08:00\n" + time.Now().AddDate(0, 0, 3).Format(time.DateOnly) + ",Dee Roy"
	browser.Until(fmt.Sprintf(`(chosen => (chosen.items.add(new File([%q], "rota.csv")), document.querySelector("[name=file]").files = chosen.files, true))(new DataTransfer())`, content))
	browser.Press("Preview")
	browser.Sees(problem, `B1: "SpR 08:00-08:00" is not a role`)
	fill("means", "SpR=registrar")
	browser.Press("Preview")
	browser.Sees("[data-preview]", "Shifts to add: 1.")
	browser.Audit("rota-import")
	browser.Press("Import")
	browser.Sees("#week", "Dee Roy")
	browser.Audit("rota")
}
