package files_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/testkit/memorytest"
)

const mebibyte = 1 << 20

var aPulse = strings.Join(strings.Fields(pulse("1", "final", "Patient/p", 72)), "")

// workbookOf has one sheet, which starts with the header of a table of pulses.
func workbookOf(t *testing.T, rows, shared string) string {
	const links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	link := func(kind, target string) string {
		return fmt.Sprintf(`<Relationship Id="%s" Type="%s/%[1]s" Target="%[3]s"/>`, kind, links, target)
	}
	const root = ` xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main" xmlns:r="` + links + `">`
	const linksRoot = `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">`
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, text := range map[string]string{
		"_rels/.rels":                linksRoot + link("officeDocument", "xl/workbook.xml") + "</Relationships>",
		"xl/_rels/workbook.xml.rels": linksRoot + link("worksheet", "/xl/worksheets/sheet1.xml") + link("sharedStrings", "sharedStrings.xml") + "</Relationships>",
		"xl/workbook.xml":            "<workbook" + root + `<sheets><sheet name="Ward" sheetId="1" r:id="worksheet"/></sheets></workbook>`,
		"xl/sharedStrings.xml":       "<sst" + root + "<si><t>mrn</t></si><si><r><t>ti</t></r><r><t>me</t></r><rPh><t>x</t></rPh></si>" + shared + "</sst>",
		"xl/worksheets/sheet1.xml": "<worksheet" + root + `<sheetData><row><c t="s"><v>0</v></c><c t="s"><v>1</v></c><c t="inlineStr"><is><t>h_x0072_</t></is></c></row>` +
			`<row><c t="str"><f>"p"</f><v>p</v></c><c t="d"><v>2025-03-04T08:00:00Z</v></c><c><v>72</v></c></row>` + rows + "</sheetData></worksheet>",
	} {
		part, err := archive.Create(name)
		require.NoError(t, err)
		_, err = io.WriteString(part, text)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return packed.String()
}

func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestAFileCostsLittleMemoryWhateverItsShape(t *testing.T) {
	memorytest.SkipUnderRace(t)
	const message = "MSH|^~\\&|LAB|MAIN|||202503040800+0000||ORU^R01|1|P|2.5.1\rPID|1||p\rOBX|1|NM|8867-4^^LN||72|/min|||||F\r"
	components := strings.TrimSuffix(aPulse, "}") + `,"component":[` + strings.Repeat("{},", 150_000) + "{}]}\n"
	for name, c := range map[string]struct {
		content        string
		readings, most int
		rejection      string
	}{
		"blank lines":        {aPulse + strings.Repeat("\n", 16*mebibyte) + aPulse, 1, 8, ""},
		"an endless string":  {aPulse + "\n" + `{"a":"` + strings.Repeat("x", 40*mebibyte), 1, 150, "limit of 16 MiB"},
		"endless keys":       {`{"resourceType":"Bundle",` + strings.Repeat(`"a":0,`, mebibyte) + "\"entry\":[]}\n" + aPulse, 1, 100, "limit of 2000 keys"},
		"empty components":   {components + aPulse, 1, 20, "limit of 20000"},
		"an array cut short": {"[" + strings.Repeat("{},", mebibyte), 0, 8, "cut short"},
		"endless HL7":        {message + strings.Repeat("|", 40*mebibyte) + "\r" + message, 1, 160, "at most 4194304 bytes"},
		"a million columns":  {strings.Repeat(strings.Repeat(",", mebibyte/4)+"x\n", 12), 0, 100, "limit of 2000 columns"},
		"shared strings":     {workbookOf(t, "", strings.Repeat("<si/>", 300_000)), 1, 50, ""},
		"an endless tag":     {workbookOf(t, "<row "+strings.Repeat(`a="" `, mebibyte)+"/>", ""), 0, 100, "limit of 1 MiB"},
		"one string, often": {
			workbookOf(t, "<row>"+strings.Repeat(`<c t="s"><v>2</v></c>`, 1000)+"</row>", "<si><t>"+strings.Repeat("x", 30_000)+"</t></si>"), 0, 8, "limit of 1 MiB",
		},
	} {
		path := write(t, c.content)
		var collection *files.Collection
		allocated := memorytest.Allocated(func() { collection = readPaths(t, "", path) })
		t.Logf("%s: %d MiB", name, allocated)
		assert.Less(t, allocated, c.most, name)
		assert.Len(t, readings(collection), c.readings, name)
		assert.Contains(t, said(collection.Rejections), c.rejection, name)
		assert.Equal(t, c.rejection == "", len(collection.Rejections) == 0, name)
	}
}

func TestALargeBundleIsReadAnEntryAtATime(t *testing.T) {
	attachment := func(size int) string {
		return `{"resource": {"resourceType": "Binary", "data": "` + strings.Repeat("x", size) + `"}}`
	}
	bundle := func(size int) string {
		return `{"entry": [{"resource": ` + strings.Replace(aPulse, "Patient/p", "urn:uuid:1", 1) + `}, ` + attachment(size) + `, {}, ` +
			`{"fullUrl": "urn:uuid:1", "resource": ` + strings.ReplaceAll(patient, "\n", "") + `}], "note": "]}\"", "resourceType": "Bundle"}`
	}
	want := []string{"A 2025-03-04T08:00 heart_rate 72"}
	for _, content := range []string{bundle(1), bundle(mebibyte), "[" + bundle(mebibyte) + "]", "\n" + bundle(mebibyte) + "\r\n" + bundle(1)} {
		collection := read(t, "", content)
		assert.Equal(t, want, readings(collection))
		assert.Len(t, collection.Rejections, 1)
		assert.Contains(t, said(collection.Rejections), "entry[2]: it has no resource")
	}

	collection := read(t, "", "[ "+bundle(1)+", "+bundle(16*mebibyte)+"]")
	assert.Contains(t, said(collection.Rejections), "over the limit of 16 MiB")
	assert.Contains(t, collection.Tally.Lines(), "FHIR Patient: 2 (2 named patients or stays)")

	collection = read(t, "", strings.TrimSuffix(bundle(mebibyte), "}"))
	assert.Contains(t, said(collection.Rejections), "not JSON")
	assert.Zero(t, collection.Count())
}

func TestOneTimeHasALimitThatRepeatsDoNotCountToward(t *testing.T) {
	const header = "mrn,time,hr\nA,2025-03-04 08:00,72\n"
	collection := read(t, "", header+strings.Repeat("A,2025-03-04 08:00,72\n", 50_000)+numbered(20_001, "B,2025-03-04 08:00,80.%05d\n"))
	assert.Equal(t, []string{"A 2025-03-04T08:00 heart_rate 72"}, readings(collection))
	assert.Contains(t, said(collection.Rejections), `none of patient "B"'s readings`)
}

func TestTheTimesWithinASecondShareThatLimit(t *testing.T) {
	collection := read(t, "", "mrn,time,hr\n"+numbered(20_001, "A,2025-03-04T08:00:00.%06dZ,80\n"))
	assert.Zero(t, collection.Count())
	assert.Contains(t, said(collection.Rejections), "one second has more than the limit of 20000")
}

func TestATablePastALimitIsRefusedBeforeItIsParsed(t *testing.T) {
	memorytest.SkipUnderRace(t)
	for limit, content := range map[string]string{
		"5000000 readings": "mrn,time" + strings.Repeat(",hr", 1000) + "\n" + strings.Repeat(`"A,B",2025-03-04 08:00`+strings.Repeat(",7", 1000)+"\n", 5001),
		"1000000 patients": "mrn;time;hr\n" + numbered(1_000_001, "%d;2025-03-04;\"72\"\n"),
		"100000 spellings": "mrn,time,measure,value,unit\n" + numbered(100_001, "A,2025-03-04 08:00,hr,refused,u%d\n"),
	} {
		path := write(t, content)
		var err error
		allocated := memorytest.Allocated(func() { _, err = files.Read([]string{path}, &files.Profile{}, now) })
		assert.ErrorContains(t, err, limit)
		assert.Less(t, allocated, 100, limit)
	}
}

func TestRowsThatGiveNoReadingsCountTowardNoLimit(t *testing.T) {
	quoted := `A,2025-03-04 08:00,hr,72,/min,"` + numbered(100_001, "B,,hr,7,%d\n") + `"`
	assert.Equal(t, 1, read(t, "", "mrn,time,measure,value,unit,comment\n"+quoted).Count())
}

func TestAHeldRowDoesNotKeepItsLine(t *testing.T) {
	path := write(t, "mrn,time,hr,comment\n"+strings.Repeat("A,99:99,200,"+strings.Repeat("x", 100_000)+"\n", 200))
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc >> 20)
	}
	before := heap()
	collection, err := files.Read([]string{path}, &files.Profile{Live: true}, now)
	require.NoError(t, err)
	assert.Less(t, heap()-before, 5)
	assert.Len(t, collection.Patients[0].Held, 200)
}

