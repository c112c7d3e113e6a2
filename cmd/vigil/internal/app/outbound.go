package app

import (
	"context"
	"errors"
	"time"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/outbound"
	"github.com/vigil-health/vigil/internal/platform/tlsconfig"
)

// No connection is held while a receiver is being waited for.
var outboundPool = pool{name: "outbound", size: 3, byKey: true}

// noRecordSystem is said outright, so that a process started without the address loses nothing.
const noRecordSystem = "off"

// OutboundSettings say where scores and alerts are sent.
type OutboundSettings struct {
	ORUTo           string          `name:"oru-to" placeholder:"HOST:PORT" help:"The record system's MLLP listener, which is sent early warning scores and alerts as ORU^R01 by the worker role. 'off' stops that, and drops what is waiting."`
	ORUTLS          tlsconfig.Files `embed:"" prefix:"oru-"`
	ORUPlain        bool            `name:"oru-plain" help:"Send without TLS, which is allowed only to loopback."`
	ORUApplication  string          `name:"oru-application" placeholder:"NAME" help:"The receiving application, for MSH-5."`
	ORUFacility     string          `name:"oru-facility" placeholder:"NAME" help:"The receiving facility, for MSH-6."`
	ORUFromFacility string          `name:"oru-from-facility" placeholder:"NAME" help:"Vigil's facility, for MSH-4."`

	SubscriptionTLS tlsconfig.Files `embed:"" prefix:"subscription-"`

	ReceiverTimeout  time.Duration `default:"15s" help:"How long the record system or a Subscription's endpoint may take to answer one message."`
	ReceiverPatience time.Duration `default:"10s" help:"How long it may take no messages before it becomes a case."`
}

// newOutbound sends to the record system and to Subscriptions.
func newOutbound(e *env) (part, error) {
	database := e.pools.get(outboundPool)
	recordSystem, recordSystemErr := e.recordSystem()
	hookTLS, hookErr := e.SubscriptionTLS.Client()
	mistakes := []error{recordSystemErr, inFlags("--subscription-ca, --subscription-cert and --subscription-key", hookErr)}
	if e.ReceiverTimeout <= 0 {
		mistakes = append(mistakes, errors.New("--receiver-timeout must be more than 0"))
	}
	service := &outbound.Service{
		Policy: e.policy,
		DB:     database, Cases: e.cases(outboundPool), RecordSystem: recordSystem, HookTLS: hookTLS, Key: e.ReportKey,
		Timeout: e.ReceiverTimeout, CaseAfter: e.ReceiverPatience,
	}
	p := part{
		tasks:        []task{background(Worker, service.Run)},
		caseHandlers: []consume.Group{e.caseHandler(outbound.CaseGroup, service.Retry)},
	}
	switch {
	case recordSystem != nil:
		p.tasks = append(p.tasks, untilDone(Worker, "start sending to the record system", func(ctx context.Context) error {
			return outbound.StartRecordSystem(ctx, database)
		}))
	case e.ORUTo == noRecordSystem:
		p.tasks = append(p.tasks, untilDone(Worker, "stop sending to the record system", func(ctx context.Context) error {
			return outbound.EndRecordSystem(ctx, database)
		}))
	}
	return p, errors.Join(mistakes...)
}

// recordSystem is nil if there is none.
func (s OutboundSettings) recordSystem() (*outbound.RecordSystem, error) {
	if s.ORUTo == "" || s.ORUTo == noRecordSystem {
		return nil, nil
	}
	if s.ORUPlain && s.ORUTLS.Given() {
		return nil, errors.New("--oru-plain contradicts --oru-ca, --oru-cert and --oru-key")
	}
	system := &outbound.RecordSystem{
		Address: s.ORUTo,
		Route:   hl7.Route{FromFacility: s.ORUFromFacility, ToApplication: s.ORUApplication, ToFacility: s.ORUFacility},
	}
	if !s.ORUPlain {
		var err error
		system.TLS, err = s.ORUTLS.Client()
		if err != nil {
			return nil, inFlags("--oru-ca, --oru-cert and --oru-key", err)
		}
	}
	return system, inFlags("--oru-to", system.Check())
}
