// Package version tells whether a server is too old for Vigil.
package version

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// Oldest is the first release of a server that has all that Vigil uses.
type Oldest struct{ Server, Release string }

// TooOld is the error of a server that is older.
type TooOld struct {
	Oldest
	Found string
}

func (e TooOld) Error() string {
	return fmt.Sprintf("Vigil needs %s %s or later, and this is %s", e.Server, e.Release, e.Found)
}

// Check passes a version that cannot be read, and the 0.0 of a development build.
func (o Oldest) Check(found string) error {
	numbers := majorAndMinor(found)
	if slices.Max(numbers) == 0 || slices.Compare(numbers, majorAndMinor(o.Release)) >= 0 {
		return nil
	}
	return TooOld{Oldest: o, Found: found}
}

var leadingNumbers = regexp.MustCompile(`^v?(\d*)\.?(\d*)`)

// majorAndMinor gives 0 for either that is missing.
func majorAndMinor(text string) []int {
	parts := leadingNumbers.FindStringSubmatch(text)
	major, _ := strconv.Atoi(parts[1])
	minor, _ := strconv.Atoi(parts[2])
	return []int{major, minor}
}
