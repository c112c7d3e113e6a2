package inbox

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// patientsOf says, of each patient in a message, whether they are the one who is sought.
func (f *finder) patientsOf(ctx context.Context, message models.InboundMessage) ([]bool, error) {
	switch Format(message.Format) {
	case HL7:
		if read := f.senders.readSettings(ctx, message.Sender); read != nil {
			if err := read(f.db); err != nil {
				return nil, err
			}
		}
		return f.patientsOfHL7(message, f.senders.settings[message.Sender]), nil
	case File:
		var file fileMessage
		err := json.Unmarshal(message.Raw, &file)
		return []bool{f.is(intake.Person{MRN: file.MRN, Authority: file.Authority})}, err
	default:
		var resource any
		_ = json.Unmarshal(message.Raw, &resource) // only JSON is kept, and an emptied message names nobody
		return f.patientsOfFHIR(resource), nil
	}
}

func (f *finder) is(person intake.Person) bool {
	record := identify(f.holders[person.MRN], person)
	return record != nil && slices.Contains(f.IDs, record.ID)
}

// hasNumber is for a number other than a message's first, which must agree in its authority.
func (f *finder) hasNumber(number hl7.Identifier) bool {
	return slices.ContainsFunc(f.Records, func(record models.Patient) bool {
		return record.MRN == number.MRN && record.Authority == number.Authority
	})
}

func (f *finder) patientsOfHL7(message models.InboundMessage, settings hl7.Settings) (isTheirs []bool) {
	says, err := hl7.Decoder{Settings: settings, Received: message.ReceivedAt}.Decode(message.Raw)
	if err != nil || len(says.Patients) == 0 {
		return f.patientsOfSegments(string(message.Raw), settings)
	}
	for _, patient := range says.Patients {
		isAbsorbed := patient.Absorbs != nil && f.is(intake.Person{MRN: patient.Absorbs.MRN, Authority: patient.Absorbs.Authority})
		isTheirs = append(isTheirs, f.is(numbersOf(patient)[0]) || slices.ContainsFunc(patient.Others, f.hasNumber) || isAbsorbed)
	}
	return isTheirs
}

// patientsOfSegments reads PID-2 and PID-3 of a message that cannot be decoded.
func (f *finder) patientsOfSegments(text string, settings hl7.Settings) (isTheirs []bool) {
	isSought := func(written string) bool {
		parts := append(strings.Split(written, "^"), "", "", "")
		issuer, _, _ := strings.Cut(parts[3], "&")
		return f.is(intake.Person{MRN: strings.TrimSpace(parts[0]), Authority: cmp.Or(issuer, settings.Authority)})
	}
	for segment := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		fields := append(strings.Split(segment, "|"), "", "", "")
		if fields[0] == "PID" {
			isTheirs = append(isTheirs, slices.ContainsFunc(strings.Split(fields[2]+"~"+fields[3], "~"), isSought))
		}
	}
	return isTheirs
}

// patientsOfFHIR finds each Patient and each subject, however deep, in a resource of any type.
func (f *finder) patientsOfFHIR(element any) (isTheirs []bool) {
	switch element := element.(type) {
	case []any:
		for _, item := range element {
			isTheirs = append(isTheirs, f.patientsOfFHIR(item)...)
		}
	case map[string]any:
		if element["resourceType"] == string(fhir.TypePatient) {
			patient := reshape[fhir.Patient](element)
			return []bool{f.hasID(patient.ID) || slices.ContainsFunc(patient.Identifier, f.hasIdentifier)}
		}
		for name, member := range element {
			if name == "subject" || name == "patient" || name == "encounter" || name == "context" {
				isTheirs = append(isTheirs, f.patientOfReference(name, reshape[fhir.Reference](member))...)
			} else {
				isTheirs = append(isTheirs, f.patientsOfFHIR(member)...)
			}
		}
	}
	return isTheirs
}

// patientOfReference gives nothing for one that leads to another entry of its Bundle, or to another stay.
func (f *finder) patientOfReference(member string, reference fhir.Reference) []bool {
	_, target := reference.Target()
	if f.hasID(target) {
		return []bool{true}
	}
	if member != "subject" && member != "patient" {
		return nil
	}
	if identifier, isIdentified := subjectIdentifier(reference); isIdentified {
		return []bool{f.hasIdentifier(fhir.Identifier{System: identifier.system, Value: identifier.value})}
	}
	if _, isOwn := ownID(reference, fhir.TypePatient); isOwn {
		return []bool{false}
	}
	return nil
}

func (f *finder) hasID(text string) bool {
	id, err := uuid.Parse(text)
	return err == nil && slices.Contains(f.IDs, id)
}

func (f *finder) hasIdentifier(identifier fhir.Identifier) bool {
	isKnown := slices.ContainsFunc(f.Identifiers, func(known fhir.Identifier) bool { return known.Token() == identifier.Token() })
	return isKnown || f.is(intake.Person{MRN: identifier.Value, Authority: fhir.Authority(identifier.System)})
}

// reshape reads as much of some decoded JSON as fits a type.
func reshape[T any](element any) (shaped T) {
	encoded, _ := json.Marshal(element)
	_ = json.Unmarshal(encoded, &shaped)
	return shaped
}