func TestWhatIsKeptUntilTheEndHasALimit(t *testing.T) {
	untimed := "mrn,time" + strings.Repeat(",hr", 1000) + "\n" + strings.Repeat("A,99:99"+strings.Repeat(",200", 1000)+"\n", 101)
	_, err := files.Read([]string{write(t, untimed)}, &files.Profile{Live: true}, now)
	assert.ErrorContains(t, err, "limit of 100000 results to be held")
}

func TestTheAccountOfAFileIsShort(t *testing.T) {
	kinds := strings.NewReplacer("0", "a", "1", "b", "2", "c", "3", "d", "4", "e", "5", "f", "6", "g", "7", "h", "8", "i", "9", "j")
	lines := read(t, "", kinds.Replace(numbered(1000, `{"resourceType": "T%d"}`+"\n"))).Tally.Lines()
	assert.Len(t, lines, 201)
	assert.Contains(t, lines, "Other kinds: 800 (800 had nothing that Vigil tracks)")
}

func TestAProfileIsMeasuredBeforeItIsDecoded(t *testing.T) {
	_, err := files.LoadProfile(write(t, "codes: "+strings.Repeat("[", 1000)+strings.Repeat("]", 1000)))
	assert.ErrorContains(t, err, "limit of 16 levels")
}

