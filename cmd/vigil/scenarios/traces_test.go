package scenarios_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// stores are the whole contents of each table, of the search indices and of each bucket, with nothing left compressed.
type stores map[string][]byte

func readStores(ward *wardtest.Ward) stores {
	all := stores{}
	for _, table := range column[string](ward, "SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition") {
		all[table] = bytes.Join(column[[]byte](ward, fmt.Sprintf("SELECT convert_to(whole::text, 'UTF8') FROM %s whole", table)), nil)
	}
	for _, answer := range column[[]byte](ward, "SELECT response FROM idempotency_keys WHERE compressed") {
		plain, err := s2.Decode(nil, answer)
		require.NoError(ward.T, err)
		all["idempotency_keys"] = append(all["idempotency_keys"], plain...)
	}
	for _, id := range column[uuid.UUID](ward, "SELECT id FROM inbound_messages") {
		require.NoError(ward.T, ward.DB.InTx(ward.T.Context(), func(tx *postgres.Tx) error {
			message, err := inbox.LockMessage(ward.T.Context(), tx, id)
			all["inbound_messages"] = append(all["inbound_messages"], message.Raw...)
			return err
		}))
	}

	indices := ward.Settings["SEARCH"] + "/" + ward.Settings["SEARCH_PREFIX"] + "*"
	require.Equal(ward.T, http.StatusOK, wardtest.Fetch(ward.T, "POST", indices+"/_refresh", "").Status)
	found := wardtest.Fetch(ward.T, "GET", indices+"/_search?size=10000", "")
	require.Equal(ward.T, http.StatusOK, found.Status, found.Body)
	all["search"] = []byte(found.Body)

	for _, setting := range []string{"LAKE_BUCKET", "SUMMARY_BUCKET", "REPORT_BUCKET", "SUBMISSION_BUCKET"} {
		all.readBucket(ward, setting)
	}
	return all
}

func (all stores) readBucket(ward *wardtest.Ward, setting string) {
	bucket, err := s3.Open(ward.Settings["S3"], ward.Settings[setting])
	require.NoError(ward.T, err)
	keys, err := bucket.List(ward.T.Context(), "", "", 10_000)
	require.NoError(ward.T, err)
	for _, key := range keys {
		content, err := bucket.Get(ward.T.Context(), key)
		if errors.Is(err, s3.ErrNotFound) {
			continue
		}
		require.NoError(ward.T, err)
		store := setting
		if strings.HasSuffix(key, ".parquet") {
			store, _, _ = strings.Cut(key, "/date=")
			content = valuesOfParquet(ward, content)
		}
		all[store] = slices.Concat(all[store], []byte(key), content)
	}
}

func valuesOfParquet(ward *wardtest.Ward, content []byte) (values []byte) {
	reader := parquet.NewReader(bytes.NewReader(content))
	rows := make([]parquet.Row, 1)
	for {
		read, err := reader.ReadRows(rows)
		for _, value := range slices.Concat(rows[:read]...) {
			values = value.AppendBytes(values)
		}
		if errors.Is(err, io.EOF) {
			return values
		}
		require.NoError(ward.T, err)
	}
}

func column[Value any](ward *wardtest.Ward, query string) []Value {
	rows, err := ward.DB.Query(ward.T.Context(), query)
	require.NoError(ward.T, err)
	values, err := pgx.CollectRows(rows, pgx.RowTo[Value])
	require.NoError(ward.T, err)
	return values
}

// with lists the stores that have any of some texts: as text, as an id's 16 bytes, or as Postgres writes the bytes of either.
func (all stores) with(texts ...string) (found []string) {
	var spellings [][]byte
	for _, text := range texts {
		spellings = append(spellings, []byte(text), hex.AppendEncode(nil, []byte(text)))
		if id, err := uuid.Parse(text); err == nil {
			spellings = append(spellings, id[:], hex.AppendEncode(nil, id[:]))
		}
	}
	for name, content := range all {
		if slices.ContainsFunc(spellings, func(spelling []byte) bool { return bytes.Contains(content, spelling) }) {
			found = append(found, name)
		}
	}
	return found
}
