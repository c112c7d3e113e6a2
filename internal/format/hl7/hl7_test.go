package hl7_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	header  = "MSH|^~\\&|LAB|MAIN|VIGIL|WARD|20250314080000+0100||ORU^R01|42|P|2.5.1"
	patient = "PID|1||S1^^^HOSP^MR||Synthetic^Test"
	order   = "OBR|1||A1|panel|||20250314070000"
	at      = "[2025-03-14 07:00:00 +01:00] "
)

func message(segments ...string) []byte { return []byte(strings.Join(segments, "\r")) }

func decode(t *testing.T, raw []byte) hl7.Message {
	t.Helper()
	decoded, err := hl7.Decoder{}.Decode(raw)
	require.NoError(t, err)
	return decoded
}

func TestRowsAsSendersWriteThem(t *testing.T) {
	for row, want := range map[string]string{
		"OBX|1|SN|2524-7^^LN||>^15|mmol/L|||||F":                  at + "lactate=>15",
		"OBX|1|NM|2524-7^^LN||<0.5|mmol/L":                        at + "lactate=<0.5",
		"OBX|1|SN|2524-7^^LN||^2^-^4|mmol/L|||||F":                "",
		"OBX|1|NM|777-3^^LN||90|10\\S\\9/L|||||F":                 at + "platelets=90",
		"OBX|1|NM|L7^^LOCAL^1975-2^^LN||34.2|umol/L|||||F":        at + "bilirubin=2",
		"OBX|1||8867-4^^LN||0|{beats}/min|||||R":                  at + "heart_rate=0",
		"OBX|1|NM|8867-4^^LN||-999|/min|||||R":                    "",
		"OBX|1|NM|8867-4^^LN||80|/min||INV|||R":                   "",
		"OBX|1|NM|8867-4^^LN||80|/min||DEMO|||R":                  "",
		"OBX|1|NM|8867-4^^LN||80|/min|||||X":                      "",
		"OBX|1|NM|8867-4^^LN||80|/min|||||W":                      at + "heart_rate withdrawn",
		"OBX|1|NM|8867-4^^LN||80|furlongs|||||F":                  "[2025-03-14 07:00:00 +01:00] heart_rate=not_measurable",
		"OBX|1|NM|X1^8867-4 Heart rate^LN||80|/min|||||F":         "",
		"OBX|1|NM|8310-5^^LN||98.9|Cel|||||F":                     at + "temperature=98.9(implausible)",
		"OBX|1|NM|8867-4^^LN||80|/min|||||F|||202503140730+0215":  "[2025-03-14 07:30:00 +02:15] heart_rate=80",
		"OBX|1|NM|8867-4^^LN||80|/min|||||F|||20250313":           "[2025-03-13 00:00:00 +00:00] heart_rate=80(day_only)",
		"ZXY|1\rOBX|1|NM\rNTE|1\rOBX|2|NM|8867-4^^LN||80|bpm|||F": at + "heart_rate=80",
	} {
		assert.Equal(t, want, readings(t, decode(t, message(header, patient, order, row))), row)
	}
}

func TestLineEndsEscapesAndCharacterSets(t *testing.T) {
	plain := message(header, patient, order, "OBX|1|NM|8867-4^^LN||80|/min")
	for _, ending := range []string{"\n", "\r\n"} {
		saved := append([]byte("\ufeff"), bytes.ReplaceAll(plain, []byte("\r"), []byte(ending))...)
		assert.Equal(t, at+"heart_rate=80", readings(t, decode(t, saved)))
	}
	for name, raw := range map[string][]byte{
		"Renée O^B&\\x": message(header+"||||||8859/1", "PID|1||S1||O\\S\\B\\T\\\\x^Ren\xe9e"),
		"Ren\ufffde X":  message(header, "PID|1||S1||X^Ren\xe9e"),
	} {
		assert.Equal(t, name, decode(t, raw).Patients[0].Name)
	}
	for _, list := range []string{"123^^^SSA^SS~9^^^NHS^NH~S1^^^HOSP^MR", "S1^^^HOSP^MR~123^^^SSA^SS~9^^^NHS^NH"} {
		assert.Equal(t, hl7.Identifier{MRN: "S1", Authority: "HOSP"}, decode(t, message(header, "PID|1||"+list)).Patients[0].Identifier)
	}
}

func TestLocalTimesWhenTheClocksChange(t *testing.T) {
	london, err := time.LoadLocation("Europe/London")
	require.NoError(t, err)
	place := func(local, received string) string {
		decoder := hl7.Decoder{Settings: hl7.Settings{Zone: london}}
		decoder.Received, _ = time.Parse(time.RFC3339, received)
		decoded, err := decoder.Decode(message(strings.Replace(header, "+0100", "", 1), patient, "OBX|1|NM|8867-4^^LN||80|/min|||||F|||"+local))
		require.NoError(t, err)
		result := decoded.Patients[0].Results[0]
		assert.True(t, result.UncertainTime)
		return result.At.UTC().Format("15:04")
	}
	assert.Equal(t, "00:30", place("202510260130", "2025-10-26T00:31:00Z"))
	assert.Equal(t, "01:30", place("202510260130", "2025-10-26T01:31:00Z"))
	assert.Equal(t, "01:30", place("202503300130", "2025-03-30T01:31:00Z"))
}

