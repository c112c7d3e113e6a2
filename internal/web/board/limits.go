package board

import (
	"strings"

	"github.com/vigil-health/vigil/internal/platform/access"
)

// within is the wards that a screen is limited to, in a form that can be compared. The zero value is no limit.
type within struct {
	isLimited bool
	// spellings has a NUL between each two, which Postgres allows in no name.
	spellings string
}

func withinReach(reach *access.Reach) within {
	return within{isLimited: reach != nil, spellings: strings.Join(reach.Wards(), "\x00")}
}

func (w within) wards() []string { return strings.Split(w.spellings, "\x00") }

func (w within) has(ward string) bool {
	if !w.isLimited {
		return true
	}
	for own := range strings.SplitSeq(w.spellings, "\x00") {
		if own == ward {
			return true
		}
	}
	return false
}
