package discharge

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/vigil-health/vigil/internal/clinical"
)

const (
	notesTitle    = "Physicians' notes"
	responseTitle = "What staff found and did"
)

// Change is one line of a summary that is new, gone or different.
type Change struct {
	Section string `json:"section"`
	Was     string `json:"was,omitempty" doc:"Absent for a line that is new."`
	Now     string `json:"now,omitempty" doc:"Absent for a line that is gone."`
}

// compared are the parts of the page that are compared, each with its templates. A result can move between two of those.
var compared = []struct {
	section   string
	templates []string
}{
	{"Patient", []string{"identity"}},
	{"Stay", []string{"stay"}},
	{"Results", []string{"abnormal", "others"}},
	{"Scores", []string{"scores"}},
	{"Alerts", []string{"alerts"}},
	{"Response", []string{"response"}},
	{"Bundles", []string{"bundles"}},
}

// ChangesSince compares the words that are printed, and not the fields behind them, so that it misses nothing that a physician signs.
func (s *Summary) ChangesSince(earlier *Summary, zone *time.Location) ([]Change, error) {
	changes := s.notesChanges(earlier)
	for _, part := range compared {
		was, err := view{earlier, zone}.lines(part.templates)
		if err != nil {
			return nil, err
		}
		now, err := view{s, zone}.lines(part.templates)
		if err != nil {
			return nil, err
		}
		changes = append(changes, compare(part.section, was, now)...)
	}
	return append(changes, s.chartChanges(earlier)...), nil
}

// notesChanges does not quote the old text: what a physician took back does not belong in the version that is signed.
func (s *Summary) notesChanges(earlier *Summary) (changes []Change) {
	for _, note := range s.Notes {
		switch earlier.NoteBy(note.By).Text {
		case note.Text:
		case "":
			changes = append(changes, Change{Section: notesTitle, Now: "Notes added by " + note.By})
		default:
			changes = append(changes, Change{Section: notesTitle, Was: "Earlier notes by " + note.By, Now: "Notes edited by " + note.By})
		}
	}
	for _, note := range earlier.Notes {
		if s.NoteBy(note.By).Text == "" {
			changes = append(changes, Change{Section: notesTitle, Was: "Notes by " + note.By, Now: "Removed"})
		}
	}
	return changes
}

func (s *Summary) chartChanges(earlier *Summary) (changes []Change) {
	same := func(a, b CoursePoint) bool { return a.At.Equal(b.At) && a.Total == b.Total && a.Complete == b.Complete }
	for _, table := range clinical.InUse().Tables() {
		if !slices.EqualFunc(earlier.course(table.Name), s.course(table.Name), same) {
			changes = append(changes, Change{Section: "Charts", Now: "The chart of " + table.Label + " has changed"})
		}
	}
	return changes
}

// line is a paragraph, or a row of a table. A row's subject is its first cell.
type line struct{ subject, text string }

// compare pairs a line that is gone with a new one on the same subject.
func compare(section string, was, now []line) (changes []Change) {
	gone := without(was, now)
	for _, added := range without(now, was) {
		change := Change{Section: section, Now: added.text}
		if i := slices.IndexFunc(gone, func(old line) bool { return old.subject == added.subject }); i >= 0 {
			change.Was = gone[i].text
			gone = slices.Delete(gone, i, i+1)
		}
		changes = append(changes, change)
	}
	for _, old := range gone {
		changes = append(changes, Change{Section: section, Was: old.text})
	}
	return changes
}

// without takes each of the others away once.
func without(lines, others []line) (left []line) {
	counts := map[line]int{}
	for _, other := range others {
		counts[other]++
	}
	for _, l := range lines {
		counts[l]--
		if counts[l] < 0 {
			left = append(left, l)
		}
	}
	return left
}

func (v view) lines(templates []string) (lines []line, err error) {
	for _, name := range templates {
		written, err := v.render(name)
		if err != nil {
			return nil, err
		}
		page, err := html.Parse(bytes.NewReader(written))
		if err != nil {
			return nil, fmt.Errorf("read back summary %s: %w", v.ID, err)
		}
		for node := range page.Descendants() {
			isAside := slices.Contains(node.Attr, html.Attribute{Key: "class", Val: "aside"})
			switch {
			case node.DataAtom == atom.P && !isAside:
				lines = append(lines, line{text: textOf(node)})
			case node.DataAtom == atom.Tr:
				if cells := cellsOf(node); len(cells) > 0 {
					lines = append(lines, line{subject: cells[0], text: strings.Join(cells, " · ")})
				}
			}
		}
	}
	return lines, nil
}

// cellsOf leaves out headings, and cells that are empty.
func cellsOf(row *html.Node) (cells []string) {
	for cell := range row.ChildNodes() {
		text := textOf(cell)
		if cell.DataAtom == atom.Td && text != "" {
			cells = append(cells, text)
		}
	}
	return cells
}

func textOf(node *html.Node) string {
	var text strings.Builder
	for inner := range node.Descendants() {
		if inner.Type == html.TextNode {
			text.WriteString(inner.Data)
		}
	}
	return strings.TrimSpace(text.String())
}
