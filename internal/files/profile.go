package files

import (
	"embed"
	"fmt"
	"os"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/vigil-health/vigil/internal/clinical"
)

//go:embed profiles/*.yaml
var builtIn embed.FS

// Profile says how to read one system's export.
type Profile struct {
	Delimiter string `yaml:"delimiter"`
	Patient   struct {
		Column       string `yaml:"column"`
		FromFileName bool   `yaml:"from_file_name"`
	} `yaml:"patient"`
	Time struct {
		Column string `yaml:"column"`
		// HoursAfter makes the column a number of hours since this time.
		HoursAfter time.Time `yaml:"hours_after"`
	} `yaml:"time"`
	// Columns are by header. Without any, headers are measures, as in "temperature (Cel)".
	Columns map[string]Column `yaml:"columns"`
}

// Column is what one column of a wide table holds.
type Column struct {
	Measure string `yaml:"measure"`
	Unit    string `yaml:"unit"`
}

// LoadProfile reads a built-in profile by name, or a YAML file. No name gives the plain profile.
func LoadProfile(name string) (*Profile, error) {
	profile := &Profile{Delimiter: ","}
	profile.Patient.Column, profile.Time.Column = "patient", "time"
	if name == "" {
		return profile, nil
	}
	text, err := builtIn.ReadFile("profiles/" + name + ".yaml")
	if err != nil {
		if text, err = os.ReadFile(name); err != nil {
			return nil, fmt.Errorf("profile %q is neither built in (physionet2019) nor a file: %w", name, err)
		}
	}
	if err := yaml.UnmarshalWithOptions(text, profile, yaml.Strict()); err != nil {
		return nil, fmt.Errorf("profile %s: %w", name, err)
	}
	if len(profile.Delimiter) != 1 {
		return nil, fmt.Errorf("profile %s: the delimiter must be one character", name)
	}
	for header, column := range profile.Columns {
		if _, err := clinical.ParseMeasure(column.Measure); err != nil {
			return nil, fmt.Errorf("profile %s: column %s: %w", name, header, err)
		}
	}
	return profile, nil
}
