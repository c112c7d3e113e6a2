package hl7

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// AckMode says which acknowledgements a sender gets.
type AckMode string

// The modes. All but AsAsked are for senders that wait for something other than what MSH-15 and MSH-16 ask for.
const (
	AsAsked     AckMode = "as_asked"
	Original    AckMode = "original"
	CommitOnly  AckMode = "commit"
	NeverAnswer AckMode = "never"
)

// UnmarshalText refuses anything but a mode.
func (m *AckMode) UnmarshalText(text []byte) error {
	modes := []AckMode{AsAsked, Original, CommitOnly, NeverAnswer}
	*m = AckMode(text)
	if !slices.Contains(modes, *m) {
		return fmt.Errorf("%.40q is not one of %v", text, modes)
	}
	return nil
}

// condition is a code of HL7 table 0357.
type condition struct{ code, text string }

var (
	dataError             = condition{"102", "Data type error"}
	unsupportedType       = condition{"200", "Unsupported message type"}
	unsupportedProcessing = condition{"202", "Unsupported processing id"}
	unsupportedVersion    = condition{"203", "Unsupported version id"}
	applicationError      = condition{"207", "Application internal error"}
)

// Verdict is what became of a message. The zero value says that it was stored and used.
type Verdict struct {
	// Refusal is why nothing of the message was used.
	Refusal error
	// NotTaken says that the message should be sent again: it was not stored, or did not arrive whole.
	NotTaken bool
	// Warnings are about rows that were left out of a message that was otherwise used.
	Warnings []string
}

// codes gives the commit and application codes, and the condition of an error.
func (v Verdict) codes() (commit, application string, cause condition) {
	switch unsupported, isUnsupported := errors.AsType[Unsupported](v.Refusal); {
	case v.NotTaken:
		return "CE", "AR", applicationError
	case isUnsupported:
		return "CR", "AR", unsupported.condition
	case v.Refusal != nil:
		return "CA", "AE", dataError
	default:
		return "CA", "AA", dataError
	}
}

// Acknowledge writes the replies that are due, in order: none, one or two.
// The zero Header, of a message that could not be read at all, gets an original-mode reply.
func (h Header) Acknowledge(verdict Verdict, mode AckMode, now time.Time) (replies [][]byte) {
	onCommit := strings.ToUpper(h.msh.at(15).text())
	onApplication := strings.ToUpper(h.msh.at(16).text())
	switch {
	case mode == NeverAnswer:
		return nil
	case mode == CommitOnly:
		onCommit = "AL"
		onApplication = "NE"
	case mode == Original, onCommit == "" && onApplication == "":
		onCommit = "NE"
		onApplication = "AL"
	}
	wanted := func(when, code string) bool {
		succeeded := code[1] == 'A'
		return when != "" && when != "NE" && (when != "ER" || !succeeded) && (when != "SU" || succeeded)
	}
	commit, application, cause := verdict.codes()
	if application == "AE" && !wanted(onApplication, application) {
		commit = "CE" // the sender's only chance to learn of it
	}
	if wanted(onCommit, commit) {
		replies = append(replies, h.reply(commit, cause, verdict, now))
		if commit != "CA" {
			return replies
		}
	}
	if wanted(onApplication, application) {
		replies = append(replies, h.reply(application, cause, verdict, now))
	}
	return replies
}

const maxErrors = 20

var usualEscaper = usualSyntax.escaper()

func (h Header) reply(code string, cause condition, verdict Verdict, now time.Time) []byte {
	// The usual delimiters are legal whichever the sender used, and cannot clash with a time or a version.
	escape := usualEscaper.Replace
	echo := func(number int) string {
		f := h.msh.at(number)
		return strings.TrimRight(escape(f.part(1).short())+"^"+escape(f.part(2).short())+"^"+escape(f.part(3).short()), "^")
	}
	version := h.version()
	kind := "ACK^" + escape(h.msh.at(9).part(2).short())
	if !knownVersions.MatchString(version) {
		version = "2.5"
	}
	if version >= "2.4" {
		kind += "^ACK"
	}
	const controlIDLength = 20 // the most that versions before 2.7 allow
	segments := [][]string{{
		"MSH", `^~\&`, echo(5), echo(6), echo(3), echo(4), now.Format("20060102150405-0700"), "", strings.TrimSuffix(kind, "^"),
		rand.Text()[:controlIDLength], cmp.Or(echo(11), "P"), version, "", "", "", "", "", echo(18),
	}, {"MSA", code, escape(h.ControlID), ""}}

	notes := verdict.Warnings[:min(len(verdict.Warnings), maxErrors)]
	severity := "W"
	if verdict.Refusal != nil {
		notes = []string{verdict.Refusal.Error()}
		severity = "E"
	}
	if len(notes) > 0 {
		segments[1][3] = escape(fmt.Sprintf("%.80s", notes[0]))
	}
	for i := 0; i < len(notes) && version >= "2.5"; i++ {
		segments = append(segments, []string{
			"ERR", "", "", cause.code + "^" + cause.text + "^HL70357", severity, "", "", "",
			escape(fmt.Sprintf("%.250s", notes[i])),
		})
	}
	var text strings.Builder
	for _, fields := range segments {
		text.WriteString(strings.TrimRight(strings.Join(fields, "|"), "|") + "\r")
	}
	return h.msh.at(1).charset.encode(text.String())
}
