package recovery

import (
	"strings"

	"github.com/vigil-health/vigil/internal/problem"
)

// Explanation is a cause code in an operator's words. It says nothing of any one case, so Temporal may hold it.
type Explanation struct {
	Means string
	Do    string
	// InRecord is set if the fault is the record's own, whichever group reads it.
	InRecord bool
}

const (
	stopItsWriter = "Something other than Vigil wrote it. Stop that producer; then discard the record, or correct and retry it."
	readTheLog    = "Read the cause and the log, and retry once the fault is mended."
)

var explanations = map[problem.CauseCode]Explanation{
	problem.CauseEmpty:            {"the record is empty", stopItsWriter, true},
	problem.CauseNoKey:            {"the record has no key", stopItsWriter, true},
	problem.CauseEncoding:         {"the record is not text", stopItsWriter, true},
	problem.CauseMalformed:        {"the record cannot be read", stopItsWriter, true},
	problem.CauseSchemaVersion:    {"the record is from another release", "Finish the upgrade, then retry.", true},
	problem.CauseUnknownEncounter: {"the record is about an unknown stay", "Enter the stay again if it is real, then discard.", true},

	problem.CauseFailed:  {Means: "Vigil failed at this work", Do: readTheLog},
	problem.CausePanic:   {Means: "Vigil crashed at this work", Do: readTheLog},
	"broker_refused":     {Means: "Kafka refused the event", Do: "Mend the broker's settings, then retry."},
	"index_refused":      {Means: "the search server refused a document", Do: "Mend the index, or run vigil reindex; then retry."},
	"page_undelivered":   {Means: "a page was not delivered", Do: "Ring the ward. Mend the channel, then retry."},
	"receiver_failing":   {Means: "a receiver takes no messages", Do: "Mend the receiver. The case then closes by itself."},
	"message_refused":    {Means: "a receiver refuses one message", Do: "Find its control id in the receiver's log; retry or discard."},
	"workflow_not_woken": {Means: "Temporal would not wake a workflow", Do: "Terminate that workflow, which is then started again; retry."},

	"fhir_server_failed":       {Means: "the facility's server failed", Do: "Retry once the facility has mended it."},
	"fhir_request_refused":     {Means: "the facility's server refused a request", Do: "Read the cause and the acquisition log; retry or discard."},
	"fhir_credentials_refused": {Means: "the facility refused Vigil's credentials", Do: "Save the facility's credentials again, then retry."},
	"throttled_too_long":       {Means: "the facility's server asks for too long a wait", Do: "Retry once it is less busy."},

	"fhir_link_to_another_host": {Means: "the facility's server linked to another host", Do: "If that host is its own, add it to fhir.aliases; retry."},
	"fhir_paging_never_ends":    {Means: "a search's pages repeat, or are too many", Do: "Narrow the query plan, or have the server mended; retry."},
	"unsupported_resource":      {Means: "the facility sent a resource that Vigil cannot use", Do: "Add its type to LeaveOut in the record, and retry."},
	"business_rule":             {Means: "a report cannot use this data", Do: "Read the cause. Mend the data or the facility's settings, then retry."},
	"invalid_message":           {Means: "a reporting message is not valid", Do: "Read the cause. Correct and retry the record, or discard it."},
	"report_not_found":          {Means: "the message is for an unknown report", Do: "Retry if the report has since been made; otherwise discard."},
	"summary_step_failed":       {Means: "a step of a discharge summary failed", Do: readTheLog},
}

// ExplainCause has words for any code.
func ExplainCause(code problem.CauseCode) Explanation {
	if known, isKnown := explanations[code]; isKnown {
		return known
	}
	return Explanation{Means: strings.ReplaceAll(string(code), "_", " "), Do: readTheLog}
}
