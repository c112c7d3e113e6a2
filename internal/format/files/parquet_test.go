package files_test

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/testkit/memorytest"
)

func parquetOf[T any](t *testing.T, rows []T, options ...parquet.WriterOption) string {
	var file bytes.Buffer
	require.NoError(t, parquet.Write(&file, rows, options...))
	return file.String()
}

var nine = time.Date(2026, time.May, 1, 9, 0, 0, 0, time.UTC)

func TestParquetIsReadInEveryCodec(t *testing.T) {
	type long struct {
		MRN     int64     `parquet:"mrn"`
		Tags    []string  `parquet:"tags,list"`
		Time    time.Time `parquet:"time,timestamp(microsecond)"`
		Measure string    `parquet:"measure,dict"`
		Value   *float64  `parquet:"value,optional"`
		Deleted bool      `parquet:"deleted"`
	}
	rows := []long{
		{7, []string{"a", "b"}, nine, "hr", new(71.0), false}, {7, nil, nine, "rr", nil, false}, {7, nil, nine, "spo2", new(math.NaN()), false},
		{7, nil, nine, "hr", new(171.0), true}, {7, nil, nine, "ph", new(7.125), false},
	}
	for _, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Brotli, &parquet.Lz4Raw} {
		file := parquetOf(t, rows, parquet.Compression(codec), parquet.MaxRowsPerRowGroup(2))
		for _, content := range []string{file, zipped(t, file)} {
			collection := read(t, "decimal: comma", content)
			assert.Empty(t, collection.Rejections, codec)
			assert.Equal(t, []string{"7 2026-05-01T09:00 heart_rate 71", "7 2026-05-01T09:00 ph 7.125"}, readings(collection), codec)
		}
		collection := read(t, "", file[:len(file)-3])
		assert.Contains(t, said(collection.Rejections), "cut short")
	}
}

func TestParquetsTypesKeepTheirMeaning(t *testing.T) {
	type column struct {
		node  parquet.Node
		value any
	}
	const sinceMidnight, julianDay = int64(10 * time.Hour), 2_461_162
	local := nine.Add(time.Hour)
	instant := column{parquet.Timestamp(parquet.Millisecond), nine.UnixMilli()}
	double := column{parquet.Leaf(parquet.DoubleType), 36.800000000000004}
	for name, columns := range map[string]map[string]column{
		"milliseconds": {"time": instant, "temp_c": {parquet.Leaf(parquet.FloatType), float32(36.8)}},
		"nanoseconds":  {"time": {parquet.Timestamp(parquet.Nanosecond), nine.UnixNano()}, "temp_c": {parquet.Decimal(2, 9, parquet.Int32Type), int32(3680)}},
		"local":        {"time": {parquet.TimestampAdjusted(parquet.Microsecond, false), local.UnixMicro()}, "temp_c": double},
		"INT96":        {"time": {parquet.Leaf(parquet.Int96Type), deprecated.Int96{uint32(sinceMidnight & math.MaxUint32), uint32(sinceMidnight >> 32), julianDay}}, "temp_c": double},
		"a date and a time": {
			"date": {parquet.Date(), int32(nine.Unix() / 86400)}, "time": {parquet.Time(parquet.Nanosecond), sinceMidnight},
			"temp_c": {parquet.Decimal(1, 4, parquet.FixedLenByteArrayType(2)), [2]byte{1, 112}},
		},
	} {
		columns["mrn"] = column{parquet.String(), "A"}
		group := parquet.Group{}
		for header, c := range columns {
			group[header] = c.node
		}
		schema := parquet.NewSchema("readings", group)
		var row parquet.Row
		for i, field := range schema.Fields() {
			row = append(row, parquet.ValueOf(columns[field.Name()].value).Level(0, 0, i))
		}
		var file bytes.Buffer
		writer := parquet.NewWriter(&file, schema)
		_, err := writer.WriteRows([]parquet.Row{row})
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		collection := read(t, "time: {zone: Europe/London}", file.String())
		assert.Equal(t, []string{"A 2026-05-01T09:00 temperature 36.8"}, readings(collection), "%s: %s", name, said(collection.Rejections))
	}
}

func TestOtherFormatsPastALimitAreRefusedBeforeTheyAreParsed(t *testing.T) {
	memorytest.SkipUnderRace(t)
	type wide struct{ MRN, Time, HR, RR, SBP, DBP, MAP, SpO2, GCS, CRT int32 }
	for limit, content := range map[string]string{
		"5000000 readings for":          aResult + strings.Repeat("OBX|\r", 5_000_000),
		"1000000 patients":              aResult + numbered(1_000_000, "PID|1||%d\r"),
		"5000000 readings for one":      workbookOf(t, strings.Repeat(`<row><c r="C1"><v>7</v></c></row>`, 5_000_001), ""),
		"1000000 FHIR":                  strings.Repeat(`{"resourceType": "Patient"}`+"\n", 1_000_001),
		"limit of 5000000 readings for": parquetOf(t, make([]wide, 625_001), parquet.Compression(&parquet.Snappy)),
	} {
		path := write(t, content)
		var err error
		allocated := memorytest.Allocated(func() { _, err = files.Read([]string{path}, &files.Profile{}, now) })
		assert.ErrorContains(t, err, limit)
		assert.Less(t, allocated, 200, limit)
	}
}
