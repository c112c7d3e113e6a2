package care

// Happening is what befell a bundle or one of its elements.
type Happening string

// The happenings. A bundle's end is its Status, and an element's outcome its ElementStatus.
const (
	Opened      Happening = "opened"
	Reopened    Happening = "reopened"
	CalledFor   Happening = "called_for"
	NotNeeded   Happening = "not_needed"
	TakenBack   Happening = "taken_back"
	Rescheduled Happening = "rescheduled"
	RoundDone   Happening = "round_done"
	FallsDue    Happening = "due_soon"
	FellOverdue Happening = "overdue"
)

// Change is one thing that a version changed.
type Change struct {
	Element ElementName `json:"element,omitempty" doc:"Absent for a change to the bundle as a whole."`
	What    Happening   `json:"what" doc:"opened, reopened, called_for, not_needed, taken_back, rescheduled, round_done, due_soon, or the new status."`
}

// IsByTheClock reports whether time alone made the change.
func (c Change) IsByTheClock() bool { return c.What == FallsDue || c.What == FellOverdue }

// ChangesSince lists what has become of the elements, and then of the bundle. It needs no Definition.
func (b *Bundle) ChangesSince(before *Bundle) []Change {
	if before.Status == "" {
		return []Change{{What: Opened}}
	}
	var changes []Change
	for _, element := range b.Elements {
		if what := element.since(before.Elements.Named(element.Name)); what != "" {
			changes = append(changes, Change{Element: element.Name, What: what})
		}
	}
	for _, element := range before.Elements {
		if b.Elements.Named(element.Name).Name == "" {
			changes = append(changes, Change{Element: element.Name, What: NotNeeded})
		}
	}
	switch b.Status {
	case before.Status:
		return changes
	case Open:
		return append(changes, Change{What: Reopened})
	default:
		return append(changes, Change{What: Happening(b.Status)})
	}
}

func (e Element) since(before Element) Happening {
	switch {
	case e.Status == NotDone, before.Status == NotDone && e.Outstanding():
		return "" // the bundle's own change says so
	case !e.Outstanding() && e.Status != before.Status:
		return Happening(e.Status)
	case !e.Outstanding():
		return ""
	case e.Rounds.Done > before.Rounds.Done:
		return RoundDone
	case before.Name == "":
		return CalledFor
	case !before.Outstanding(), e.Rounds.Done < before.Rounds.Done:
		return TakenBack
	case !e.DueAt.Equal(before.DueAt):
		return Rescheduled
	case e.Status == Overdue && before.Status != Overdue:
		return FellOverdue
	case e.DueSoon && !before.DueSoon:
		return FallsDue
	default:
		return ""
	}
}
