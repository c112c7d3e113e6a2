package consume

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/problem"
)

// Decoded is a record with its event.
type Decoded[E any] struct {
	*Record
	Event E
}

// Headed is any event that starts with the common header.
type Headed interface{ Head() events.Header }

// Events is a Handler whose effect on a whole batch is durable when it returns.
type Events[E Headed] func(ctx context.Context, batch []Decoded[E]) error

// Handle decodes the batch, and refuses the records that are no such event.
func (apply Events[E]) Handle(ctx context.Context, batch []*Record) ([]*Record, error) {
	decoded := make([]Decoded[E], len(batch))
	refusals := Refusals{}
	for i, record := range batch {
		event, err := Decode[E](record)
		if err != nil {
			refusals[record] = err
		}
		decoded[i] = Decoded[E]{Record: record, Event: event}
	}
	if len(refusals) > 0 {
		return nil, refusals
	}
	if err := apply(ctx, decoded); err != nil {
		return nil, err
	}
	return batch, nil
}

// lenient reads what encoding/json does, in a third of the time.
var lenient = json.JoinOptions(json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Decode reads a clinical event. Its errors are permanent, and quote none of the record.
// A process's groups share one decoding of each, so what it points to must not be changed.
func Decode[E Headed](record *Record) (event E, err error) {
	switch {
	case len(record.Value) == 0:
		return event, problem.Permanent(problem.CauseEmpty, errors.New("the record has no value"))
	case len(record.Key) == 0:
		return event, problem.Permanent(problem.CauseNoKey, errors.New("the record has no key, so it has no place in its encounter's order"))
	}
	key := decodingOf[E](record.Value)
	if known, isKnown := decodings.Peek(key); isKnown {
		return known.(E), nil
	}
	event, err = decode[E](record)
	if err == nil && len(record.Value) <= largestShared {
		decodings.Add(key, event)
	}
	return event, err
}

const (
	// sharedDecodings covers about a second of a busy hospital, which is how far apart the groups are.
	sharedDecodings = 4096
	largestShared   = 8 << 10
)

// decoding names a value by a 128-bit hash that no sender can predict, so that the value need not be kept.
type decoding struct {
	as   reflect.Type
	hash [2]uint64
}

var (
	decodings, _ = lru.New[decoding, any](sharedDecodings) // only a size under 1 fails
	seeds        = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
)

func decodingOf[E any](value []byte) decoding {
	return decoding{as: reflect.TypeFor[E](), hash: [2]uint64{maphash.Bytes(seeds[0], value), maphash.Bytes(seeds[1], value)}}
}

func decode[E Headed](record *Record) (event E, err error) {
	switch {
	case !utf8.Valid(record.Value):
		return event, problem.Permanent(problem.CauseEncoding, errors.New("the value is not valid UTF-8"))
	case bytes.IndexByte(record.Value, 0) >= 0:
		return event, problem.Permanent(problem.CauseEncoding, errors.New("the value contains a NUL byte"))
	}
	err = json.Unmarshal(record.Value, &event, lenient)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return event, malformed("the value is not JSON: it is cut short, after %d bytes", len(record.Value))
	}
	if syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); isSyntax {
		return event, malformed("the value is not JSON: it goes wrong at byte %d of %d", syntax.ByteOffset+1, len(record.Value))
	}
	// Another version's fields may not fit this one's, so the version is blamed first, if it was read.
	head := event.Head()
	versionWasRead := err == nil || head.SchemaVersion != 0
	if versionWasRead && head.SchemaVersion != events.SchemaVersion {
		cause := fmt.Errorf("the event has schema version %d, and this release reads version %d", head.SchemaVersion, events.SchemaVersion)
		return event, problem.Permanent(problem.CauseSchemaVersion, cause)
	}
	if mismatch, isMismatch := errors.AsType[*json.SemanticError](err); isMismatch && mismatch.Err == nil {
		return event, malformed("the field %q has the wrong type", strings.Join(slices.Collect(mismatch.JSONPointer.Tokens()), "."))
	}
	if err != nil {
		return event, malformed("an id, a time or a value in the event cannot be read")
	}
	if head.ID == uuid.Nil {
		return event, malformed("the event has no id")
	}
	return event, nil
}

func malformed(format string, args ...any) error {
	return problem.Permanent(problem.CauseMalformed, fmt.Errorf(format, args...))
}
