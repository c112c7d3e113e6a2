package events

import "github.com/vigil-health/vigil/internal/clinical/sepsis"

// BundleChange is published on sepsis.bundle.created and sepsis.bundle.updated,
// with the whole bundle as it stood at one version.
type BundleChange struct {
	Header
	Bundle sepsis.Bundle `json:"bundle"`
}
