package cli

import (
	"fmt"
	"os"

	"github.com/vigil-health/vigil/internal/files"
)

// sources are the arguments of a command that reads files of readings.
type sources struct {
	Profile string   `placeholder:"NAME" help:"How to read the files: a built-in profile (physionet2019) or a YAML file."`
	Files   []string `arg:"" name:"file" help:"Files of readings."`
}

// read reports what it could not take on standard error, and goes on with the rest.
func (s sources) read() (*files.Collection, error) {
	profile, err := files.LoadProfile(s.Profile)
	if err != nil {
		return nil, err
	}
	collection := &files.Collection{}
	for _, path := range s.Files {
		if err := collection.Read(path, profile); err != nil {
			return nil, err
		}
	}
	for _, rejection := range collection.Rejections {
		fmt.Fprintln(os.Stderr, printable(rejection.Error()))
	}
	return collection, nil
}

func incomplete(collection *files.Collection) error {
	if count := len(collection.Rejections); count > 0 {
		return fmt.Errorf("%d values could not be read, as listed above; the rest were", count)
	}
	return nil
}
