package inbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

func isRefusal(err error) bool {
	_, isProblem := errors.AsType[*problem.Error](err)
	return isProblem
}

// keptObservation is one that a stored message has, written so that it stands alone.
type keptObservation struct {
	text      []byte
	updates   uuid.UUID
	onlyIfNew bool
}

func (r *rereading) observationsIn(ctx context.Context, message models.InboundMessage) ([]keptObservation, error) {
	if fhir.Type(message.Event) == fhir.TypeObservation {
		return []keptObservation{{text: message.Raw, updates: r.deliverUnder(r.inForce, message).updated()}}, nil
	}
	var bundle fhir.Bundle
	if fhir.Type(message.Event) != fhir.TypeBundle || fhir.Parse(message.Raw, &bundle) != nil {
		return nil, nil //nolint:nilerr // What cannot be parsed gave no reading.
	}
	bundle.EncloseSpecimens()
	addresses, err := r.addressesIn(ctx, bundle)
	if err != nil {
		return nil, err
	}
	bundle.EncloseSpecimens()
	resolve := func(written fhir.Reference) fhir.Reference {
		return fhir.Reference{Reference: cmp.Or(addresses[written.Reference], written.Reference)}
	}
	var kept []keptObservation
	for _, entry := range bundle.Entry {
		var head fhir.Base
		writes := entry.Request.Method == http.MethodPost || entry.Request.Method == http.MethodPut
		if !writes || fhir.Parse(entry.Resource, &head) != nil {
			continue
		}
		text := fhir.Rereference(entry.Resource, resolve)
		if head.ResourceType == fhir.TypeObservation {
			updates, _ := ownID(fhir.Reference{Reference: entry.Request.URL}, fhir.TypeObservation)
			kept = append(kept, keptObservation{text: text, updates: updates, onlyIfNew: entry.Request.IfNoneExist != ""})
		}
		if head.ResourceType != fhir.TypeBundle && !bytes.Contains(text, []byte(`"contained"`)) {
			continue
		}
		contained, _ := fhir.ContainedObservations(text) // an entry with a fault was refused, and has none
		for _, inner := range contained {
			kept = append(kept, keptObservation{text: inner})
		}
	}
	return kept, nil
}

// addressesIn finds what a Bundle's own names for its patients and stays became.
func (r *rereading) addressesIn(ctx context.Context, bundle fhir.Bundle) (map[string]string, error) {
	addresses := map[string]string{}
	for _, entry := range bundle.Entry {
		var resource struct {
			fhir.Base
			Identifier []fhir.Identifier `json:"identifier"`
		}
		if entry.FullURL == "" || fhir.Parse(entry.Resource, &resource) != nil {
			continue
		}
		kind := resource.ResourceType
		if kind != fhir.TypePatient && kind != fhir.TypeEncounter {
			continue
		}
		id, _ := ownID(fhir.Reference{Reference: entry.Request.URL}, kind)
		for _, identifier := range identities(kind, fhir.Keys(resource.Identifier)...) {
			ids, err := r.resourcesWith(ctx, identifier)
			if err != nil {
				return nil, err
			}
			if id == uuid.Nil && len(ids) == 1 {
				id = ids[0]
			}
		}
		if id == uuid.Nil {
			continue
		}
		address := fhir.Refer(kind, id.String()).Reference
		addresses[entry.FullURL] = address
		if _, own := (fhir.Reference{Reference: entry.FullURL}).Target(); own != "" {
			addresses[fhir.Refer(kind, own).Reference] = address
		}
	}
	return addresses, nil
}

func (r *rereading) decodeUnder(codes codeMap, message models.InboundMessage, kept keptObservation) *filing {
	d := r.deliverUnder(codes, message)
	f := r.newParcel(&Parcel{By: d.by}).add(d, &Observation{Updates: kept.updates, Text: kept.text})
	f.decode()
	return f
}

// mayWithdraw is true of a withdrawal that has the code, or none. No mapping is consulted for one.
func (r *rereading) mayWithdraw(f *filing) bool {
	if f.parsed == nil || !f.result.Status.Withdraws() {
		return false
	}
	plain, _ := splitQualifier(r.Code)
	codes := f.parsed.Code.Codes()
	for _, component := range f.parsed.Components {
		codes = append(codes, component.Code.Codes()...)
	}
	isBare := len(f.parsed.Components) == 0 && len(f.parsed.Code.Codes()) == 0
	return isBare || slices.Contains(codes, r.Code) || slices.Contains(codes, plain)
}

