// Package reply reads what someone has texted in answer to a page.
// To take a reply for an acknowledgement stops the paging, so any doubt makes it unclear.
package reply

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Meaning is what a reply asks for.
type Meaning string

// The meanings.
const (
	Unclear     Meaning = "unclear"
	Acknowledge Meaning = "acknowledge"
	Decline     Meaning = "decline"
	// OptOut and Keyword are words that the carrier or Twilio answers by itself.
	OptOut  Meaning = "opt out"
	Keyword Meaning = "keyword"
)

// Reply is a text, once read.
type Reply struct {
	Meaning Meaning
	// Codes name the pages, each once.
	Codes []string
	// HasNote is set if the text says more than its answer.
	HasNote bool
	// IsComing is set if an acknowledgement says that its sender has set out.
	IsComing bool
}

var (
	optOuts  = strings.Fields("stop stopall unsubscribe cancel end quit revoke optout")
	keywords = strings.Fields("start unstop help info")

	phrases = map[Meaning][]string{
		Acknowledge: strings.Split("yes,y,yeah,yep,yup,ok,okay,k,ack,acknowledge,acknowledged,accept,accepted,coming,omw,otw,on my way,on the way,"+
			"on it,got it,will do,will attend,attending,en route,no problem,no worries,👍,👌,✅,✔", ","),
		Decline: strings.Split("no,n,nope,decline,declined,reject,cant,cannot,can not,unable,busy,not me,not available,unavailable,not coming,escalate,👎,❌", ","),
	}
	comings = []string{"coming", "omw", "otw", "on my way", "on the way", "en route"}
	fillers = strings.Fields("thanks thank you thx ta cheers please pls sorry im i am now page code reply")
	// doubts are words that take back a yes, put it off, place the person elsewhere, or pass the page to another.
	doubts = strings.Fields(`? not wont dont isnt never but however unless if wrong maybe might
		after later when once until till finish finished finishing tomorrow morning min mins minutes hour hours hr hrs
		stuck scrubbed off theatre theatres surgery operating clinic arrest resus home driving another other
		someone somebody else instead ask try`)

	token = regexp.MustCompile(`[\p{L}]+|\d+|[?\p{So}]`)
	code  = regexp.MustCompile(`^\d{4}$`)
	// minutes is how long someone will be, which changes nothing while it is short.
	minutes = regexp.MustCompile(`\b(?:(?:be )?there )?(?:in |eta )?(?:1?\d|20) ?min(?:ute)?s?\b`)
	// A phone sends a reaction to a text as a new one, which quotes it.
	thumbsUp   = regexp.MustCompile(`(?s)^\W*(?:liked|reacted \W*👍\W*to|👍\W*to) ["“](.*)`)
	reaction   = regexp.MustCompile(`(?s)^[^"“]{0,40}["“].{20,}`)
	quotedCode = regexp.MustCompile(`reply yes (\d{4})`)
)

// Read never fails: what it cannot read is Unclear.
func Read(text string) Reply {
	text = strings.ToLower(strings.TrimSpace(norm.NFKC.String(text)))
	text = strings.NewReplacer("'", "", "’", "", "\u200b", "").Replace(text)
	switch {
	case slices.Contains(optOuts, strings.Trim(text, ".!")):
		return Reply{Meaning: OptOut}
	case slices.Contains(keywords, text):
		return Reply{Meaning: Keyword}
	case reaction.MatchString(text):
		return readReaction(text)
	}
	read := Reply{Meaning: Unclear}
	var words []string
	for _, word := range token.FindAllString(minutes.ReplaceAllString(text, " "), -1) {
		switch {
		case slices.Contains(fillers, word), slices.Contains(read.Codes, word):
		case code.MatchString(word):
			read.Codes = append(read.Codes, word)
		default:
			words = append(words, word)
		}
	}
	said, others := findPhrases(words)
	opening, _ := phraseAt(words)
	read.HasNote = len(others) > 0
	isDoubtful := slices.ContainsFunc(others, func(word string) bool { return slices.Contains(doubts, word) })
	switch {
	case len(said) != 1 || opening == Unclear:
	case opening == Decline:
		read.Meaning = Decline
	case !read.HasNote, len(read.Codes) > 0 && !isDoubtful:
		read.Meaning = Acknowledge
		read.IsComing = opensWithComing(words)
	}
	return read
}

// opensWithComing looks no further than the first other word, after which it may be a porter who is on the way.
func opensWithComing(words []string) bool {
	for {
		meaning, length := phraseAt(words)
		if meaning == Unclear {
			return false
		}
		if slices.Contains(comings, strings.Join(words[:length], " ")) {
			return true
		}
		words = words[length:]
	}
}

// readReaction takes a thumbs-up to a text of one page. One to a bundle does not say which page.
func readReaction(text string) Reply {
	codes := quotedCode.FindAllStringSubmatch(text, -1)
	if !thumbsUp.MatchString(text) || len(codes) != 1 {
		return Reply{Meaning: Unclear}
	}
	return Reply{Meaning: Acknowledge, Codes: []string{codes[0][1]}}
}

// findPhrases gives the meanings that the words hold, and the words that are in no phrase.
func findPhrases(words []string) (said map[Meaning]bool, others []string) {
	said = map[Meaning]bool{}
	for len(words) > 0 {
		meaning, length := phraseAt(words)
		if meaning == Unclear {
			others = append(others, words[0])
			words = words[1:]
			continue
		}
		said[meaning] = true
		words = words[length:]
	}
	return said, others
}

// phraseAt finds the longest phrase with which the words start, so that "no problem" is not a no.
func phraseAt(words []string) (Meaning, int) {
	const longest = 3
	for length := min(longest, len(words)); length > 0; length-- {
		for meaning, known := range phrases {
			if slices.Contains(known, strings.Join(words[:length], " ")) {
				return meaning, length
			}
		}
	}
	return Unclear, 0
}
