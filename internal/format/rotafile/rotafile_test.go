package rotafile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/format/rotafile"
)

type options = rotafile.Options

func read(t testing.TB, content string, given options) (*rotafile.Rota, error) {
	london, err := time.LoadLocation("Europe/London")
	require.NoError(t, err)
	return rotafile.Read(t.Context(), []byte(content), given, rotafile.Hospital{
		Roles: []escalation.Role{"consultant", "nurse in charge", "registrar"},
		Wards: map[string]string{"4B": "4B", "ICU": "ICU", "ITU": "ICU"},
		Zone:  func(string) *time.Location { return london }, HasPerson: func(name string) bool { return name == "Known" },
		Now: time.Date(2027, time.February, 20, 12, 0, 0, 0, time.UTC),
	})
}

// shiftsIn gives lines such as "03-27 20:00 11h registrar 4B: Ana Lee", in UTC.
func shiftsIn(t *testing.T, content string, given options) (lines []string) {
	t.Helper()
	file, err := read(t, content, given)
	require.NoError(t, err)
	for _, shift := range file.Shifts {
		line := fmt.Sprintf("%s %gh %s %s: %s %s %s", shift.From.UTC().Format("01-02 15:04"), shift.To.Sub(shift.From).Hours(),
			shift.Role, shift.Ward, shift.Person.Name, shift.Person.Email, shift.Person.Phone)
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

// weekend is one rota, over the night in which London's clocks go forward.
var weekend = []string{
	"03-27 08:00 12h registrar 4B: Ana Lee", "03-27 20:00 11h registrar 4B: Ben Ode", "03-27 20:00 11h registrar 4B: Zoë Day",
	"03-28 07:00 12h registrar 4B: Ben Ode", "03-28 19:00 12h registrar 4B: Ana Lee",
}

var dayAndNight = []string{"day=08:00-20:00", "night=20:00-08:00"}

func TestOneRotaInEveryShape(t *testing.T) {
	for name, file := range map[string]struct {
		content string
		options
	}{
		"a list": {content: `Date,Start,End,Role,Ward,Name,Notes
2027-03-27,08:00,20:00,Registrar,4B,Ana Lee,
2027-03-27,20:00,08:00,registrar,4 b,"Ben Ode, Zoë Day",swapped
2027-03-28,8:00,19:59,Registrar,4B,Ben Ode,
2027-03-28,8pm,8 AM,Registrar,4B,Ana Lee,`},
		"semicolons, a mark, a title and merged dates": {content: "\ufeffWard 4B on-call rota;;;\r\n;;;\r\nDate;Shift;Grade;Doctor\r\n" +
			"27.03.2027;0800-2000;SpR;Ana Lee\r\n;2000–0800;SpR;Ben Ode\r\n;;;Zoë Day\r\n28.03.2027;0800-2000;SpR;Ben Ode\r\n;2000-0800;SpR;Ana Lee\r\n" +
			";0800-2000;SHO;Someone Else\r\n;;;\r\nRing switchboard about swaps;;;\r\n", options: options{Means: []string{"SpR=registrar", "SHO=ignore"}}},
		"month first, with a date at each end": {content: `Start,End,Surname,First name
3/27/2027 8:00 AM,3/27/2027 8:00 PM,Lee,Ana
3/27/2027 8:00 PM,3/28/2027 8:00 AM,Ode,Ben
3/27/2027 8:00 PM,3/28/2027 8:00 AM,Day,Zoë
3/28/2027 8:00 AM,3/28/2027 8:00 PM,Ode,Ben
2027-03-28T19:00:00Z,2027-03-29T07:00:00Z,Lee,Ana`, options: options{Role: "registrar", Ward: "4b"}},
		"dates against shifts": {content: "Day,Date,Registrar 4B (08:00-20:00),Registrar 4B night 20:00-08:00,Consultant\n" +
			"Sat,27-Mar,Ana Lee,\"Ben Ode\nZoë Day\",TBC\nSun,28-Mar,Ben Ode,Ana Lee (locum),n/a\n"},
		"headings in two rows": {content: ",4B registrar,\nDate,Day,Night\nSat 27th March,Ana Lee,Ben Ode & Zoë Day\nSun 28th March,Ben Ode,Ana Lee\n",
			options: options{Means: dayAndNight}},
		"dates across": {content: "Ward 4B,,27/03/27,28/03/27\nRegistrar,Day,Ana Lee,Ben Ode\n,Night,Ben Ode / Zoë Day,Ana Lee\n", options: options{Means: dayAndNight}},
		"names against dates, with a key": {content: `4B March 2027
Name,Grade,22,23,24,25,26,27,28,Total
,,Mon,Tue,Wed,Thu,Fri,Sat,Sun,
Ana Lee,Registrar,,,OFF,,A/L,LD,N,2
Ben Ode,Registrar,-,,,,,n,LD,2
Zoë Day,Registrar,,,,,,20:00-08:00,SL,1

Key
LD,Long day,08:00,20:00
N,Night,20:00-08:00`},
		"names under their role": {content: ",Sat 27 Mar,Sun 28 Mar\nRegistrars,,\nAna Lee,D,N\nBen Ode,N,D\nZoë Day,N,\nSHOs,,\nSomeone Else,N,N\n\nD = 08:00-20:00; N = 20:00-08:00",
			options: options{Ward: "4B", Means: []string{"SHOs=ignore"}}},
		"names over their columns": {content: "Date\tAna Lee\tBen Ode\tZoë Day\n27 Mar 2027\tday\tnight\tnight\n28 Mar 2027\tnight\tday\toff\n",
			options: options{Role: "registrar", Ward: "4B", Means: dayAndNight}},
		"windows-1252": {content: "Date,Day,Night\n27/3,Ana Lee,\"Ode, Ben; Day, Zo\xeb\"\n28/3,Ben Ode,Ana Lee\n",
			options: options{Role: "registrar", Ward: "4B", Means: dayAndNight, Encoding: "windows-1252", Commas: rotafile.SurnameFirst}},
		"a workbook's list": {content: workbook(t, []string{"A1:E1", "A3:A4", "A5:A6"}, [][]any{
			{"Registrars, ward 4B"}, {"Date", "From", "To", "Name"},
			{46473, 8.0 / 24, 20.0 / 24, "Ana Lee"}, {nil, 20.0 / 24, 8.0 / 24, "Ben Ode and Zoë Day"},
			{46474, 8.0 / 24, 20.0 / 24, "Ben Ode"}, {nil, 20.0 / 24, 8.0 / 24, "Ana Lee"},
		})},
		"a workbook with two shifts under each date": {content: workbook(t, []string{"B1:C1", "D1:E1"}, [][]any{
			{nil, 46473, nil, 46474}, {nil, "Day", "Night", "Day", "Night"}, {"4B registrar", "Ana Lee", "Ben Ode\nZoë Day", "Ben Ode", "Ana Lee"},
		}), options: options{Means: dayAndNight}},
	} {
		t.Run(name, func(t *testing.T) { assert.ElementsMatch(t, weekend, shiftsIn(t, file.content, file.options)) })
	}
}

func workbook(t testing.TB, merged []string, rows [][]any) string {
	book := excelize.NewFile()
	for i, row := range rows {
		require.NoError(t, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	for _, block := range merged {
		first, last, _ := strings.Cut(block, ":")
		require.NoError(t, book.MergeCell("Sheet1", first, last))
	}
	saved, err := book.WriteToBuffer()
	require.NoError(t, err)
	return saved.String()
}

func TestOtherWaysToKeepARota(t *testing.T) {
	roundTheClock := options{Hours: "08:00-08:00"}
	for name, file := range map[string]struct {
		content string
		want    []string
	}{
		"a run of days shows the order": {"Date,Consultant\n03/01/2027,Ana\n03/02/2027,\n03/03/2027,Ben",
			[]string{"03-01 08:00 24h consultant : Ana", "03-03 08:00 24h consultant : Ben"}},
		"a weekday shows the order": {"Date,Consultant\nTue 02/03/2027,Ana", []string{"03-02 08:00 24h consultant : Ana"}},
		"a name merged over days": {workbook(t, []string{"B2:B3"}, [][]any{{"Date", "ITU consultant"}, {46447, "Ana"}, {46448}}),
			[]string{"03-01 08:00 24h consultant ICU: Ana", "03-02 08:00 24h consultant ICU: Ana"}},
		"numbers and hours in a cell": {"Date,Registrar\n2027-03-01,\"Ana Lee (08:00-14:00) bleep 4410 / Ben Ode <ben@example.org>\n+44 7700 900123\"",
			[]string{"03-01 08:00 6h registrar : Ana Lee 4410", "03-01 08:00 24h registrar : Ben Ode ben@example.org +44 7700 900123"}},
		"one address makes a comma one person's": {"Date,Role,Name,E-mail,Bleep\n2027-03-01,Registrar,\"Lee, Ana\",ana@example.org,44101",
			[]string{"03-01 08:00 24h registrar : Ana Lee ana@example.org 44101"}},
		"a weekend in one row": {"Start date,Start time,End date,End time,Role,Name\n2027-03-05,17:00,2027-03-08,09:00,Consultant,Ana",
			[]string{"03-05 17:00 64h consultant : Ana"}},
		"a first and a last day": {"From,To,Consultant\n2027-03-01,2027-03-02,Ana", []string{"03-01 08:00 24h consultant : Ana", "03-02 08:00 24h consultant : Ana"}},
		"weeks against weekdays": {"Consultants\nWeek commencing,Mon,Tue,Sun\n1 Mar,Ana,,Ben\n8 Mar,,Cai,",
			[]string{"03-01 08:00 24h consultant : Ana", "03-07 08:00 24h consultant : Ben", "03-09 08:00 24h consultant : Cai"}},
		"weeks one under another": {",Mon,Tue,Wed,Thu\nWeek 1,1 Mar,2 Mar,3 Mar,4 Mar\nRegistrar,Ana,,,\n\n,Mon,Tue,Wed,Thu\nWeek 2,8 Mar,9 Mar,10 Mar,11 Mar\nRegistrar,,Ben,,",
			[]string{"03-01 08:00 24h registrar : Ana", "03-09 08:00 24h registrar : Ben"}},
		"a heading between the dates": {"Ward 4B\nDate,Registrar\n2027-03-01,Ana\n\nICU\nDate,Registrar\n2027-03-01,Ben",
			[]string{"03-01 08:00 24h registrar 4B: Ana", "03-01 08:00 24h registrar ICU: Ben"}},
		"a cancelled row": {"Date,Role,Name,Status\n2027-03-01,Registrar,Ana,Cancelled\n2027-03-01,Registrar,Ben,Confirmed", []string{"03-01 08:00 24h registrar : Ben"}},
	} {
		t.Run(name, func(t *testing.T) { assert.ElementsMatch(t, file.want, shiftsIn(t, file.content, roundTheClock)) })
	}
	assert.Len(t, shiftsIn(t, "Week commencing,Consultant\n2027-03-01,Ana\n2027-03-08,Ben", roundTheClock), 14)
}

func TestWhatCouldPageTheWrongPersonIsRefusedWithItsCell(t *testing.T) {
	const list = "Date,Start,End,Role,Ward,Name\n"
	const grid = "Date,Registrar 08:00-20:00\n"
	for content, want := range map[string]string{
		grid + "03/04/2027,Ana":                                             `A2: "03/04/2027" could be day-first or month-first`,
		grid + "13/03/2027,Ana\n14/03/2027,Ana\n03/15/2027,Ben":             `A4: "03/15/2027" is no date`,
		grid + "2027-02-27,Ana\n2027-02-30,Ben":                             `A3: "2027-02-30" is no date`,
		grid + "Mon 2 Mar 2027,Ana":                                         `A2: "Mon 2 Mar 2027" is given as a Monday, but 2 March 2027 is a Tuesday`,
		grid + "2027-03-01,Ana\nEaster,Ben":                                 `A3: "Easter" is not a date`,
		grid + "2072-03-01,Ana":                                             `A2: "2072-03-01" is in 2072`,
		grid + "2027-03-01,\"Lee, Ana\"":                                    `B2: "Lee, Ana" could be a surname and a first name, or two people`,
		grid + "2027-03-01,Ana Lee (sick)":                                  `B2: "Ana Lee (sick)" is not just a name`,
		grid + "2027-03-01,Ana?":                                            `B2: "Ana?" is not just a name`,
		grid + "2027-03-01,#REF!":                                           `B2: "#REF!" is not just a name`,
		grid + "2027-03-01,Zo\xeb":                                          "line 2 is not UTF-8",
		"Ward 9Z\n" + grid + "2027-03-01,Ana":                               `there is no ward "9Z"`,
		list + "2027-03-01,08:00,20:00,Registrar,9Z,Ana":                    `E2: there is no ward "9Z"`,
		list + "2027-03-01,08:00,20:00,SHO,4B,Ana":                          `D2: "SHO" is not a role`,
		list + "2027-03-01,08:00,20:00,,4B,Ana":                             "F2: nothing says which role",
		list + "2027-03-01,9,5,Registrar,4B,Ana":                            `F2: "9 to 5" could be morning or evening`,
		list + "2027-03-01,08:00,,Registrar,4B,Ana":                         "F2: the shift has only one of its start and its end",
		list + "2027-03-01,08:00,25:00,Registrar,4B,Ana":                    `"25:00" is not a time of day`,
		"Date,Registrar 8-8\n2027-03-01,Ana":                                `B1: "8-8" could be morning or evening`,
		"Date,Surgical registrar 08:00-20:00\n2027-03-01,Ana":               `"surgical=ignore"`,
		"Date,Registrar (rest of site)\n2027-03-01,Ana":                     `B1: "Registrar (rest of site)" is not a role`,
		"Date,Registrar\n2027-03-01,Ana":                                    "B2: nothing says when the shift starts and ends",
		"Date,Registrar night\n2027-03-01,Ana":                              `B2: nothing says when "night" starts and ends`,
		"Name,Role,1 Mar,2 Mar\nAna,Registrar,X,X":                          `C2: "X" is not a role, a ward or a shift's hours`,
		"Name,1,2,3,4,5,6,7\nAna,N":                                         `B1: "1" has no month`,
		",1 Mar,2 Mar\nRegistrars\nAna,off,off\nSHOs\nBen,off,off":          `A4: "SHOs" could head the rows below it`,
		"Date,Registrar,Date,Registrar\n1 Mar,Ana,1 Apr,Ben":                "C1: this is a second column of dates",
		"4B and ICU\n" + grid + "2027-03-01,Ana":                            `B3: the title "4B and ICU" names several wards`,
		list + "2027-03-01,08:00,20:00,Registrar,4B,":                       "it puts nobody on any shift",
		"2027-03-01,Ana":                                                    "A1: there is no row of headings",
		"Name,Bleep\nAna,1":                                                 "no column or row of dates",
		" ":                                                                 "it is empty",
		"\xd0\xcf\x11\xe0":                                                  "this is an .xls workbook",
		"PK\x03\x04":                                                        "this is no .xlsx workbook",
		strings.Repeat("a\n", 25_001):                                       "over the limit of 25000 rows",
		grid + strings.Repeat("2027-03-01,Ana/Ben/Cai/Dee/Eli/Fay\n", 3400): "over 20000 shifts",
	} {
		_, err := read(t, content, options{})
		assert.ErrorContains(t, err, want, "%.200s", content)
	}
}

func TestEachSheetMayBeAWards(t *testing.T) {
	book := excelize.NewFile()
	for _, name := range []string{"4B", "ITU", "HDU", "Last year"} {
		_, err := book.NewSheet(name)
		require.NoError(t, err)
		require.NoError(t, book.SetSheetRow(name, "A1", &[]any{"Date", "Registrar 08:00-20:00"}))
		require.NoError(t, book.SetSheetRow(name, "A2", &[]any{46447, "Ana"}))
	}
	saved := func(hidden string) string {
		require.NoError(t, book.SetSheetVisible(hidden, false))
		content, err := book.WriteToBuffer()
		require.NoError(t, err)
		return content.String()
	}
	_, err := read(t, saved("Last year"), options{})
	assert.ErrorContains(t, err, `HDU!B2: other sheets are named after wards, and "HDU" is not`)
	assert.Equal(t, []string{"03-01 08:00 12h registrar 4B: Ana", "03-01 08:00 12h registrar ICU: Ana"}, shiftsIn(t, saved("HDU"), options{}))
}

func calendar(events ...string) string {
	text := "BEGIN:VCALENDAR\nVERSION:2.0\nX-WR-CALNAME:Ward 4B on call\n"
	for _, event := range events {
		text += "BEGIN:VEVENT\n" + strings.ReplaceAll(event, " | ", "\n") + "\nEND:VEVENT\n"
	}
	return strings.ReplaceAll(text+"END:VCALENDAR\n", "\n", "\r\n")
}

func TestACalendarRecursWithItsExceptions(t *testing.T) {
	const nights = "UID:n | DTSTART;TZID=GMT Standard Time:20270323T200000 | DTEND;TZID=GMT Standard Time:20270324T080000"
	assert.ElementsMatch(t, weekend, shiftsIn(t, calendar(
		nights+" | SEQUENCE:1 | SUMMARY:Registrar: Old Version",
		nights+" | SEQUENCE:2 | SUMMARY:Night registrar: Ben Ode\\, Zoë Day | RRULE:FREQ=DAILY;UNTIL=20270328"+
			" | EXDATE;TZID=Europe/London:20270323T200000,20270324T200000 | EXDATE;VALUE=DATE:20270325",
		"UID:n | RECURRENCE-ID:20270326T200000Z | STATUS:CANCELLED",
		"UID:n | RECURRENCE-ID;TZID=/mozilla.org/20050126_1/Europe/London:20270328T200000 | DTSTART:20270328T190000Z | DURATION:PT12H | SUMMARY:Ana Lee - Registrar (4B)",
		"UID:a | DTSTART;TZID=America/New_York:20270327T040000 | DTEND:20270327T200000Z | SUMMARY:Registrar on call Ana Lee",
		"UID:b | DTSTART:20270328T080000 | DTEND:20270328T200000 | SUMMARY:Ben Ode | CATEGORIES:Work,Registrar | LOCATION:Ward 4B",
		"UID:c | DTSTART:20270328T080000 | DTEND:20270328T200000 | SUMMARY:Registrar: Called Off | STATUS:CANCELLED",
		"UID:d | DTSTART:20190328T080000 | DTEND:20190328T200000 | SUMMARY:Christmas party?",
	), options{}))
}

func TestACalendarsAttendeesAndWholeDays(t *testing.T) {
	file := calendar("UID:a | DTSTART;VALUE=DATE:20270301 | DTEND;VALUE=DATE:20270303 | SUMMARY:Consultant on call | LOCATION:ITU" +
		" | ATTENDEE;CN=Ana Lee:mailto:ana@example.org | ATTENDEE;CN=Ben;PARTSTAT=DECLINED:mailto:ben@example.org | ATTENDEE;CUTYPE=ROOM:mailto:room@example.org")
	assert.Equal(t, []string{"03-01 00:00 48h consultant ICU: Ana Lee ana@example.org"}, shiftsIn(t, file, options{}))
	assert.Equal(t, []string{"03-01 08:00 24h consultant ICU: Ana Lee ana@example.org", "03-02 08:00 24h consultant ICU: Ana Lee ana@example.org"},
		shiftsIn(t, file, options{Hours: "08:00-08:00"}))
	assert.Len(t, shiftsIn(t, calendar("UID:a | DTSTART:20270301T080000 | DURATION:P1D | RRULE:FREQ=WEEKLY | SUMMARY:Consultant: Al Day"), options{}), 51)
}

func TestACalendarThatCannotBeTrustedIsRefused(t *testing.T) {
	const times = "UID:a | DTSTART:20270301T080000 | DTEND:20270301T200000 | "
	whole := calendar(times + "SUMMARY:Registrar: Ana")
	for content, want := range map[string]string{
		whole[:len(whole)-15]:                                                  "cut short",
		calendar(times + "SUMMARY:SHO: Ana"):                                   `The event "SHO: Ana" of 20270301: "SHO" is not a role`,
		calendar(times + "SUMMARY:Surgical registrar"):                         `"surgical=ignore"`,
		calendar(times + "SUMMARY:Registrar: Ana | LOCATION:9Z"):               `there is no ward "9Z"`,
		calendar(times + "SUMMARY:Registrar: Ana | RRULE:FREQ=SECONDLY"):       "recurs by the hour or less",
		calendar(times + "RECURRENCE-ID;RANGE=THISANDFUTURE:20270301T080000"):  "split the series",
		calendar("SUMMARY:Registrar: Ana | DTSTART;TZID=Mars:20270301T080000"): `the time zone "Mars" is not known`,
		calendar("SUMMARY:Registrar: Ana | DTSTART:20270301T080000"):           "does not end after it starts",
	} {
		_, err := read(t, content, options{})
		assert.ErrorContains(t, err, want)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("Title\nDate,Start,End,Role,Name\n1 Mar,08:00,20:00,Registrar,Ana\n,,,,Ben")
	f.Add("March\nName,Role,1,2,3,4,5,6,7\n,,Mon,Tue\nAna,Registrar,N\n\nKey\nN,20:00,08:00")
	f.Add(",1 Mar,2 Mar\n,Day,Night\nRegistrar,Ana,Ben")
	f.Add(calendar("UID:a | DTSTART:20270301T080000 | DURATION:P1D | RRULE:FREQ=WEEKLY;COUNT=2 | SUMMARY:Consultant (4B): Ana"))
	f.Fuzz(func(t *testing.T, content string) {
		file, err := read(t, content, options{Hours: "08:00-08:00"})
		if err != nil {
			return
		}
		for _, shift := range file.Shifts {
			assert.True(t, shift.To.After(shift.From) && shift.Role != "" && shift.Person.Name != "", "%+v", shift)
		}
	})
}

// BenchmarkRead reads a year of fifty people's shift codes.
func BenchmarkRead(b *testing.B) {
	rows := [][]any{{"Name", "Role"}}
	for day := range 365 {
		rows[0] = append(rows[0], 46447+day)
	}
	for person := range 50 {
		row := []any{fmt.Sprintf("Synthetic %c%c", 'A'+person/26, 'a'+person%26), "Registrar"}
		for day := range 365 {
			row = append(row, []string{"day", "night"}[(day+person)%2])
		}
		rows = append(rows, row)
	}
	content := workbook(b, nil, rows)
	for b.Loop() {
		file, err := read(b, content, options{Means: dayAndNight})
		require.NoError(b, err)
		require.Len(b, file.Shifts, 50*365)
	}
}
