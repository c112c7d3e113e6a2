package response

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
)

// LongestNote is in characters.
const LongestNote = 1000

// longestAgo catches a wrong date, which would otherwise be in the record for good.
const longestAgo = 24 * time.Hour

// Report is one step, as a person tells it.
type Report struct {
	Step   Step      `json:"step" enum:"on_my_way,at_bedside,found,done,outcome,note"`
	Choice Choice    `json:"choice,omitempty" maxLength:"100" doc:"For found, done and outcome. A refusal lists them."`
	Note   string    `json:"note,omitempty" maxLength:"1000"`
	At     time.Time `json:"at,omitzero" required:"false" doc:"When it happened, if not now. At most 24 h ago."`
}

// TidyNote gives a note as it is kept. A browser counts the end of a line as one character, and sends two.
func TidyNote(typed string) (string, error) {
	note := strings.TrimSpace(strings.ReplaceAll(typed, "\r\n", "\n"))
	if length := utf8.RuneCountInString(note); length > LongestNote {
		return "", problem.Invalid("note", "has %d characters, and may have %d", length, LongestNote)
	}
	return note, nil
}

func (r Report) checked(now time.Time) (Report, error) {
	var err error
	r.Note, err = TidyNote(r.Note)
	if err != nil {
		return r, err
	}
	if err := r.checkChoice(); err != nil {
		return r, err
	}
	switch {
	case r.At.IsZero():
		r.At = now
	case r.At.After(now.Add(clinical.ClockSkew)):
		return r, problem.Invalid("at", "is in the future")
	case r.At.After(now):
		r.At = now
	case now.Sub(r.At) > longestAgo:
		return r, problem.Invalid("at", "is over %.0f hours ago; give the time in a note instead", longestAgo.Hours())
	}
	return r, nil
}

func (r Report) checkChoice() error {
	menu := r.Step.menu()
	hasChoices := len(menu.Options) > 0
	needsNote := r.Step == Note || r.Choice == Other
	switch {
	case menu.Step == "":
		return problem.Invalid("step", "must be on_my_way, at_bedside, found, done, outcome or note")
	case !hasChoices && r.Choice != "":
		return problem.Invalid("choice", "the step %s takes none", r.Step)
	case hasChoices && menu.label(r.Choice) == "":
		return problem.Invalid("choice", "the step %s takes one of: %s", r.Step, menu.choices())
	case needsNote && r.Note == "":
		return problem.Invalid("note", "needs a few words, to say what it was")
	default:
		return nil
	}
}
