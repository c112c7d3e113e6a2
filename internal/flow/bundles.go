package flow

import (
	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/care"
)

// BundleQueue is apart from slow work, since a bundle's deadline leads to a page.
const BundleQueue = "vigil-sepsis-bundles"

// BundleWorkflow keeps one bundle's deadlines. Its names are the same for every kind of bundle.
const BundleWorkflow = "SepsisBundle"

// BundleInput starts BundleWorkflow.
type BundleInput struct {
	BundleID uuid.UUID `json:"bundle_id"`
}

// BundleID is the workflow id for a bundle.
func BundleID(bundleID uuid.UUID) string { return "sepsis-bundle-" + bundleID.String() }

// Bundle is the process that keeps a bundle's deadlines.
func Bundle(bundle *care.Bundle) Process {
	return Process{
		ID: BundleID(bundle.ID), Workflow: BundleWorkflow, Queue: BundleQueue, Input: BundleInput{BundleID: bundle.ID},
		Summary: Line("%s: its checklist and deadlines", bundle.Title()),
	}
}
