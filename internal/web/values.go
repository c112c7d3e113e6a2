package web

import (
	"encoding/json"
	"path"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Scalar is a JSON number, boolean or string, kept as it was written: a float would move a value at a band's edge.
type Scalar string

// UnmarshalJSON keeps the literal, without a string's quotes.
func (s *Scalar) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = Scalar(data)
	return nil
}

// Schema describes a Scalar to OpenAPI.
func (Scalar) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{AnyOf: []*huma.Schema{{Type: huma.TypeNumber}, {Type: huma.TypeString}, {Type: huma.TypeBoolean}}}
}

// describeValues speaks for the clinical types, which know nothing of OpenAPI.
func describeValues(schemas huma.Registry) {
	schemas.RegisterTypeAlias(reflect.TypeFor[clinical.Value](), reflect.TypeFor[Scalar]())
	schemas.RegisterTypeAlias(reflect.TypeFor[clinical.Bound](), reflect.TypeFor[Scalar]())
}

// schemaName puts the package before a type from outside the API's own, since two packages may use one name.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name := huma.DefaultSchemaNamer(t, hint)
	owner := path.Base(t.PkgPath())
	if owner == "api" || owner == "web" || !strings.Contains(t.PkgPath(), "/internal/") {
		return name
	}
	return strings.ToUpper(owner[:1]) + owner[1:] + name
}
