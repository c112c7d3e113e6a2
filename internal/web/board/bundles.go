package board

import (
	"cmp"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/platform/policies"
)

// checklist is a bundle as the board draws it.
type checklist struct {
	care.Bundle
	// Short names it in a ward's row.
	Short string
	Items []checklistItem
	// Next is nil unless the bundle is open, with something left to do.
	Next *care.Element
}

type checklistItem struct {
	care.Element
	// Overtaker is the element that should have come after this one, and came first.
	Overtaker string
	// Measure is that of the reading that would complete it, if one is still wanted.
	Measure *clinical.Definition
	// TakesRecord is false when staff can only say that it is contraindicated.
	TakesRecord bool
}

func checklistOf(bundle care.Bundle) checklist {
	list := checklist{Bundle: bundle, Short: bundle.Label}
	if bundle.IsSepsis() {
		list.Short = "Sepsis"
	}
	if next, found := bundle.NextDue(); found {
		list.Next = &next
	}
	for _, element := range bundle.Elements {
		doneBy := bundle.Definition.Element(element.Name).DoneBy
		item := checklistItem{Element: element, Overtaker: bundle.Overtaker(element), TakesRecord: doneBy.TakesStaffsWord()}
		if element.DoneAt.IsZero() && len(doneBy.Reading) > 0 && doneBy.Treatment == "" {
			item.Measure = doneBy.Reading[0].Definition()
		}
		list.Items = append(list.Items, item)
	}
	return list
}

// sortChecklists puts the first deadline first, and those that have ended last.
func sortChecklists(all []checklist) {
	slices.SortStableFunc(all, func(a, b checklist) int {
		switch {
		case a.Next != nil && b.Next != nil:
			return a.Next.DueAt.Compare(b.Next.DueAt)
		case a.Next != nil:
			return -1
		case b.Next != nil:
			return 1
		default:
			return b.TimeZero.Compare(a.TimeZero)
		}
	})
}

// bundleChoice is a kind of bundle that staff can start.
type bundleChoice struct {
	Protocol care.Protocol
	Label    string
}

// bundleChoices start with the hospital's usual sepsis protocol, and then the others for sepsis.
func bundleChoices(hospital *policies.Live) []bundleChoice {
	var usual, sepsis, others []bundleChoice
	for _, name := range hospital.Current().Bundles.Names() {
		definition := hospital.Current().Bundles[name]
		switch {
		case name == hospital.Current().SepsisBundles.Protocol:
			usual = append(usual, bundleChoice{name, "Sepsis: " + definition.Label + " (the hospital's usual one)"})
		case definition.Group == care.Sepsis:
			sepsis = append(sepsis, bundleChoice{name, "Sepsis: " + definition.Label})
		default:
			others = append(others, bundleChoice{name, definition.Label})
		}
	}
	slices.SortFunc(others, func(a, b bundleChoice) int { return cmp.Compare(a.Label, b.Label) })
	return slices.Concat(usual, sepsis, others)
}
