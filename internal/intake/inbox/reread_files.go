package inbox

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

func (r *rereading) statementsOfFile(message models.InboundMessage) (statements []*statement, err error) {
	var file fileMessage
	if err := json.Unmarshal(message.Raw, &file); err != nil {
		return nil, fmt.Errorf("decode a file's rows: %w", err)
	}
	person := intake.Person{MRN: file.MRN, Authority: file.Authority}
	for position, sent := range file.Rows {
		if !sent.isMappable() || terminology.NewCode(sent.System, sent.Code) != r.Code {
			continue
		}
		s := &statement{person: []intake.Person{person}, ties: noTies{}}
		// The last is the one in force.
		for _, codes := range slices.Concat(r.former, []codeMap{r.inForce}) {
			s.delivery = r.deliverUnder(codes, message)
			s.rows = []*row{s.newFileRow(person, position, sent)}
			s.known = append(s.known, readingsOf(s.rows[0])...)
		}
		own := s.rows[0]
		s.place = own.place
		s.place.At = own.At
		s.kin = own.Time
		s.locate = func(ctx context.Context) (namedPatient, error) {
			patient, err := s.find(ctx, person)
			own.stay = s.staysOf(patient).forResult("", message.ReceivedAt)
			return newNamedPatient(patient, person), err
		}
		statements = append(statements, s)
	}
	return statements, nil
}

// noTies are those of a file's row, which has no later versions.
type noTies struct{}

func (noTies) linked(context.Context, *versionedResult) ([]uuid.UUID, bool, error) {
	return nil, false, nil
}

func (noTies) link(context.Context, *revision) error { return nil }
