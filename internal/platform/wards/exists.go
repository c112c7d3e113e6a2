package wards

import (
	"slices"

	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// Exists reports whether the policy lists a ward, or a patient has been on it. To have been on the rota is not enough.
func (d Directory) Exists(written string) bool {
	name := d.Name(written)
	hasHadAStay := func(row models.Ward) bool { return len(row.Spellings) > 0 }
	return d.hospital.Ward(name) != nil || slices.ContainsFunc(d.rowsOf(name), hasHadAStay)
}
