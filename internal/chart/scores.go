package chart

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

var (
	errDamagedValue       = errors.New("a stored value is no number")
	errDamagedParticulars = errors.New("its particulars do not fit its shape")
)

// shape is a score without its particulars: its time, its parts' points, the figures
// in its notes, and each cited reading's id, age and value. A hospital has few shapes.
type shape struct {
	clinical.Score
	// Cites has a list for each part. It is empty in a score that was stored whole.
	Cites [][]cite `json:"cites"`
}

type cite struct {
	Measure    clinical.Measure    `json:"measure"`
	Comparator clinical.Comparator `json:"comparator,omitzero"`
	Unit       clinical.Unit       `json:"unit,omitzero"`
	Unverified bool                `json:"unverified,omitzero"`
}

// PackedScore is a score as it is stored.
type PackedScore struct {
	ShapeID     int64
	Shape       []byte
	Particulars []byte
}

// PackScore loses nothing: Score gives it back exactly, whatever the rules and the policy have become.
func PackScore(score *clinical.Score) (PackedScore, error) {
	out := particulars{bytes: make([]byte, 0, 96)}
	common := shape{Score: *score, Cites: make([][]cite, len(score.Parts))}
	common.At = time.Time{}
	common.Note = out.takeFigures(score.Note)
	common.Parts = slices.Clone(score.Parts)
	for i, part := range score.Parts {
		common.Parts[i] = clinical.Part{Name: part.Name, Note: out.takeFigures(part.Note)}
		if part.Points != nil {
			common.Parts[i].Points = new(0)
			out.putNumber(int64(*part.Points))
		}
		for _, cited := range part.Readings {
			common.Cites[i] = append(common.Cites[i], cite{cited.Measure, cited.Comparator, cited.Unit, cited.Unverified})
			out.putID(cited.ID)
			out.putNumber(score.At.UnixMicro() - cited.EffectiveAt.UnixMicro())
			out.putText(cited.Value.String())
		}
	}
	detail, err := json.Marshal(&common)
	if err != nil {
		return PackedScore{}, fmt.Errorf("encode the shape of a %s score: %w", score.Name, err)
	}
	sum := sha256.Sum256(detail)
	id := int64(binary.BigEndian.Uint64(sum[:])) //nolint:gosec // Any 64 bits will do.
	return PackedScore{ShapeID: id, Shape: detail, Particulars: out.bytes}, nil
}

// Score is a stored score with everything needed to check it by hand.
func Score(row models.ExplainedScore) (clinical.Score, error) {
	var stored shape
	err := json.Unmarshal(row.Detail, &stored)
	if err == nil && row.Particulars != nil {
		err = stored.fill(row.At, &particulars{bytes: row.Particulars})
	}
	if err != nil {
		return clinical.Score{}, fmt.Errorf("read a %s score of encounter %s: %w", row.Name, row.EncounterID, err)
	}
	return stored.Score, nil
}

// Scores is Score for each row.
func Scores(rows []models.ExplainedScore) ([]clinical.Score, error) {
	scores := make([]clinical.Score, len(rows))
	for i, row := range rows {
		var err error
		scores[i], err = Score(row)
		if err != nil {
			return nil, err
		}
	}
	return scores, nil
}

func (s *shape) fill(at time.Time, in *particulars) error {
	s.At = at
	s.Note = in.giveFigures(s.Note)
	for i, cites := range s.Cites {
		part := &s.Parts[i]
		part.Note = in.giveFigures(part.Note)
		if part.Points != nil {
			part.Points = new(int(in.number()))
		}
		for _, cited := range cites {
			evidence := clinical.Evidence{Measure: cited.Measure, Comparator: cited.Comparator, Unit: cited.Unit, Unverified: cited.Unverified}
			evidence.ID = in.id()
			evidence.EffectiveAt = time.UnixMicro(at.UnixMicro() - in.number()).UTC()
			evidence.AgeSeconds = int64(at.Sub(evidence.EffectiveAt).Seconds())
			var err error
			evidence.Value, err = parseValue(in.text())
			if err != nil {
				return err
			}
			part.Readings = append(part.Readings, evidence)
		}
	}
	if in.ranOut || len(in.bytes) > 0 {
		return errDamagedParticulars
	}
	return nil
}

// particulars are written, and read back, in the order of their shape.
type particulars struct {
	bytes []byte
	// lastID lets the ids of one set be stored as their last byte.
	lastID uuid.UUID
	ranOut bool
}

// figure stands in a shape's note for a digit, or for itself.
const figure = '#'

func (p *particulars) takeFigures(note string) string {
	return strings.Map(func(r rune) rune {
		if r != figure && (r < '0' || r > '9') {
			return r
		}
		p.bytes = append(p.bytes, byte(r)) //nolint:gosec // It is ASCII.
		return figure
	}, note)
}

func (p *particulars) giveFigures(note string) string {
	return strings.Map(func(r rune) rune {
		if r != figure {
			return r
		}
		return rune(p.next(1)[0])
	}, note)
}

// next gives zeros once the bytes have run out.
func (p *particulars) next(count int) []byte {
	if count > len(p.bytes) {
		p.ranOut = true
		return make([]byte, count)
	}
	taken := p.bytes[:count]
	p.bytes = p.bytes[count:]
	return taken
}

func (p *particulars) putNumber(number int64) { p.bytes = binary.AppendVarint(p.bytes, number) }

func (p *particulars) number() int64 {
	number, size := binary.Varint(p.bytes)
	p.next(max(size, 1))
	return number
}

func (p *particulars) putText(text string) {
	p.bytes = append(append(p.bytes, text...), ' ')
}

func (p *particulars) text() string {
	end := max(slices.Index(p.bytes, ' '), 0)
	return string(p.next(end + 1)[:end])
}

func (p *particulars) putID(id uuid.UUID) {
	shared := 0
	for shared < len(id) && id[shared] == p.lastID[shared] {
		shared++
	}
	p.bytes = append(append(p.bytes, byte(shared)), id[shared:]...)
	p.lastID = id
}

func (p *particulars) id() uuid.UUID {
	shared := min(int(p.next(1)[0]), len(p.lastID))
	copy(p.lastID[shared:], p.next(len(p.lastID)-shared))
	return p.lastID
}
