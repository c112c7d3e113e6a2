package board_test

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/browsertest"
)

func TestAPhoneShowsTheNewestSetAndAReadableBanner(t *testing.T) {
	t.Parallel()
	browser := browsertest.Open(t)
	h, _ := open(t)
	h.Start = postgres.Now().Add(-3 * time.Hour)
	infant := h.AdmitBorn("4B", new(h.Start.AddDate(0, -2, 0)))
	infant.Record("0m heart_rate=140 respiratory_distress=moderate; 7m respiratory_distress=moderate; 175m heart_rate=171 respiratory_distress=severe")
	raise(t, h, uuid.New(), triage.ForStrayResult, "", clinical.Finding{
		Rule: "potassium_high", Severity: clinical.Critical, Summary: "Potassium 7.1 mmol/L for SYNTHETIC-9, who is not admitted",
	})
	server := httptest.NewServer(boardFor(h, "anyone"))
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)

	browser.Resize(390)
	browser.Go(server.URL + "/")
	browser.Until(`document.querySelector("main .banner > span").offsetWidth > 300`)
	browser.Audit("stray-result")

	browser.Resize(390)
	browser.Go(server.URL + "/stays/" + infant.ID.String())
	const texts = `[...document.querySelectorAll(".chart .title, .chart .value")]`
	for _, text := range []string{"171", "severe", "Respiratory distress"} {
		browser.Until(texts + `.filter(e => e.textContent.trim() === "` + text + `").map(e => e.getBoundingClientRect())
			.some(box => box.left >= 0 && box.right <= innerWidth)`)
	}
	browser.Audit("infant-chart")
	browser.Until(texts + `.map(e => e.getBoundingClientRect()).every((a, i, all) =>
		all.slice(0, i).every(b => a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top))`)
}
