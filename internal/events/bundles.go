package events

import "github.com/vigil-health/vigil/internal/clinical/care"

// BundleChange is published on sepsis.bundle.created, sepsis.bundle.updated and care.bundle.changed,
// with the whole bundle as it stood at one version.
type BundleChange struct {
	Header
	Bundle  care.Bundle   `json:"bundle"`
	Changes []care.Change `json:"changes,omitempty" doc:"What this version changed, apart from details such as a dose."`
}
