package files

import "time"

// ReadOnDisk is Read with no room to keep anything waiting in memory.
func ReadOnDisk(paths []string) (*Collection, error) {
	return read(paths, &Profile{}, time.Time{}, &scratch{})
}