func TestAcknowledgementsFollowWhatWasAsked(t *testing.T) {
	refused, away := hl7.Verdict{Refusal: errors.New("a|b")}, hl7.Verdict{Refusal: errors.New("later"), NotTaken: true}
	for _, test := range []struct {
		asked   string
		mode    hl7.AckMode
		verdict hl7.Verdict
		want    string
	}{
		{"|", hl7.AsAsked, hl7.Verdict{}, "AA"}, {"|", hl7.AsAsked, refused, "AE"}, {"|", hl7.AsAsked, away, "AR"},
		{"AL|NE", hl7.AsAsked, hl7.Verdict{}, "CA"}, {"AL|NE", hl7.AsAsked, refused, "CE"}, {"AL|AL", hl7.AsAsked, refused, "CA AE"},
		{"NE|AL", hl7.AsAsked, hl7.Verdict{}, "AA"}, {"NE|NE", hl7.AsAsked, hl7.Verdict{}, ""}, {"ER|ER", hl7.AsAsked, hl7.Verdict{}, ""},
		{"NE|NE", hl7.Original, hl7.Verdict{}, "AA"}, {"|", hl7.CommitOnly, hl7.Verdict{}, "CA"}, {"|", hl7.NeverAnswer, refused, ""},
	} {
		read, err := hl7.ReadHeader([]byte(header+"|||"+test.asked), hl7.Charset{})
		require.NoError(t, err)
		var codes []string
		for _, reply := range read.Acknowledge(test.verdict, test.mode, time.Now()) {
			assert.Regexp(t, `^MSH\|\^~\\&\|VIGIL\|WARD\|LAB\|MAIN\|[^|]+\|\|ACK\^R01\^ACK\|\w{20}\|P\|2.5.1\rMSA\|..\|42`, string(reply))
			assert.NotContains(t, string(reply), "a|b")
			codes = append(codes, strings.Split(string(reply), "MSA|")[1][:2])
		}
		assert.Equal(t, test.want, strings.Join(codes, " "), test)
	}
}

func frames(stream io.Reader) (all []hl7.Frame) {
	for framer := hl7.NewFramer(stream); ; {
		frame, err := framer.Next()
		if err != nil {
			return all
		}
		if len(frame.Data) > 0 {
			all = append(all, frame)
		}
	}
}

func TestFramesSurviveAnyReads(t *testing.T) {
	const stream = "\x0b\x0bone\x1c\r\x1c\rnoise\x0btwo\x1c\r\x0bhalf\x0bbad\x1c\n\x0bcut"
	want := []hl7.Frame{
		{Data: []byte("one")}, {Data: []byte("two")},
		{Data: []byte("half"), Fault: hl7.CutShort}, {Data: []byte("bad"), Fault: hl7.WrongEnd}, {Data: []byte("cut"), Fault: hl7.CutShort},
	}
	assert.Equal(t, want, frames(strings.NewReader(stream)))
	assert.Equal(t, want, frames(iotest.OneByteReader(strings.NewReader(stream))))
}

type endless struct{ read int }

func (e *endless) Read(buffer []byte) (int, error) {
	e.read += len(buffer)
	return copy(buffer, bytes.Repeat([]byte("x"), len(buffer))), nil
}

func TestLimitsAreKept(t *testing.T) {
	source := &endless{}
	all := frames(io.MultiReader(strings.NewReader("\x0b"), source))
	require.Len(t, all, 1)
	assert.Equal(t, hl7.Oversized, all[0].Fault)
	assert.Less(t, source.read, hl7.MaxMessage+1<<20)

	unframed := &endless{}
	assert.Empty(t, frames(unframed))
	assert.Less(t, unframed.read, hl7.MaxMessage+1<<20)

	_, err := hl7.Decoder{}.Decode(message(header, patient, strings.Repeat("NTE|1\r", hl7.MaxSegments)))
	assert.True(t, problem.Is(err, problem.KindTooLarge), err)
}

func FuzzDecode(f *testing.F) {
	f.Add(message(header, patient, order, "OBX|1|SN|2524-7^^LN|1.0.1|>^15|mmol/L|||||C|||20250314"))
	f.Add(message("MSH@~&#\\@A@B@@@2025@@ADT~A40@1@P@2.3", "EVN@A40@2025", "PID@1@@7", "MRG@8", "PV1@1@I@W~1~2"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		decoded, refusal := hl7.Decoder{Settings: hl7.Settings{Zone: time.UTC}}.Decode(raw)
		for _, patient := range decoded.Patients {
			require.NotEmpty(t, patient.MRN)
			for _, report := range patient.Readings() {
				_, err := clinical.Normalize(report)
				require.NoError(t, err)
			}
		}
		for _, reply := range decoded.Acknowledge(hl7.Verdict{Refusal: refusal}, hl7.Original, time.Now()) {
			require.Equal(t, []hl7.Frame{{Data: reply}}, frames(bytes.NewReader(hl7.Framed(reply))), "an echo must not break the framing")
		}
	})
}

func FuzzFramer(f *testing.F) {
	f.Add([]byte("\x0b\x0bone\x1c\r\x1c\rnoise\x0btwo\x1c\x0b"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		whole := frames(bytes.NewReader(stream))
		require.Equal(t, whole, frames(iotest.OneByteReader(bytes.NewReader(stream))))
		for _, frame := range whole {
			require.True(t, frame.Fault != "" || bytes.Contains(stream, hl7.Framed(frame.Data)))
		}
	})
}