func (r *rereading) statementsOfFHIR(ctx context.Context, message models.InboundMessage) (statements []*statement, others []string, err error) {
	observations, err := r.observationsIn(ctx, message)
	if err != nil {
		return nil, nil, err
	}
	for _, kept := range observations {
		probed := r.decodeUnder(r.probe, message, kept)
		err := probed.name(ctx)
		if isRefusal(err) || probed.nameless || len(probed.rows) == 0 {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		if !slices.ContainsFunc(probed.rows, r.isDecided) && !r.mayWithdraw(probed) {
			for _, sent := range probed.rows {
				others = append(others, otherReadings(probed.person, sent)...)
			}
			continue
		}
		s, err := r.statementOfObservation(ctx, message, kept, probed)
		if err != nil {
			return nil, nil, err
		}
		statements = append(statements, s)
	}
	return statements, others, nil
}

// statementOfObservation takes all of its components, since a later version replaces them together.
func (r *rereading) statementOfObservation(ctx context.Context, message models.InboundMessage, kept keptObservation, probed *filing) (*statement, error) {
	s := &statement{onlyIfNew: kept.onlyIfNew, place: probed.result.Version}
	for _, codes := range r.former {
		for _, read := range r.decodeUnder(codes, message, kept).rows {
			s.known = append(s.known, readingsOf(read)...)
		}
	}
	f := r.decodeUnder(r.inForce, message, kept)
	for _, sent := range probed.rows {
		if !slices.ContainsFunc(f.rows, func(own *row) bool { return own.Position == sent.Position }) {
			f.rows = append(f.rows, unspoken(sent))
			f.result.Rows = append(f.result.Rows, sent.Row)
		}
	}
	if err := f.name(ctx); err != nil {
		return nil, err
	}
	for _, own := range f.rows {
		s.known = append(s.known, readingsOf(own)...)
	}
	if fhir.Type(message.Event) == fhir.TypeBundle {
		f.message = r.newFHIRMessage(auth.Principal{Name: message.Sender, Role: message.Role}, fhir.TypeObservation)
		f.message.ReceivedAt = message.ReceivedAt
		f.stored = false
		f.standAlone()
	}
	s.delivery = f.delivery
	s.rows = f.rows
	s.person = append(s.person, f.person)
	s.locate = f.findStay
	s.ties = fhirTies{f}
	return s, s.findKin(ctx, f)
}

// findKin ties an Observation to the others with its identifier or, if it has none, its time.
func (s *statement) findKin(ctx context.Context, f *filing) error {
	if len(f.result.Identifiers) > 0 {
		s.kin = f.result.Identifiers[0].Token()
		s.alwaysFollows = true
		s.isTied = true
		return nil
	}
	s.name = f.result.ID
	at := f.rows[0].At
	if f.sent.Updates != uuid.Nil {
		s.alwaysFollows = true
		first, err := chartdb.New(f.tx).GetObservation(ctx, f.sent.Updates)
		if err != nil && !postgres.IsNoRows(err) {
			return fmt.Errorf("read observation %s: %w", f.sent.Updates, err)
		}
		at = cmp.Or(first.EffectiveAt, at)
	}
	s.kin = strconv.FormatInt(at.UnixMicro(), 10)
	return nil
}

// fhirTies are an Observation's identifiers, and its row of fhir_results.
type fhirTies struct{ *filing }

// linked leaves out the readings of other measures, since a laboratory may give a whole order one identifier.
func (t fhirTies) linked(ctx context.Context, _ *versionedResult) (readings []uuid.UUID, isOvertaken bool, err error) {
	for _, identifier := range identities(fhir.TypeObservation, t.result.Identifiers...) {
		ids, err := t.resourcesWith(ctx, identifier)
		if err != nil {
			return nil, false, err
		}
		for _, id := range ids {
			first, stay, err := t.observationAndStay(ctx, id)
			if err != nil {
				return nil, false, err
			}
			if stay.Patient.ID != t.stay.PatientID || indexOfMeasure(t.result.Readings, first.Measure) < 0 {
				continue
			}
			stored, err := t.storedFHIRResult(ctx, first)
			if err != nil {
				return nil, false, err
			}
			isOvertaken = isOvertaken || t.result.Version.Precedes(stored.version)
			readings = append(readings, id)
		}
	}
	return readings, isOvertaken, nil
}

// link moves the identifiers to the readings that are now in force. An update under the old id finds them too.
func (t fhirTies) link(ctx context.Context, v *revision) error {
	readings := slices.SortedFunc(maps.Values(v.readings), compareIDs)
	tally := v.tally()
	if len(readings) == 0 || tally.Charted+tally.Amended+tally.Withdrawn == 0 {
		return nil
	}
	for _, former := range v.formerIDs {
		if slices.Contains(readings, former) {
			continue
		}
		if err := intakedb.New(t.tx.Later).ForgetIdentifiers(ctx, former); err != nil {
			return fmt.Errorf("move the identifiers of observation %s: %w", former, err)
		}
		if err := t.saveFHIRResult(ctx, former, readings, t.result); err != nil {
			return err
		}
	}
	if !slices.Contains(v.formerIDs, readings[0]) {
		KeepIdentifiers(t.tx, fhir.TypeObservation, readings[0], t.result.Identifiers)
	}
	clear(t.identified)
	return t.saveFHIRResult(ctx, readings[0], readings, t.result)
}
