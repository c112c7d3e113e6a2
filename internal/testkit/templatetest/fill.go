package templatetest

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/shopspring/decimal"
)

// filler makes values of any type, from fully populated to nearly empty.
type filler struct {
	random  *rand.Rand
	samples Samples
	words   map[string][]string
	// field is the name of the one that is being filled.
	field string
	// emptiness is the chance that a field of the current value is left at its zero.
	emptiness float64
}

func (f filler) make(of reflect.Type) any {
	f.emptiness = pick(f.random, []float64{0, 0.05, 0.2, 0.5})
	value := reflect.New(of).Elem()
	f.populate(value)
	return value.Interface()
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func (f filler) populate(value reflect.Value) {
	if samples := f.samples[value.Type()]; len(samples) > 0 {
		value.Set(reflect.ValueOf(pick(f.random, samples)))
		return
	}
	switch target := value.Addr().Interface().(type) {
	case *time.Time:
		*target = time.Now().Add(pick(f.random, []time.Duration{-400 * 24 * time.Hour, -time.Hour, time.Hour}))
	case *decimal.Decimal:
		*target = decimal.NewFromInt(f.random.Int64N(100))
	default:
		f.populateKind(value)
	}
}

func (f filler) populateKind(value reflect.Value) {
	switch kind := value.Kind(); {
	case kind == reflect.Bool:
		value.SetBool(f.random.IntN(2) == 0)
	case kind == reflect.String:
		value.SetString(pick(f.random, slices.Concat(f.words[f.field], []string{"text"})))
	case value.CanInt():
		value.SetInt(1 + f.random.Int64N(3))
	case value.CanUint():
		value.SetUint(1 + f.random.Uint64N(3))
	case value.CanFloat():
		value.SetFloat(f.random.Float64())
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		f.populate(value.Elem())
	case kind == reflect.Array:
		f.populate(value.Index(0))
	case kind == reflect.Slice:
		for range pick(f.random, []int{1, 1, 2, 2, 5}) {
			value.Set(reflect.Append(value, f.populated(value.Type().Elem())))
		}
	case kind == reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(f.populated(value.Type().Key()), f.populated(value.Type().Elem()))
	case kind == reflect.Struct:
		f.populateFields(value)
	}
}

func (f filler) populated(of reflect.Type) reflect.Value {
	value := reflect.New(of).Elem()
	f.populate(value)
	return value
}

func (f filler) populateFields(value reflect.Value) {
	for field, content := range value.Fields() {
		isRequired := field.Anonymous && field.Type.Kind() == reflect.Struct || len(f.samples[field.Type]) > 0
		if isRequired || f.random.Float64() >= f.emptiness {
			f.field = field.Name
			// By its address, since the methods that templates call also read unexported fields.
			f.populate(reflect.NewAt(field.Type, content.Addr().UnsafePointer()).Elem())
		}
	}
}
