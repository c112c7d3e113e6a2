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

// Bundle is the process that keeps a bundle's deadlines.
func Bundle(bundleID uuid.UUID) Process {
	return Process{
		ID: BundleID(bundleID), Workflow: BundleWorkflow, Queue: BundleQueue, Input: BundleInput{BundleID: bundleID},
		Summary: "Deadlines of a sepsis bundle",
	}
}
