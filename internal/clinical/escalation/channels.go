package escalation

import (
	"errors"
	"regexp"
	"strings"
)

// Channel names a way to deliver a page.
type Channel string

// The names of the channels that have flags of their own.
const (
	Webhook Channel = "webhook"
	Email   Channel = "email"
)

var channelName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,39}$`)

// Validate refuses a name that could not stand in a path. It does not quote it.
func (c Channel) Validate() error {
	if !channelName.MatchString(string(c)) {
		return errors.New("a channel's name is up to 40 small letters, digits, - and _")
	}
	return nil
}

// Choice lists channels in the order in which they are tried. An entry such as "push+sms" names several that go together.
type Choice []string

// Stages gives the channels of each entry.
func (c Choice) Stages() [][]Channel {
	stages := make([][]Channel, len(c))
	for i, entry := range c {
		for name := range strings.SplitSeq(entry, "+") {
			stages[i] = append(stages[i], Channel(strings.ToLower(strings.TrimSpace(name))))
		}
	}
	return stages
}
