package flow

import "github.com/google/uuid"

// BundleQueue is apart from slow work, since a bundle's deadline leads to a page.
const BundleQueue = "vigil-sepsis-bundles"

// BundleWorkflow keeps one sepsis bundle's deadlines.
const BundleWorkflow = "SepsisBundle"

// BundleInput starts BundleWorkflow.
type BundleInput struct {
	BundleID uuid.UUID `json:"bundle_id"`
}

// BundleID is the workflow id for a bundle.
func BundleID(bundleID uuid.UUID) string { return "sepsis-bundle-" + bundleID.String() }
