package response

import (
	"slices"
	"strings"
)

// Step is a stage of a response. They can come in any order, and more than once.
type Step string

// The steps. Found, Done and Outcome each take a Choice.
const (
	OnMyWay   Step = "on_my_way"
	AtBedside Step = "at_bedside"
	Found     Step = "found"
	Done      Step = "done"
	Outcome   Step = "outcome"
	Note      Step = "note"
)

// Choice is what was found or done, or the outcome. It is stored, so none may be renamed.
type Choice string

// The choices that have a rule of their own.
const (
	// StillUnwell is the outcome of a patient who needs more help, and so answers nothing.
	StillUnwell Choice = "still_unwell"
	// Other says nothing without a note.
	Other Choice = "other"
)

// Option is a choice, with its words.
type Option struct {
	Choice Choice
	Label  string
}

// Menu is a step, with its words and its choices.
type Menu struct {
	Step  Step
	Label string
	// Question heads the choices.
	Question string
	Options  []Option
}

var menus = []Menu{
	{Step: OnMyWay, Label: "On my way"},
	{Step: AtBedside, Label: "At the bedside"},
	{Step: Found, Label: "Found", Question: "What did you find?", Options: []Option{
		{"infection", "Infection or sepsis"},
		{"breathing", "Airway or breathing problem"},
		{"circulation", "Shock or dehydration"},
		{"bleeding", "Bleeding"},
		{"heart", "Heart or rhythm problem"},
		{"neurological", "Drowsy, confused or fitting"},
		{"metabolic", "Glucose or electrolytes"},
		{"medicine", "Effect of a medicine"},
		{"pain", "Pain or distress"},
		{"wrong_reading", "The reading was wrong"},
		{"nothing_new", "Nothing new"},
		{Other, "Something else"},
	}},
	{Step: Done, Label: "Done", Question: "What did you do?", Options: []Option{
		{"oxygen", "Oxygen or airway support"},
		{"fluids", "Fluids or blood"},
		{"antibiotics", "Antibiotics"},
		{"medicines", "Medicines given or changed"},
		{"tests", "Tests or imaging"},
		{"senior_called", "Senior or specialist called"},
		{"telephone_advice", "Advice by telephone"},
		{Other, "Something else"},
	}},
	{Step: Outcome, Label: "Outcome", Question: "What is the outcome?", Options: []Option{
		{"improved", "Improved"},
		{"stays_on_ward", "Stays on the ward, with a plan"},
		{StillUnwell, "Still unwell, needs review"},
		{"higher_care", "For critical care or theatre"},
		{"limits_agreed", "Treatment limits agreed"},
		{"false_alarm", "False alarm"},
		{"followed_up", "Patient or their doctor told"},
		{"died", "Died"},
	}},
	{Step: Note, Label: "Note"},
}

// Menus are the steps that have choices, in the order in which they usually come.
func Menus() []Menu {
	return slices.DeleteFunc(slices.Clone(menus), func(menu Menu) bool { return len(menu.Options) == 0 })
}

// menu is the zero value for a step that does not exist.
func (s Step) menu() Menu {
	for _, menu := range menus {
		if menu.Step == s {
			return menu
		}
	}
	return Menu{}
}

// Label leaves out the choice, and so says nothing about the patient.
func (s Step) Label() string { return s.menu().Label }

// label is empty for a choice that is not on the menu.
func (m Menu) label(choice Choice) string {
	for _, option := range m.Options {
		if option.Choice == choice {
			return option.Label
		}
	}
	return ""
}

func (m Menu) choices() string {
	names := make([]string, len(m.Options))
	for i, option := range m.Options {
		names[i] = string(option.Choice)
	}
	return strings.Join(names, ", ")
}

// Words are a step and its choice, as a clinician would read them.
func Words(step Step, choice Choice) string {
	if choice == "" {
		return step.Label()
	}
	return step.Label() + ": " + step.menu().label(choice)
}

// takesCharge reports whether a step says that someone has the patient in hand.
func takesCharge(step Step, choice Choice) bool { return step != Note && choice != StillUnwell }