func TestWhatSeveralFilesAddUpToIsRefusedBeforeAnyIsParsed(t *testing.T) {
	memorytest.SkipUnderRace(t)
	table := "mrn,time" + strings.Repeat(",hr", 1000) + "\n" + strings.Repeat("A,2025-03-04 08:00"+strings.Repeat(",7", 1000)+"\n", 2500)
	message := "MSH|^~\\&|LAB|MAIN|||202503040800+0000||ORU^R01|1|P|2.5.1\rPID|1||p\rOBX|1|NM|8867-4^^LN||72|/min|||||F\r"
	units := func(prefix string) string {
		return "mrn,time,measure,value,unit\n" + numbered(50_001, "A,2025-03-04 08:00,hr,refused,"+prefix+"%d\n")
	}
	for limit, contents := range map[string][]string{"5000000 readings": {table, table, message}, "100000 spellings": {units("a"), units("b")}} {
		var paths []string
		for _, content := range contents {
			paths = append(paths, write(t, content))
		}
		var err error
		allocated := memorytest.Allocated(func() { _, err = files.Read(paths, &files.Profile{}, now) })
		assert.ErrorContains(t, err, limit)
		assert.Less(t, allocated, 50, limit)
	}
}

func TestADayOfVolumesHasALimit(t *testing.T) {
	var table strings.Builder
	table.WriteString("mrn,time,urine\nA,2025-03-04T08:00:00Z,50\n")
	for i := range 5_001 {
		at := time.Date(2025, 3, 4, 0, 0, 0, 0, time.UTC).Add(time.Duration(i) * 500 * time.Millisecond)
		fmt.Fprintf(&table, "B,%s,1\n", at.Format(time.RFC3339Nano))
	}
	collection := read(t, "", table.String())
	assert.Equal(t, 1, collection.Count())
	assert.Contains(t, said(collection.Rejections), "one day has more than the limit of 5000 volumes")
}

func TestACrowdedPatientIsDroppedBeforeTheirVersionsAreSettled(t *testing.T) {
	collection := read(t, "", "mrn,time,hr,status\n"+numbered(20_001, "A,2025-03-04 08:00,80.%05d,final\n")+"A,2025-03-04 08:00,81,corrected\n")
	assert.Zero(t, collection.Count())
	assert.Contains(t, said(collection.Rejections), "limit of 20000")
}
