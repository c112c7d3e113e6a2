package web

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/vigil-health/vigil/internal/problem"
)

// CheckQuery refuses an address whose query has text that Postgres cannot store.
func CheckQuery(r *http.Request) error { return checkText(reflect.ValueOf(r.URL.Query())) }

// checkText refuses, anywhere in a request, the strings that Postgres cannot store.
func checkText(value reflect.Value) error {
	switch value.Kind() {
	case reflect.String:
		if text := value.String(); strings.IndexByte(text, 0) >= 0 {
			return problem.Invalid("", "contains a NUL byte")
		} else if !utf8.ValidString(text) {
			return problem.Invalid("", "is not valid UTF-8")
		}
	case reflect.Pointer, reflect.Interface:
		return checkText(value.Elem())
	case reflect.Slice:
		for i := 0; i < value.Len() && value.Type().Elem().Kind() != reflect.Uint8; i++ {
			if err := checkText(value.Index(i)); err != nil {
				return problem.Within(fmt.Sprintf("[%d]", i), err)
			}
		}
	case reflect.Map:
		for key, entry := range value.Seq2() {
			if err := cmp.Or(checkText(key), problem.Within(key.String(), checkText(entry))); err != nil {
				return err
			}
		}
	case reflect.Struct:
		for field, entry := range value.Fields() {
			if !field.IsExported() {
				continue
			}
			if err := checkText(entry); err != nil {
				name, _, _ := strings.Cut(cmp.Or(field.Tag.Get("json"), field.Tag.Get("query"), field.Tag.Get("header"), field.Tag.Get("path")), ",")
				return problem.Within(name, err)
			}
		}
	default:
	}
	return nil
}
