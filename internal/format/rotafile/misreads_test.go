package rotafile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
)

const (
	dayColumn = "Date,Registrar 08:00-20:00\n"
	listHead  = "Date,Start,End,Role,Name,"
	anasRow   = "\n2027-03-01,08:00,20:00,Registrar,Ana,"
	bensRow   = "\n2027-03-01,08:00,20:00,Registrar,Ben,"
	bensDay   = "03-01 08:00 12h registrar : Ben"
)

func TestARemarkIsNotTakenForAPerson(t *testing.T) {
	for _, text := range []string{
		"A/L", "AL", "Bank Holiday", "same", "Ana Lee - off", "Ana Lee A/L", "Ana Lee am / Ben Ode pm", "Ana Lee covering Ben Ode",
		"Ana Lee → Ben Ode", "Ana Lee [off]", "\"Ana Lee\nstudy day\"", "Ana Lee then Ben Ode", "Ana Lee til 2", "Ana Lee w/ Ben Ode", "Ana Lee - nights",
	} {
		_, err := read(t, dayColumn+"2027-03-01,"+text, options{})
		assert.ErrorContains(t, err, "is not just a name", text)
	}
	for _, name := range []string{"Al Green", "AL GREEN", "Ana Al-Sayed", "AM", "Zoë Day"} {
		assert.Equal(t, []string{"03-01 08:00 12h registrar : " + name}, shiftsIn(t, dayColumn+"2027-03-01,"+name, options{}))
	}
	assert.Len(t, shiftsIn(t, dayColumn+"2027-03-01,Bo Holiday", options{Means: []string{"Bo Holiday=Bo Holiday"}}), 1)
}

func TestWhatIsBesideAShiftBearsOnIt(t *testing.T) {
	for name, file := range map[string]struct {
		content string
		want    []string
	}{
		"no cover":             {dayColumn + "2027-03-01,Ben\n2027-03-02,No cover", []string{bensDay}},
		"a status of leave":    {listHead + "Status" + anasRow + "Annual Leave" + anasRow + "OFF" + bensRow + "Confirmed", []string{bensDay}},
		"a shift of leave":     {listHead + "Shift" + anasRow + "Sickness" + anasRow + "Holiday" + bensRow + "LD", []string{bensDay}},
		"a note about another": {listHead + "Notes" + bensRow + "Covering Ana who is sick", []string{bensDay}},
		"a table of leave":     {"Registrar 08:00-20:00\nDate,Name\n2027-03-01,Ben\n\nAnnual leave\nDate,Name\n2027-03-01,Ana", []string{bensDay}},
		"wards, oddly headed":  {listHead + "Based at" + bensRow + "ITU", []string{"03-01 08:00 12h registrar ICU: Ben"}},
		"a bleep in a heading": {"Date,Registrar 08:00-20:00 (bleep 4410)\n2027-03-01,Ben", []string{bensDay + " 4410"}},
		"a bleep for each post": {"Date,Registrar 08:00-20:00,Bleep,Consultant 08:00-20:00,Bleep,Nurse in charge 08:00-20:00\n2027-03-01,Ben,4410,Ana,5520,Cai",
			[]string{bensDay + " 4410", "03-01 08:00 12h consultant : Ana 5520", "03-01 08:00 12h nurse in charge : Cai"}},
		"a night that is shared": {"Date,Registrar 20:00-08:00\n2027-03-01,Ana (20:00-02:00) / Ben (02:00-08:00)",
			[]string{"03-01 20:00 6h registrar : Ana", "03-02 02:00 6h registrar : Ben"}},
		"a night's end date": {"Start date,End date,Shift,Role,Name\n2027-03-01,2027-03-02,20:00-08:00,Registrar,Ana", []string{"03-01 20:00 12h registrar : Ana"}},
		"days of hand-over": {"From,To,Consultant 08:00-08:00\n2027-03-01,2027-03-03,Ana\n2027-03-03,2027-03-04,Ben",
			[]string{"03-01 08:00 24h consultant : Ana", "03-02 08:00 24h consultant : Ana", "03-03 08:00 24h consultant : Ben"}},
		"a weekend": {"Week commencing,Consultant weekend 08:00-08:00\n2027-03-01,Ana", []string{"03-06 08:00 24h consultant : Ana", "03-07 08:00 24h consultant : Ana"}},
		"a week's end, and a run of weekdays": {"Week ending,Consultant Tue-Thu 08:00-08:00\n2027-03-07,Ana",
			[]string{"03-02 08:00 24h consultant : Ana", "03-03 08:00 24h consultant : Ana", "03-04 08:00 24h consultant : Ana"}},
	} {
		t.Run(name, func(t *testing.T) { assert.ElementsMatch(t, file.want, shiftsIn(t, file.content, options{})) })
	}
}

