package discharge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// LongestNote is in characters.
const LongestNote = 20_000

// Note is one physician's own text. Each has their own, so that two who write at once lose nothing.
type Note struct {
	Text string    `json:"text"`
	By   string    `json:"by"`
	At   time.Time `json:"at" doc:"When it was last edited."`
}

// NotesEdit replaces a physician's text.
type NotesEdit struct {
	Text    string `json:"text" doc:"Plain text, of at most 20,000 characters. It replaces your own, and empty text removes that."`
	Version int    `json:"version,omitempty" minimum:"1" doc:"The version that you read. The edit is refused if the text that it replaces has changed since."`
	Author  string `json:"author,omitempty" doc:"A colleague whose text is to be removed. The text must be empty, and the version given."`
	Amend   bool   `json:"amend,omitempty" doc:"Lets the edit replace a signed summary with a new draft."`
}

// NoteBy gives the zero Note for a physician who has written none.
func (s *Summary) NoteBy(author string) Note {
	i := slices.IndexFunc(s.Notes, func(note Note) bool { return note.By == author })
	if i < 0 {
		return Note{}
	}
	return s.Notes[i]
}

// EditNotes makes a new draft with a physician's text, unless the latest version already has that text.
func (s Service) EditNotes(ctx context.Context, tx *postgres.Tx, by auth.Principal, encounterID uuid.UUID, edit NotesEdit) (Summary, error) {
	if !by.Is(auth.Physician) {
		return Summary{}, problem.Forbidden("only a physician may write in a discharge summary")
	}
	text, err := plainText(edit.Text)
	if err != nil {
		return Summary{}, err
	}
	note := Note{Text: text, By: cmp.Or(edit.Author, by.Name), At: tx.Now}
	if note.By != by.Name && (note.Text != "" || edit.Version == 0) {
		return Summary{}, problem.Invalid("author", "a colleague's text can only be removed: send empty text, and the version that you read")
	}
	r, err := s.lockInForce(ctx, tx, encounterID)
	if err != nil {
		return Summary{}, err
	}
	latest, err := summaryOf(r.latest)
	if err != nil {
		return Summary{}, err
	}
	replaced := latest.NoteBy(note.By)
	if replaced.Text == note.Text {
		return s.show(ctx, r, by, r.latest)
	}
	if latest.Status == Signed && !edit.Amend {
		return Summary{}, problem.Conflict("", "%s has signed this summary; to replace it with a new draft, choose to amend it", latest.SignedBy)
	}
	if err := r.checkUnchanged(ctx, note.By, replaced.Text, edit.Version); err != nil {
		return Summary{}, err
	}

	next := s.nextVersion(r)
	next.EditedBy = by.Name
	next.Notes, err = json.Marshal(withNote(latest.Notes, note))
	if err != nil {
		return Summary{}, err
	}
	if err := r.replace(ctx, by, next); err != nil {
		return Summary{}, fmt.Errorf("edit the summary of encounter %s: %w", encounterID, err)
	}
	tx.Audit(ctx, postgres.Entry{
		By: by, Action: "summary.notes", EncounterID: &encounterID, Detail: fmt.Sprintf("version %d, the notes of %s", next.Version, note.By),
	})
	tx.Publish(ctx, events.SummaryEdit{Header: events.NewHeader(events.SummaryUpdated, encounterID, 0, tx.Now), Version: next.Version, EditedBy: by.Name})
	return s.show(ctx, r, by, r.latest)
}

// checkUnchanged refuses to replace an author's text that is not as it was in the version that was read.
func (r *stayRecord) checkUnchanged(ctx context.Context, author, text string, versionRead int) error {
	row, err := r.version(ctx, versionRead)
	if err != nil {
		return err
	}
	read, err := summaryOf(row)
	if err != nil {
		return err
	}
	if read.NoteBy(author).Text != text {
		return problem.Conflict("version", "the notes of %s have changed since version %d; read version %d first", author, read.Version, r.latest.Version)
	}
	return nil
}

// withNote keeps the notes in the order in which their authors first wrote.
func withNote(notes []Note, note Note) []Note {
	i := slices.IndexFunc(notes, func(other Note) bool { return other.By == note.By })
	switch {
	case i < 0:
		return append(notes, note)
	case note.Text == "":
		return slices.Delete(notes, i, i+1)
	default:
		return slices.Replace(notes, i, i+1, note)
	}
}

// lineEnds are those that browsers and word processors paste.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\v", "\n", "\f", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

// plainText refuses what a FHIR narrative, which is XML, cannot hold, and what a reader could not see.
func plainText(typed string) (string, error) {
	text := strings.TrimSpace(lineEnds.Replace(typed))
	if length := utf8.RuneCountInString(text); length > LongestNote {
		return "", problem.Invalid("text", "has %d characters, and may have at most %d", length, LongestNote)
	}
	for _, character := range text {
		if printable(character) != character {
			return "", problem.Invalid("text", "has the character %U, which cannot be printed", character)
		}
	}
	return text, nil
}

// printable gives a space for a character that XHTML cannot hold.
func printable(character rune) rune {
	isSpacing := character == '\n' || character == '\t'
	if !isSpacing && unicode.In(character, unicode.Cc, unicode.Noncharacter_Code_Point) {
		return ' '
	}
	return character
}
