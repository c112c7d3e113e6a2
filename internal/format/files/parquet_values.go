package files

import (
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/format/notation"
)

// withoutOffset leaves a time to the table's zone.
const withoutOffset = "2006-01-02 15:04:05.999999999"

// parquetText gives the function that writes a column's values as a table in text would have them.
func parquetText(kind parquet.Type) func(parquet.Value) string {
	var meaning format.LogicalTypeValue
	if logical := kind.LogicalType(); logical != nil {
		meaning = logical.Value
	}
	switch meaning := meaning.(type) {
	case *format.TimestampType:
		layout := withoutOffset
		if meaning.IsAdjustedToUTC {
			layout = time.RFC3339Nano
		}
		return func(v parquet.Value) string { return sinceEpoch(v, meaning.Unit).Format(layout) }
	case *format.TimeType:
		return func(v parquet.Value) string { return sinceEpoch(v, meaning.Unit).Format("15:04:05.999999999") }
	case *format.DateType:
		return func(v parquet.Value) string {
			return time.Unix(0, 0).UTC().AddDate(0, 0, int(v.Int32())).Format(time.DateOnly)
		}
	case *format.DecimalType:
		return func(v parquet.Value) string { return decimalText(v, meaning.Scale) }
	case *format.UUIDType:
		return func(v parquet.Value) string { return uuid.UUID(v.ByteArray()).String() }
	case *format.IntType:
		if !meaning.IsSigned {
			return unsignedText
		}
	}
	return plainText
}

func plainText(v parquet.Value) string {
	// A double keeps 15 digits of a decimal, and the rest is noise.
	const doubleDigits = 15
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.FormatBool(v.Boolean())
	case parquet.Int32, parquet.Int64:
		return strconv.FormatInt(integer(v), 10)
	case parquet.Int96:
		return julianTime(v).Format(withoutOffset)
	case parquet.Float:
		return floatText(float64(v.Float()), 'f', -1, 32)
	case parquet.Double:
		return floatText(v.Double(), 'g', doubleDigits, 64)
	default:
		return trim(string(v.ByteArray()))
	}
}

func integer(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func unsignedText(v parquet.Value) string {
	if v.Kind() == parquet.Int32 {
		return strconv.FormatUint(uint64(v.Uint32()), 10)
	}
	return strconv.FormatUint(v.Uint64(), 10)
}

func floatText(number float64, style byte, digits, bits int) string {
	if math.IsNaN(number) {
		return ""
	}
	return notation.Unmistakable(strconv.FormatFloat(number, style, digits, bits))
}

func decimalText(v parquet.Value, scale int32) string {
	const mostDigits, mostBytes = 76, 32
	unscaled := big.NewInt(integer(v))
	if v.Kind() == parquet.ByteArray || v.Kind() == parquet.FixedLenByteArray {
		twosComplement := v.ByteArray()
		unscaled.SetBytes(twosComplement)
		if len(twosComplement) > 0 && twosComplement[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(twosComplement))))
		}
	}
	if scale < 0 || scale > mostDigits || unscaled.BitLen() > 8*mostBytes {
		return "a decimal of too many digits"
	}
	return notation.Unmistakable(decimal.NewFromBigInt(unscaled, -scale).String())
}

func sinceEpoch(v parquet.Value, unit format.TimeUnit) time.Time {
	step := unit.Value.Duration()
	perSecond := int64(time.Second / step)
	return time.Unix(integer(v)/perSecond, integer(v)%perSecond*int64(step)).UTC()
}

// julianTime reads the timestamps of Spark and Hive: nanoseconds into a day, and then its Julian number.
func julianTime(v parquet.Value) time.Time {
	const epochDay = 2_440_588
	words := v.Int96()
	nanoseconds := int64(words[1])<<32 | int64(words[0])
	return time.Unix(0, nanoseconds).UTC().AddDate(0, 0, int(words[2])-epochDay)
}
