package policy

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/format/limit"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// document is a file as it is written: whatever it leaves out is zero.
type document struct {
	Hospital      choices                                  `json:",inline"`
	Measures      map[clinical.Measure]clinical.OwnMeasure `json:"measures"`
	DisplayUnits  displayUnits                             `json:"display_units"`
	Scores        map[clinical.ScoreName]clinical.OwnScore `json:"scores"`
	Sites         map[string]siteChoices                   `json:"sites"`
	Wards         map[string]wardChoices                   `json:"wards"`
	SepsisBundles care.Policy                              `json:"sepsis_bundles"`
	Bundles       care.Definitions                         `json:"bundles"`
	Treatments    terminology.TreatmentCodes               `json:"treatments"`

	// keys tell a zero that was written from one that was left out.
	keys tree
}

// choices are what the hospital, a site or a ward has written.
type choices struct {
	Local   Local              `json:",inline"`
	Primary clinical.ScoreName `json:"primary"`
}

type siteChoices struct {
	Choices choices  `json:",inline"`
	Also    []string `json:"also"`
}

type wardChoices struct {
	Choices choices  `json:",inline"`
	Also    []string `json:"also"`
	Site    string   `json:"site"`
}

// tree is YAML before it has been given types.
type tree = map[string]any

func branch(of tree, path ...string) tree {
	for _, key := range path {
		of, _ = of[key].(tree)
	}
	return of
}

// displayUnits are written as a unit for each measure, or as the name of a system of them.
type displayUnits map[clinical.Measure]string

// UnmarshalYAML takes either form.
func (u *displayUnits) UnmarshalYAML(decode func(any) error) error {
	var written any
	if err := decode(&written); err != nil {
		return err
	}
	if _, isMapping := written.(tree); isMapping {
		return decode((*map[clinical.Measure]string)(u))
	}
	*u = clinical.UnitSystems[strings.ToLower(fmt.Sprint(written))]
	if *u == nil {
		return errors.New("write si, us, or a unit for each measure, as in {glucose: mmol/L}")
	}
	return nil
}

// readDocument decodes a file alone, while its mistakes still have its line numbers.
func readDocument(text string) (*document, error) {
	if err := limit.CheckYAML(text); err != nil {
		return nil, err
	}
	var keys tree
	if err := yaml.Unmarshal([]byte(text), &keys); err != nil {
		return nil, describe(err)
	}
	var doc document
	if err := limit.DecodeYAML(text, &doc); err != nil {
		return nil, locateValue(text, keys, err)
	}
	if err := checkPlaceNames(text); err != nil {
		return nil, err
	}
	doc.keys = keys
	return &doc, doc.noteOrderOfParts(text)
}

var defaultDocument = sync.OnceValues(func() (*document, error) { return readDocument(Defaults) })

func (d *document) noteOrderOfParts(text string) error {
	if len(d.Scores) == 0 {
		return nil
	}
	var ordered struct {
		Scores map[clinical.ScoreName]struct{ Parts yaml.MapSlice }
	}
	if err := yaml.Unmarshal([]byte(text), &ordered); err != nil {
		return describe(err)
	}
	for name, score := range d.Scores {
		for _, part := range ordered.Scores[name].Parts {
			score.Order = append(score.Order, clinical.Measure(fmt.Sprint(part.Key)))
		}
		d.Scores[name] = score
	}
	return nil
}

// decodeOver sets the fields that keys has, and leaves the others as they are. A list or a mapping is replaced whole.
func decodeOver(keys tree, into any) error {
	if len(keys) == 0 {
		return nil
	}
	text, err := yaml.Marshal(keys)
	if err != nil {
		return err
	}
	return yaml.Unmarshal(text, into)
}
