package hl7

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
)

// Reply is a receiver's acknowledgement. It leaves out the free text, which may name the patient.
type Reply struct {
	// Code is MSA-1, and ControlID is that of the message which it answers.
	Code, ControlID string
	// Condition is the error's number in HL7 table 0357, if one was given.
	Condition string
}

var (
	replyCode     = regexp.MustCompile(`^[AC][AER]$`)
	conditionCode = regexp.MustCompile(`^\d{1,3}$`)
)

// Accepts is true of AA and CA.
func (r Reply) Accepts() bool { return r.Code[1] == 'A' }

// IsCommit is true of enhanced mode's first reply, after which the application may give its own.
func (r Reply) IsCommit() bool { return r.Code[0] == 'C' }

// ReadReply reads an acknowledgement of any version. Its error quotes nothing.
func ReadReply(raw []byte) (Reply, error) {
	header, err := ReadHeader(raw, Charset{})
	if err != nil {
		return Reply{}, errors.New("a reply was not HL7 v2")
	}
	segments, err := lines(header.msh.charset.decode(trim(raw)))
	if err != nil {
		return Reply{}, err
	}
	var reply Reply
	var condition string
	for _, line := range segments {
		switch s := header.msh.segment(line); s.name() {
		case "MSA":
			reply.Code = strings.ToUpper(s.at(1).short())
			reply.ControlID = s.at(2).short()
			condition = cmp.Or(condition, s.at(6).part(1).short())
		case "ERR":
			condition = cmp.Or(condition, s.at(3).part(1).short(), s.at(1).part(4).subpart(1).short())
		}
	}
	if !replyCode.MatchString(reply.Code) {
		return Reply{}, errors.New("a reply had no acknowledgement code in MSA-1")
	}
	reply.Condition = conditionCode.FindString(condition)
	return reply, nil
}
