package inbox

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// Observation is one that was sent, and then what became of it.
type Observation struct {
	// Updates is the Observation of which it is another version, or nil if it came as a new one.
	Updates uuid.UUID
	Text    []byte
	// Parsed saves reading the text again. It may be nil.
	Parsed *fhir.Observation
	// Resolve replaces a Bundle's own names for its resources. It may be nil.
	Resolve func(fhir.Reference) fhir.Reference

	Filed Filed
}

// Filed is what became of an Observation.
type Filed struct {
	// ID is nil if it gave no reading, for the reasons in the notes.
	ID      uuid.UUID
	Created bool
	// Seq is the change that charted it, if that was one of this parcel's and is its latest. Otherwise it is zero.
	Seq   int64
	Notes []string
	// Refusal is why it could not be taken.
	Refusal error
}

// Parcel is the Observations of one request. Their new readings for one stay and one time make one set.
type Parcel struct {
	By auth.Principal
	// Bundle is the text that they came in, which is kept in their place. Without it each is kept by itself.
	Bundle       []byte
	Observations []*Observation
}

// parcel is a Parcel being filed.
type parcel struct {
	*Parcel
	batch    *batch
	filings  []*filing
	setApart map[messageKey]*filing
}

func (b *batch) newParcel(sent *Parcel) *parcel {
	return &parcel{Parcel: sent, batch: b, setApart: map[messageKey]*filing{}}
}

// ReceiveFHIR files Observations, in order. If any is refused it returns the first refusal, and the transaction must
// not commit. It tries the others all the same, so that the caller learns of every refusal at once.
func (i Inbox) ReceiveFHIR(ctx context.Context, tx *postgres.Tx, sent Parcel) error {
	b := i.newBatch(tx)
	alone, err := b.prepareParcels(ctx, []*Parcel{&sent})
	if err != nil {
		return err
	}
	if err := b.lockSeveralStays(ctx); err != nil {
		return err
	}
	return alone[0].file(ctx)
}

// CommitFHIR is ReceiveFHIR in a transaction that it may share with other parcels.
func (i Inbox) CommitFHIR(ctx context.Context, sent Parcel) error {
	if len(sent.Observations) > mostObservationsInGroup {
		return i.DB.InTx(ctx, func(tx *postgres.Tx) error { return i.ReceiveFHIR(ctx, tx, sent) })
	}
	return i.parcels.InTx(ctx, &sent, func(ctx context.Context, tx *postgres.Tx, ready **parcel) error {
		if ready == nil {
			return i.ReceiveFHIR(ctx, tx, sent)
		}
		return (*ready).file(ctx)
	})
}

func (b *batch) prepareParcels(ctx context.Context, all []*Parcel) ([]*parcel, error) {
	parcels := make([]*parcel, len(all))
	for i, sent := range all {
		parcels[i] = b.newParcel(sent)
		for _, observation := range sent.Observations {
			f := parcels[i].add(b.deliver(b.newFHIRMessage(sent.By, fhir.TypeObservation)), observation)
			if sent.Bundle == nil {
				f.standAlone()
			}
		}
	}
	return parcels, b.lookAheadForFHIR(ctx, parcels...)
}

func (b *batch) newFHIRMessage(by auth.Principal, kind fhir.Type) models.InboundMessage {
	return models.InboundMessage{
		ID: uuid.Must(uuid.NewV7()), Format: string(FHIR), Sender: by.Name, Role: by.Role, Event: string(kind), ReceivedAt: b.tx.Now,
	}
}

// runObservationsAgain takes stored Observations of one sender.
func (b *batch) runObservationsAgain(ctx context.Context, stored []*delivery) error {
	p := b.newParcel(&Parcel{By: stored[0].by})
	for _, d := range stored {
		f := p.add(d, &Observation{Updates: d.updated(), Text: d.message.Raw})
		f.separate = true
	}
	if err := b.lookAheadForFHIR(ctx, p); err != nil {
		return err
	}
	return p.file(ctx)
}

