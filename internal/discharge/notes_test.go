package discharge_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	registrar  = auth.Principal{Name: "Synthetic registrar", Role: auth.Physician}
	consultant = auth.Principal{Name: "Synthetic consultant", Role: auth.Physician}
)

// home is a stay that has ended, and has its first draft.
type home struct {
	scoringtest.Stay
	t        *testing.T
	hospital *scoringtest.Hospital
	service  discharge.Service
}

func sendHome(t *testing.T) home {
	t.Parallel()
	hospital := scoringtest.Open(t)
	hospital.Start = postgres.Now().Add(-3 * time.Hour)
	h := home{Stay: hospital.Admit("4B"), t: t, hospital: hospital, service: discharge.Service{Policy: hospital.Policy, RemindAfter: time.Hour}}
	h.Record(charttest.Well + " potassium=4.1")
	h.discharge()
	return h
}

func (h home) discharge() {
	h.hospital.Do(func(tx *postgres.Tx) error {
		return h.hospital.Intake.Discharge(h.t.Context(), tx, registrar, h.ID, clinical.WentHome, tx.Now)
	})
	h.prepare()
}

func (h home) prepare() {
	h.Score()
	h.hospital.Do(func(tx *postgres.Tx) error { return h.service.Prepare(h.t.Context(), tx, h.ID) })
}

func (h home) read(version int) (summary discharge.Summary) {
	h.hospital.Do(func(tx *postgres.Tx) (err error) {
		summary, err = h.service.Read(h.t.Context(), tx, registrar, h.ID, version)
		return err
	})
	return summary
}

func (h home) edit(by auth.Principal, edit discharge.NotesEdit) error {
	return h.hospital.DB.InTx(h.t.Context(), func(tx *postgres.Tx) error {
		_, err := h.service.EditNotes(h.t.Context(), tx, by, h.ID, edit)
		return err
	})
}

func (h home) write(by auth.Principal, text string) discharge.Summary {
	require.NoError(h.t, h.edit(by, discharge.NotesEdit{Text: text}))
	return h.read(0)
}

func (h home) sign(version int) error {
	return h.hospital.DB.InTx(h.t.Context(), func(tx *postgres.Tx) error {
		_, err := h.service.Sign(h.t.Context(), tx, consultant, h.ID, version)
		return err
	})
}

func TestNotesMakeADraftOnlyWhenTheyChange(t *testing.T) {
	h := sendHome(t)
	assert.Equal(t, 1, h.write(registrar, " \n").Version)
	written := h.write(registrar, "Chest clear.\r\nSee the GP.\r\n")
	assert.Equal(t, 2, written.Version)
	assert.Equal(t, "Chest clear.\nSee the GP.", written.NoteBy(registrar.Name).Text)
	assert.Equal(t, []discharge.Change{{Section: "Physicians' notes", Now: "Notes added by Synthetic registrar"}}, written.Changes)
	assert.Equal(t, 2, h.write(registrar, "Chest clear.\nSee the GP.").Version)
	assert.True(t, problem.Is(h.sign(1), problem.KindConflict), "version 1 does not have the notes")

	emptied := h.write(registrar, "")
	assert.Equal(t, 3, emptied.Version)
	assert.Empty(t, emptied.Notes)
	assert.Equal(t, written.Notes, h.read(2).Notes, "a version never changes")
	assert.Equal(t, 2, h.hospital.Count("SELECT count(*) FROM audit_entries WHERE action = 'summary.notes' AND encounter_id = $1", h.ID))
	assert.Zero(t, h.hospital.Count("SELECT count(*) FROM audit_entries WHERE detail LIKE '%Chest%' AND encounter_id = $1", h.ID))
}

func TestALateResultKeepsTheNotesAndIsShownAsAChange(t *testing.T) {
	h := sendHome(t)
	h.Store("1h potassium=5.7")
	assert.True(t, h.write(registrar, "Potassium was normal.").Outdated, "new notes do not hide that the chart has changed")
	assert.True(t, problem.Is(h.sign(2), problem.KindConflict))
	h.prepare()

	late := h.read(0)
	assert.Equal(t, "Potassium was normal.", late.NoteBy(registrar.Name).Text)
	assert.Empty(t, late.EditedBy)
	assert.Equal(t, &discharge.PreviousVersion{ID: h.read(2).ID, Version: 2, Status: discharge.Superseded}, late.Previous)
	require.NotEmpty(t, late.Changes)
	assert.Equal(t, "Results", late.Changes[0].Section)
	assert.Contains(t, late.Changes[0].Was, "Potassium · 4.1 mmol/L")
	assert.Contains(t, late.Changes[0].Now, "Potassium · 5.7 mmol/L · high")
	for _, change := range late.Changes[1:] {
		assert.Equal(t, "Alerts", change.Section, "nothing else has changed: %v", change)
	}
}

