package board

import (
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"strconv"

	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// summaryPage shows the whole of one version, which its address names. However often the page
// refreshes itself, the words on it are those that its button signs.
type summaryPage struct {
	*patient
	Summary discharge.Summary
	Article template.HTML
	Latest  discharge.Summary
	// Since is the version that the reader came from, if others came in between, and Missed is what changed.
	Since  int
	Missed []discharge.Change
}

// LongestNote is the form's limit.
func (summaryPage) LongestNote() int { return discharge.LongestNote }

// NoteBy is what a physician has written in the version that is shown.
func (p summaryPage) NoteBy(name string) string { return p.Summary.NoteBy(name).Text }

// Removal is the request that removes a colleague's notes, as they are shown.
func (p summaryPage) Removal(author string) (string, error) {
	body, err := json.Marshal(discharge.NotesEdit{Author: author, Version: p.Summary.Version})
	return string(body), err
}

func (b *Board) loadSummaryVersion(r *http.Request) (summaryPage, error) {
	ctx := r.Context()
	version, err := strconv.Atoi(r.PathValue("version"))
	if err != nil || version < 1 {
		return summaryPage{}, problem.NotFound("there is no such version of the summary")
	}
	since, _ := strconv.Atoi(r.URL.Query().Get("since")) // without one, the summary's own changes are enough
	stay, err := b.loadPatient(r)
	if err != nil {
		return summaryPage{}, err
	}
	zone := b.Policy.For(stay.Ward).TimeZone.Location
	return web.Transact(ctx, b.DB, func(tx *postgres.Tx) (shown summaryPage, err error) {
		read := func(version int) (discharge.Summary, error) {
			return b.Summaries.Read(ctx, tx, web.Principal(ctx), stay.ID, version)
		}
		shown.patient = stay
		shown.Summary, err = read(version)
		if err != nil {
			return shown, err
		}
		if previous := shown.Summary.Previous; previous != nil {
			previous.URL = fmt.Sprintf("%s/summary/%d", stay.Path(), previous.Version)
		}
		shown.Article, err = shown.Summary.Article(zone)
		if err != nil {
			return shown, err
		}
		shown.Latest = shown.Summary
		if shown.Summary.Status == discharge.Superseded || shown.Summary.Status == discharge.Withdrawn {
			shown.Latest, err = read(0)
			if err != nil {
				return shown, err
			}
		}
		if since < 1 || since >= version-1 {
			return shown, nil
		}
		seen, err := read(since)
		if err != nil {
			return shown, err
		}
		shown.Since = since
		shown.Missed, err = shown.Summary.ChangesSince(&seen, zone)
		return shown, err
	})
}
