package inbox

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// SenderCode names one of a sender's codes.
type SenderCode struct {
	Sender string
	Code   terminology.Code
}

func (c SenderCode) String() string { return c.Sender + " " + c.Code.String() }

// Mapping says what one of a sender's codes stands for.
type Mapping struct {
	Sender  string            `json:"sender" minLength:"1" maxLength:"500"`
	System  string            `json:"system" maxLength:"500"`
	Code    string            `json:"code" minLength:"1" maxLength:"500"`
	Measure clinical.Measure  `json:"measure" doc:"A measure, or blood_pressure for values such as 120/80. Empty to ignore the code."`
	Unit    string            `json:"unit,omitempty" maxLength:"64" doc:"For values that state no unit."`
	Units   map[string]string `json:"units,omitempty" maxProperties:"20" doc:"For each of the sender's own units, one that Vigil knows."`
	Answers map[string]string `json:"answers,omitempty" maxProperties:"200" doc:"For each of the sender's answer codes or words, the value that it stands for."`
}

func (m Mapping) code() SenderCode {
	return SenderCode{Sender: m.Sender, Code: terminology.NewCode(m.System, m.Code)}
}

func (m Mapping) checked() (*terminology.Mapping, error) {
	if err := problem.Require("code", m.Code); err != nil {
		return nil, err
	}
	mapping := terminology.Mapping{Measure: m.Measure, Unit: m.Unit, Units: m.Units, Answers: m.Answers}
	if m.Measure == "" && hasDetails(mapping) {
		return nil, problem.Invalid("measure", "a code that is ignored takes no unit or answers")
	}
	if m.Measure == "" {
		return &mapping, nil
	}
	if m.Measure != terminology.BloodPressure {
		var err error
		mapping.Measure, err = clinical.ParseMeasure(string(m.Measure))
		if err != nil {
			return nil, err
		}
	}
	if err := notation.Check(mapping); err != nil {
		return nil, problem.Invalid("", "%v", err)
	}
	return &mapping, nil
}

func hasDetails(mapping terminology.Mapping) bool {
	return mapping.Unit != "" || len(mapping.Units) > 0 || len(mapping.Answers) > 0
}

// Map stores a mapping. Reread then brings the code's results into line with it.
func (i Inbox) Map(ctx context.Context, tx *postgres.Tx, by auth.Principal, sent Mapping) (models.SenderCode, error) {
	mapping, err := sent.checked()
	if err != nil {
		return models.SenderCode{}, err
	}
	code := sent.code()
	before, err := i.startChange(ctx, tx, by, code, mapping)
	if err != nil {
		return models.SenderCode{}, err
	}
	stored := storeMapping(*mapping)
	row, err := intakedb.New(tx).MapCode(ctx, intakedb.MapCodeParams{
		Sender: code.Sender, System: string(code.Code.System), Code: code.Code.Code, Measure: new(string(stored.measure)), Details: stored.details,
	})
	if err != nil {
		return row, fmt.Errorf("map a code: %w", err)
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "code.map", Detail: fmt.Sprintf("%s is %s, and was %s", code, describe(mapping), describe(before))})
	return row, nil
}

// Unmap removes a mapping, so that the code has its standard meaning again, or none.
func (i Inbox) Unmap(ctx context.Context, tx *postgres.Tx, by auth.Principal, code SenderCode) error {
	before, err := i.startChange(ctx, tx, by, code, nil)
	if err != nil {
		return err
	}
	if before == nil {
		return problem.NotFound("%.200q has no mapping", code)
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "code.unmap", Detail: fmt.Sprintf("%s was %s", code, describe(before))})
	// If it is then unknown, reading its results again lists it as such.
	return intakedb.New(tx).ForgetCode(ctx, intakedb.ForgetCodeParams{Sender: code.Sender, System: string(code.Code.System), Code: code.Code.Code})
}

// startChange gives the mapping that is in force. The change's lock comes before that of the code.
func (i Inbox) startChange(ctx context.Context, tx *postgres.Tx, by auth.Principal, code SenderCode, next *terminology.Mapping) (*terminology.Mapping, error) {
	row, err := intakedb.New(tx).LockCodeChange(ctx, intakedb.LockCodeChangeParams{
		Sender: code.Sender, System: string(code.Code.System), Code: code.Code.Code, ChangedBy: by.Name, Now: tx.Now, Everything: uuid.Max,
	})
	if err != nil {
		return nil, fmt.Errorf("start a change of mapping: %w", err)
	}
	change, err := changeOf(row)
	if err != nil {
		return nil, err
	}
	b := i.newBatch(tx)
	if err := b.load(ctx, b.readCodes(ctx, code.Sender)); err != nil {
		return nil, err
	}
	before := b.codes[code.Sender].find(code.Code)
	change.remember(before)
	change.remember(next)
	return before, change.save(ctx, tx)
}

