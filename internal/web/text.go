package web

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/vigil-health/vigil/internal/problem"
)

// CheckQuery refuses an address whose query has text that Postgres cannot store.
func CheckQuery(r *http.Request) error { return checkText(reflect.ValueOf(r.URL.Query())) }

// ReadForm parses a posted form, and refuses one that is cut short or has text that Postgres cannot store.
func ReadForm(r *http.Request) (url.Values, error) {
	if err := r.ParseForm(); err != nil {
		return nil, problem.Invalid("", "the form is too long, or could not be read")
	}
	return r.PostForm, checkText(reflect.ValueOf(r.PostForm))
}

// checkText refuses, anywhere in a request, the strings that Postgres cannot store.
func checkText(value reflect.Value) error {
	switch value.Kind() {
	case reflect.String:
		return checkString(value.String())
	case reflect.Pointer, reflect.Interface:
		return checkText(value.Elem())
	case reflect.Slice:
		return checkElements(value)
	case reflect.Map:
		return checkEntries(value)
	case reflect.Struct:
		return checkFields(value)
	default:
		return nil
	}
}

func checkString(text string) error {
	if strings.IndexByte(text, 0) >= 0 {
		return problem.Invalid("", "contains a NUL byte")
	}
	if !utf8.ValidString(text) {
		return problem.Invalid("", "is not valid UTF-8")
	}
	return nil
}

func checkElements(slice reflect.Value) error {
	if slice.Type().Elem().Kind() == reflect.Uint8 {
		return nil // bytes are not text
	}
	for i := range slice.Len() {
		if err := checkText(slice.Index(i)); err != nil {
			return problem.Within(fmt.Sprintf("[%d]", i), err)
		}
	}
	return nil
}

func checkEntries(entries reflect.Value) error {
	for key, entry := range entries.Seq2() {
		if err := checkText(key); err != nil {
			return err
		}
		if err := checkText(entry); err != nil {
			return problem.Within(key.String(), err)
		}
	}
	return nil
}

func checkFields(record reflect.Value) error {
	for i := range record.NumField() {
		content := record.Field(i)
		if !content.CanInterface() {
			continue // it is not exported
		}
		if err := checkText(content); err != nil {
			field := record.Type().Field(i)
			tag := cmp.Or(field.Tag.Get("json"), field.Tag.Get("query"), field.Tag.Get("header"), field.Tag.Get("path"))
			name, _, _ := strings.Cut(tag, ",")
			return problem.Within(name, err)
		}
	}
	return nil
}
