package search

import (
	"context"
	"errors"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/vigil-health/vigil/internal/platform/version"
)

// oldest brought require_alias. Every OpenSearch descends from it.
var oldest = version.Oldest{Server: "Elasticsearch", Release: "7.10"}

// CheckVersion fails with version.TooOld, or because the server cannot be asked.
func (s *Server) CheckVersion(ctx context.Context) error {
	info, err := call[struct {
		Version struct{ Number, Distribution string }
		Tagline string
	}](ctx, s, esapi.InfoRequest{})
	if refused, answered := errors.AsType[refusal](err); answered && refused.Status/100 == 4 {
		return nil // Vigil's account need not be allowed to ask
	}
	if err != nil {
		return err
	}
	if info.Version.Distribution == "opensearch" || strings.Contains(info.Tagline, "OpenSearch") {
		return nil
	}
	return oldest.Check(info.Version.Number)
}