func (c *Change) remember(mapping *terminology.Mapping) {
	isSame := func(other terminology.Mapping) bool { return reflect.DeepEqual(other, *mapping) }
	if mapping != nil && !slices.ContainsFunc(c.mappings, isSame) {
		c.mappings = append(c.mappings, *mapping)
	}
}

func describe(mapping *terminology.Mapping) string {
	switch {
	case mapping == nil:
		return "not mapped"
	case hasDetails(*mapping):
		return string(storeMapping(*mapping).details)
	default:
		return fmt.Sprintf("%q", mapping.Measure)
	}
}

// storedMapping is decoded only when its code is met, since every transaction reads all of a sender's.
type storedMapping struct {
	measure clinical.Measure
	details []byte
}

func storeMapping(mapping terminology.Mapping) storedMapping {
	stored := storedMapping{measure: mapping.Measure}
	if hasDetails(mapping) {
		stored.details, _ = json.Marshal(mapping) // it is plain data
	}
	return stored
}

func (s storedMapping) decode() terminology.Mapping {
	if s.details == nil {
		return terminology.Mapping{Measure: s.measure}
	}
	var mapping terminology.Mapping
	_ = json.Unmarshal(s.details, &mapping) // storeMapping wrote it
	return mapping
}

// MappingOf is nil for a code that nobody has mapped.
func MappingOf(row models.SenderCode) *terminology.Mapping {
	if row.Measure == nil {
		return nil
	}
	return new(storedMapping{measure: clinical.Measure(*row.Measure), details: row.Details}.decode())
}

// codeMap is what an operator has said of one sender's codes.
type codeMap map[terminology.Code]storedMapping

func (m codeMap) mappingOf(code terminology.Code) (terminology.Mapping, bool) {
	stored, mapped := m[code]
	return stored.decode(), mapped
}

func (m codeMap) find(code terminology.Code) *terminology.Mapping {
	mapping, mapped := m.mappingOf(code)
	if !mapped {
		return nil
	}
	return &mapping
}

// with is a copy in which a code has another mapping or, given nil, none.
func (m codeMap) with(code terminology.Code, mapping *terminology.Mapping) codeMap {
	changed := maps.Clone(m)
	delete(changed, code)
	if mapping != nil {
		changed[code] = storeMapping(*mapping)
	}
	return changed
}

func (b *batch) readCodes(ctx context.Context, senders ...string) postgres.Read {
	senders = unknown(b.codes, senders)
	if len(senders) == 0 {
		return nil
	}
	return func(db postgres.Querier) error {
		rows, err := intakedb.New(db).MappedCodes(ctx, senders)
		if err != nil {
			return fmt.Errorf("read senders' codes: %w", err)
		}
		for _, sender := range senders {
			b.codes[sender] = codeMap{}
		}
		for _, row := range rows {
			code := terminology.Code{System: terminology.System(row.System), Code: row.Code}
			b.codes[row.Sender][code] = storedMapping{measure: clinical.Measure(row.Measure), details: row.Details}
		}
		return nil
	}
}

// splitQualifier undoes what terminology.Interpret does to a code whose qualifier it does not understand.
func splitQualifier(code terminology.Code) (plain terminology.Code, qualifier string) {
	name, rest, found := strings.Cut(code.Code, " (")
	qualifier, isClosed := strings.CutSuffix(rest, ")")
	if !found || !isClosed {
		return code, ""
	}
	return terminology.Code{System: code.System, Code: name}, qualifier
}

// WhyUnmapped says in plain words why a code's results are held.
func WhyUnmapped(code terminology.Code) string {
	plain, qualifier := splitQualifier(code)
	meaning, _ := terminology.Lookup(plain)
	switch {
	case qualifier == "":
		return "its code is not mapped to a measure"
	case meaning.IsAnyProbe && qualifier == "low":
		return "its code is for any temperature probe, and a low value that names no core site may be the skin's"
	case meaning.Measure != "":
		return fmt.Sprintf("its code means %s, but it came with the specimen, site or wording “%s”, which may make it something else",
			meaning.Measure.Definition().Label, qualifier)
	default:
		return fmt.Sprintf("its code, %s, is not mapped for the specimen, site or wording “%s”", plain.Code, qualifier)
	}
}
