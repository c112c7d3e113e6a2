package events

// SummarySigned is the topic on which a discharge summary's signature is announced, keyed by encounter id.
const SummarySigned Topic = "discharge.summary.signed"

// Signature is published on discharge.summary.signed.
type Signature struct {
	Header
	Version  int    `json:"version"`
	SignedBy string `json:"signed_by"`
}