func TestPhysiciansWhoWriteAtOnceLoseNothing(t *testing.T) {
	h := sendHome(t)
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			by := auth.Principal{Name: fmt.Sprint("Synthetic physician ", i), Role: auth.Physician}
			assert.NoError(t, h.edit(by, discharge.NotesEdit{Text: "By " + by.Name, Version: 1}))
		})
	}
	writers.Wait()
	all := h.read(0)
	require.Len(t, all.Notes, 4)
	for _, note := range all.Notes {
		assert.Equal(t, "By "+note.By, note.Text)
	}
}

func TestTextThatWasNotReadIsNotReplaced(t *testing.T) {
	h := sendHome(t)
	h.write(registrar, "From one screen.")
	assert.ErrorContains(t, h.edit(registrar, discharge.NotesEdit{Text: "From another.", Version: 1}), "have changed since version 1")
	assert.ErrorContains(t, h.edit(consultant, discharge.NotesEdit{Author: registrar.Name, Version: 1}), "have changed since version 1")
	assert.ErrorContains(t, h.edit(consultant, discharge.NotesEdit{Author: registrar.Name}), "can only be removed")
	assert.ErrorContains(t, h.edit(consultant, discharge.NotesEdit{Author: registrar.Name, Version: 2, Text: "In their name."}), "can only be removed")
	assert.Equal(t, 2, h.read(0).Version)

	require.NoError(t, h.edit(consultant, discharge.NotesEdit{Author: registrar.Name, Version: 2}))
	removed := h.read(0)
	assert.Empty(t, removed.Notes)
	assert.Equal(t, consultant.Name, removed.EditedBy)
}

func TestASignedSummaryIsAmendedOnlyOnPurpose(t *testing.T) {
	h := sendHome(t)
	require.NoError(t, h.sign(1))
	assert.ErrorContains(t, h.edit(registrar, discharge.NotesEdit{Text: "Too late."}), "Synthetic consultant has signed")
	assert.Equal(t, discharge.Signed, h.read(0).Status)

	require.NoError(t, h.edit(registrar, discharge.NotesEdit{Text: "An addendum.", Amend: true}))
	assert.Equal(t, discharge.Draft, h.read(2).Status)
	assert.Empty(t, h.read(2).SignedBy)
	assert.Equal(t, consultant.Name, h.read(1).SignedBy)
	assert.Empty(t, h.read(1).Notes)
}

func TestNotesWaitThroughACancelledDischarge(t *testing.T) {
	h := sendHome(t)
	h.write(registrar, "Going home.")
	h.hospital.Do(func(tx *postgres.Tx) error {
		return h.hospital.Intake.CancelDischarge(t.Context(), tx, registrar, h.ID)
	})
	assert.ErrorContains(t, h.edit(registrar, discharge.NotesEdit{Text: "Staying.", Amend: true}), "was cancelled")
	h.prepare()
	h.discharge()
	again := h.read(0)
	assert.Equal(t, discharge.Withdrawn, again.Previous.Status)
	assert.Equal(t, "Going home.", again.NoteBy(registrar.Name).Text)
}

func TestNotesStayText(t *testing.T) {
	h := sendHome(t)
	assert.ErrorContains(t, h.edit(registrar, discharge.NotesEdit{Text: strings.Repeat("é", discharge.LongestNote+1)}), "at most 20000")
	assert.ErrorContains(t, h.edit(registrar, discharge.NotesEdit{Text: "a\x1bb"}), "U+001B")
	assert.Equal(t, 2, h.write(registrar, strings.Repeat("é", discharge.LongestNote)).Version)

	summary := h.write(registrar, "K < 3 & <script>alert(1)</script>\v&nbsp; ]]> {{.}} 🙂")
	page, err := summary.Write(discharge.HTML, time.UTC)
	require.NoError(t, err)
	assert.NotContains(t, string(page), "<script")
	assert.Contains(t, string(page), "K &lt; 3 &amp; &lt;script&gt;alert(1)&lt;/script&gt;<br/>&amp;nbsp;")

	written, err := summary.Write(discharge.FHIR, time.UTC)
	require.NoError(t, err)
	var document struct {
		Entry []struct {
			Resource struct {
				Section []struct{ Text struct{ Div string } }
			}
		}
	}
	require.NoError(t, json.Unmarshal(written, &document))
	var paragraphs []string
	for _, section := range document.Entry[0].Resource.Section {
		var narrative struct {
			Paragraphs []string `xml:"p"`
		}
		require.NoError(t, xml.Unmarshal([]byte(section.Text.Div), &narrative))
		paragraphs = append(paragraphs, narrative.Paragraphs...)
	}
	assert.Contains(t, paragraphs, "K < 3 & <script>alert(1)</script>&nbsp; ]]> {{.}} 🙂")
}
