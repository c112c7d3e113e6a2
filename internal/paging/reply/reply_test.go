package reply_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/paging/reply"
)

const page = "CRITICAL 4B bed 2 for registrar (step 1)\nCall back: ext 4410\nReply YES 4821 to acknowledge, or NO 4821 to decline."

func TestRepliesAsPeopleTypeThem(t *testing.T) {
	for _, c := range []struct {
		meaning reply.Meaning
		codes   string
		texts   []string
	}{
		{reply.Acknowledge, "4821", []string{
			"YES 4821", "yes4821", " Yes  4821. ", "4821 yes", "y 4821", "ok #4821", "Ack 4821\n", "ＹＥＳ ４８２１", "Reply YES 4821", `"YES 4821"`,
			"yes 4821 yes 4821", "4821 👍🏽", "Yes 4821, on my way", "YES 4821 giving fluids", "ok 4821 there in 5 mins",
			"Liked “" + page + "”", "Reacted 👍 to “" + page + "”", "\u200a\u200b👍\u200b to “\u200a" + page + "\u200a”\u200a",
		}},
		{reply.Acknowledge, "4821 7733", []string{"yes 4821 7733", "YES 4821, 7733", "yes 4821 and 7733"}},
		{reply.Acknowledge, "", []string{"yes", "OK!", "Ok thanks", "omw", "I’m on my way.", "Coming now", "👍", "✔️", "no problem", "ok 5 min"}},
		{reply.Decline, "4821", []string{"NO 4821", "n4821", "4821 no", "Sorry, can’t 4821", "no 4821 in theatre", "decline 4821", "not coming 4821"}},
		{reply.Decline, "", []string{"no", "No, in theatre", "Busy", "👎", "can't come"}},
		{reply.OptOut, "", []string{"STOP", "Stop ", "cancel", "End"}},
		{reply.Keyword, "", []string{"START", "help"}},
	} {
		for _, text := range c.texts {
			read := reply.Read(text)
			assert.Equal(t, c.meaning, read.Meaning, text)
			assert.Equal(t, c.codes, strings.Join(read.Codes, " "), text)
		}
	}
}

func TestADoubtfulReplyAcknowledgesNothing(t *testing.T) {
	for _, text := range []string{
		"", "4821", "?", "thanks", "ok?", "yes 4821?", "who is this", "is she ok", "not ok", "yes 482", "yes 48211", "yes all", "ok in 45 mins",
		"yes but I can't come", "Yes 4821 but stuck in theatre", "yes 4821 can someone else go", "ok 4821 not for an hour", "yes 4821 no 7733",
		"yes 4821 in theatre", "Ok 4821 with another patient", "ok 4821 1 hour", "yes 4821 45 mins", "ok 4821 2hrs", "ok 4821 when I finish clinic",
		"yes 4821 ask the SHO", "ok 4821 at an arrest", "yes 4821 tomorrow", "ok 4821 in the morning", "ok 4821 maybe", "ok 4821 at home",
		"I'm driving with Focus turned on. I'll see your message when I get where I'm going.", "stop please",
		page, "Disliked “" + page + "”", "Questioned “" + page + "”", "Removed a like from “" + page + "”",
		"Liked “" + page + "\nReply YES 7733 to acknowledge”", "Liked “Acknowledged by Synthetic Registrar.”",
	} {
		assert.Equal(t, reply.Unclear, reply.Read(text).Meaning, text)
	}
}
