package paging_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/flow"
)

var operatorsOrder = flow.Order{By: "synthetic operator", Reason: "the gateway was down"}

func (w *ward) signalAt(after time.Duration, name string, input any) {
	w.env.RegisterDelayedCallback(func() { w.env.SignalWorkflow(name, input) }, after)
}

func TestAnOperatorEscalatesAndRedeliversOnTheRunningClock(t *testing.T) {
	w := newWard(t, "")
	w.do(w.urgent())
	w.signalAt(1*m, flow.EscalateSignal, operatorsOrder)
	w.signalAt(3*m, flow.RedeliverSignal, operatorsOrder)
	w.run(7*m, "0m nurse 1", "1m registrar 2", "3m nurse 2", "3m registrar 2", "6m consultant 3")
	var told int
	const query = "SELECT count(*) FROM alert_history WHERE actor = 'synthetic operator (by Temporal signal)' AND note = 'the gateway was down'"
	require.NoError(t, w.db.QueryRow(t.Context(), query).Scan(&told))
	assert.Equal(t, 2, told)
}

func TestASignalThatCannotBeCarriedOutIsRefusedAndStopsNothing(t *testing.T) {
	w := newWard(t, "")
	w.do(w.urgent())
	w.signalAt(1*m, flow.EscalateSignal, nil)
	w.signalAt(2*m, flow.EscalateSignal, flow.Order{By: "synthetic operator"})
	w.signalAt(3*m, "acknowledge", operatorsOrder)
	w.signalAt(4*m, "acknowledged", nil)
	w.at(6*m, w.acknowledge())
	w.signalAt(7*m, flow.RedeliverSignal, operatorsOrder)
	w.run(20*m, "0m nurse 1", "5m registrar 2")

	answer, err := w.env.QueryWorkflow(flow.StatusQuery)
	require.NoError(t, err)
	var status flow.PagingQuery
	require.NoError(t, answer.Get(&status))
	require.Len(t, status.Refused, 4)
	for i, why := range []string{"one JSON object", `"by" and "reason"`, "use escalate or redeliver", "has been answered"} {
		assert.Contains(t, status.Refused[i].Why, why)
	}
}
