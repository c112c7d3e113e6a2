package recovery

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"go.temporal.io/sdk/converter"

	"github.com/vigil-health/vigil/internal/flow"
)

const example = `{"case_id": "ID", "by": "NAME", "reason": "WHY"}`

// readOrder does its own decoding, because the SDK drops a signal that it cannot decode, and tells no one.
func readOrder(signal string, payload converter.RawValue) (order flow.CaseOrder, err error) {
	const longest = 16 << 10
	data := payload.Payload().GetData()
	switch {
	case signal != flow.RetrySignal && signal != flow.DiscardSignal:
		return order, fmt.Errorf("there is no such signal: use %s or %s", flow.RetrySignal, flow.DiscardSignal)
	case len(data) > longest:
		return order, fmt.Errorf("the input is over %d bytes; store an edited record through the API, and give its correction_id", longest)
	case !json.Valid(data) || !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		return order, errors.New("the input must be one JSON object, such as " + example)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&order); err != nil {
		return order, fmt.Errorf("the input cannot be read (%.200s); its fields are case_id, all, correction_id, by and reason", err.Error())
	}
	namesCase := order.CaseID != uuid.Nil
	if namesCase == order.All {
		return order, errors.New(`give either a case_id or "all": true`)
	}
	return order, nil
}
