package pager

import (
	"strings"
	"time"
)

const canaryPrefix = "canary "

// CanaryMessage is a message for Queue that pages nobody. It says when the canary was sent.
func CanaryMessage(sentAt time.Time) []byte {
	return []byte(canaryPrefix + sentAt.Format(time.RFC3339Nano))
}

func readCanary(body []byte) (sentAt time.Time, isCanary bool) {
	stamp, marked := strings.CutPrefix(string(body), canaryPrefix)
	if !marked {
		return time.Time{}, false
	}
	sentAt, err := time.Parse(time.RFC3339Nano, stamp)
	return sentAt, err == nil
}