func TestWhatCastsDoubtOnAShiftIsRefused(t *testing.T) {
	const first = "Registrar 08:00-20:00\nDate,Name\n2027-03-01,Ben\n\n"
	for content, want := range map[string]string{
		listHead + "Notes" + anasRow + "SICK - Ben covering": `F2: "SICK - Ben covering" may mean that they are not on`,
		listHead + "Kind" + anasRow + "Annual Leave":         `F2: "Annual Leave" may mean that they are not on`,
		listHead + "Status" + anasRow + "Swapped out":        `F2: "Swapped out" may mean that they are not on`,
		listHead + "Name" + anasRow + "Ben":                  "F1: this is a second column of names",
		"Date,Registrar night 8:00-8:30\n2027-03-01,Ana":     "B2: this night starts in the morning",
		first + "Nights\nDate,Name\n2027-03-01,Ana":          `B7: nothing says when "nights" starts and ends`,
		first + "SHOs\nDate,Name\n2027-03-01,Ana":            `A5: "SHOs" is not a role`,
	} {
		_, err := read(t, content, options{})
		assert.ErrorContains(t, err, want, content)
	}
	assert.Len(t, shiftsIn(t, listHead+"Notes"+anasRow+"Off site", options{Means: []string{"Off site="}}), 1)
	assert.Equal(t, []string{bensDay}, shiftsIn(t, first+"SHOs\nDate,Name\n2027-03-01,Ana", options{Means: []string{"SHOs=ignore"}}))
}

func TestAWorkbooksLeaveAndCrossingOutPutNobodyOn(t *testing.T) {
	book := excelize.NewFile()
	for sheet, name := range map[string]string{"Sheet1": "Ben", "Annual Leave 2027": "Ana"} {
		_, err := book.NewSheet(sheet)
		require.NoError(t, err)
		require.NoError(t, book.SetSheetRow(sheet, "A1", &[]any{"Date", "Registrar 08:00-20:00"}))
		require.NoError(t, book.SetSheetRow(sheet, "A2", &[]any{46447, name}))
	}
	saved := func() string {
		content, err := book.WriteToBuffer()
		require.NoError(t, err)
		return content.String()
	}
	assert.Equal(t, []string{bensDay}, shiftsIn(t, saved(), options{}))

	struck, err := book.NewStyle(&excelize.Style{Font: &excelize.Font{Strike: true}})
	require.NoError(t, err)
	require.NoError(t, book.SetCellStyle("Sheet1", "B2", "B2", struck))
	_, err = read(t, saved(), options{})
	assert.ErrorContains(t, err, `Sheet1!B2: "Ben" is crossed out`)

	require.NoError(t, book.SetCellStyle("Sheet1", "B2", "B2", 0))
	require.NoError(t, book.SetCellRichText("Sheet1", "B2", []excelize.RichTextRun{{Text: "Ana", Font: &excelize.Font{Strike: true}}, {Text: " Ben"}}))
	_, err = read(t, saved(), options{})
	assert.ErrorContains(t, err, `Sheet1!B2: "Ana Ben" is crossed out`)
}

func TestACalendarsOwnWordsAndOrganiserAreNotPeople(t *testing.T) {
	event := func(lines string) string {
		return "BEGIN:VCALENDAR\nVERSION:2.0\nX-WR-CALNAME:Registrar\nBEGIN:VEVENT\nUID:1\nDTSTART:20270301T080000Z\nDTEND:20270301T200000Z\n" + lines + "\nEND:VEVENT\nEND:VCALENDAR"
	}
	assert.Equal(t, []string{bensDay}, shiftsIn(t, event("SUMMARY:Ben on call"), options{}))
	assert.Empty(t, shiftsIn(t, event("SUMMARY:Canceled: Ben"), options{}))

	invited := event("SUMMARY:On call\nORGANIZER:mailto:maker@example.org\nATTENDEE;CN=Maker:mailto:maker@example.org\nATTENDEE;CN=Ben:mailto:ben@example.org")
	_, err := read(t, invited, options{})
	assert.ErrorContains(t, err, `"Maker" made the event`)
	assert.Equal(t, []string{bensDay + " ben@example.org"}, shiftsIn(t, invited, options{Means: []string{"Maker=ignore"}}))
	assert.Len(t, shiftsIn(t, invited, options{Means: []string{"Maker=Maker"}}), 2)
}
