package inbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
)

// Equal results under different identifiers are charted once. A new version of one of them must leave the others standing.

// wasUsed reports whether this very Observation has been applied before. It needs recogniseRepeat.
func (f *filing) wasUsed() bool { return f.bundledBefore || Status(f.message.Status) == Applied }

// partFromEquals takes the Observation's identifiers from a stored result that other Observations share, and reports whether it did.
func (f *filing) partFromEquals(ctx context.Context, id uuid.UUID) (bool, error) {
	if err := f.recogniseRepeat(ctx); err != nil || f.wasUsed() {
		return false, err
	}
	own := intakedb.PartIdentifiersParams{ResourceID: id}
	for _, identifier := range f.result.Identifiers {
		own.Tokens = append(own.Tokens, identifier.Token())
		own.Systems = append(own.Systems, identifier.System)
	}
	taken, err := intakedb.New(f.tx).PartIdentifiers(ctx, own)
	if err != nil {
		return false, fmt.Errorf("look for results equal to observation %s: %w", id, err)
	}
	if taken == 0 {
		return false, nil
	}
	for _, identifier := range identities(fhir.TypeObservation, f.result.Identifiers...) {
		f.identified[identifier] = slices.DeleteFunc(slices.Clone(f.identified[identifier]), func(other uuid.UUID) bool { return other == id })
	}
	f.note("Observation/%s stands, since an equal result came under another identifier", id)
	return true, nil
}

// identifyUnlessResent keeps an original that comes again from going back to the result that it was parted from.
func (f *filing) identifyUnlessResent(ctx context.Context, id uuid.UUID, repeatsStored bool) error {
	if repeatsStored {
		if err := f.rememberApart(ctx); err != nil || f.wasUsed() {
			return err
		}
	}
	f.identify(id)
	return nil
}