func fingerprintOf(id uuid.UUID, raw []byte) []byte {
	hash := sha256.New()
	hash.Write(id[:])
	hash.Write(raw)
	return hash.Sum(nil)
}

// updated is the Observation of which a kept message was an update, or nil if it came as a new one.
func (d *delivery) updated() uuid.UUID {
	var head fhir.Base
	if fhir.Parse(d.message.Raw, &head) != nil {
		return uuid.Nil
	}
	id, err := uuid.Parse(head.ID)
	if err != nil || !slices.Equal(d.message.Fingerprint, fingerprintOf(id, d.message.Raw)) {
		return uuid.Nil
	}
	return id
}

// lookAheadForFHIR decodes and names each Observation, and then locks and looks up their patients.
func (b *batch) lookAheadForFHIR(ctx context.Context, parcels ...*parcel) error {
	var filings []*filing
	var senders []string
	for _, p := range parcels {
		filings = append(filings, p.filings...)
		senders = append(senders, p.By.Name)
	}
	if err := b.loadSubjects(ctx, filings, b.readCodes(ctx, senders...)); err != nil {
		return err
	}
	var mrns []string
	var messages []messageKey
	var keys [][]byte
	var identifiers []identity
	for _, f := range filings {
		f.decode()
		if err := f.attempt(f.name(ctx)); err != nil {
			return err
		}
		if f.message.Fingerprint != nil {
			messages = append(messages, keyOf(&f.message))
		}
		if f.person.MRN == "" {
			continue
		}
		mrns = append(mrns, f.person.MRN)
		identifiers = append(identifiers, identities(fhir.TypeObservation, f.result.Identifiers...)...)
		for _, r := range f.rows {
			keys = r.addKeysTo(keys)
		}
	}
	if err := b.lockPatients(ctx, mrns...); err != nil {
		return err
	}
	reads := append(b.readNumbers(ctx, mrns...), b.readUnseen(ctx, messages), b.readUnheld(ctx, keys), b.readIdentified(ctx, identifiers...))
	return b.load(ctx, reads...)
}

// attempt notes a refusal of the Observation, and returns any other error.
func (f *filing) attempt(err error) error {
	if isRefusal(err) {
		f.sent.Filed.Refusal = err
		return nil
	}
	return err
}

func (f *filing) isRefused() bool { return f.sent.Filed.Refusal != nil }

func (p *parcel) isBoundToFail() bool { return slices.ContainsFunc(p.filings, (*filing).isRefused) }

func (p *parcel) file(ctx context.Context) error {
	charts := newUncharted()
	for _, f := range p.filings {
		if f.isRefused() {
			continue
		}
		if err := f.attempt(f.file(ctx, charts)); err != nil {
			return err
		}
	}
	if err := charts.chart(ctx); err != nil {
		return err
	}
	if refused := slices.IndexFunc(p.filings, (*filing).isRefused); refused >= 0 {
		return p.filings[refused].sent.Filed.Refusal
	}
	if err := p.keep(ctx); err != nil {
		return err
	}
	if err := p.fileCultures(ctx); err != nil {
		return err
	}
	return p.batch.reviewOvertaken(ctx)
}

// keep stores the Observations that are messages of their own, and the Bundle for the rest.
func (p *parcel) keep(ctx context.Context) error {
	var bundle *delivery
	for _, f := range p.filings {
		isKept, err := f.finish(ctx)
		if err != nil {
			return err
		}
		if isKept {
			continue
		}
		if bundle == nil {
			bundle = p.batch.deliver(p.batch.newFHIRMessage(p.By, fhir.TypeBundle))
		}
		for _, note := range f.notes {
			bundle.note("%s", note)
		}
	}
	if bundle == nil {
		return nil
	}
	// Half of a hash is ample, and this one is stored twice.
	bundle.message.Fingerprint = fingerprintOf(uuid.Nil, p.Bundle)[:sha256.Size/2]
	bundle.message.Raw = p.Bundle
	return bundle.store(ctx, Applied)
}
