package web_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASmallBodyOfManyValuesWaitsAsALargeOneDoes(t *testing.T) {
	router := newRouter(t)
	router.Deadlines.Turn = 50 * time.Millisecond
	for _, sender := range []string{"one", "another"} {
		others := router.Bytes.Hold(sender, func() {})
		defer others.Release()
		require.NoError(t, others.AwaitTurn(t.Context(), 8<<20))
	}
	send := serve(t, router)
	post := func(body string) string {
		return answerOn(t, send("POST /count", fmt.Sprintf("From: lab\r\nContent-Length: %d\r\n\r\n%s", len(body), body)))
	}
	assert.Regexp(t, `^429\|`, post("["+strings.Repeat("{},", 5000)+"{}]"))
	assert.Regexp(t, `^200\|`, post("["+strings.Repeat(`{"measure":"heart_rate","value":72,"effective_at":"2026-03-04T12:00:00Z"},`, 400)+"{}]"))
	assert.Regexp(t, `^413\|`, post("["+strings.Repeat("{},", 200_000)+"{}]"), "a refusal waits for no turn")
}
