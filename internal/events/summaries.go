package events

// The topics of discharge summaries, which are keyed by encounter id.
const (
	SummarySigned  Topic = "discharge.summary.signed"
	SummaryUpdated Topic = "discharge.summary.updated"
)

// Signature is published on discharge.summary.signed.
type Signature struct {
	Header
	Version  int    `json:"version"`
	SignedBy string `json:"signed_by"`
}

// SummaryEdit is published on discharge.summary.updated when a physician's notes make a new version, or a response calls for one.
// It carries none of their text.
type SummaryEdit struct {
	Header
	// Version is 0 for a response, whose version is still to be drafted.
	Version  int    `json:"version"`
	EditedBy string `json:"edited_by"`
}
