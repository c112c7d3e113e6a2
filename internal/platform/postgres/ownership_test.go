package postgres_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	queryStart = regexp.MustCompile(`(?m)^-- name: `)
	tableWrite = regexp.MustCompile(`(?:INSERT INTO|UPDATE|DELETE FROM) ([a-z_]+)`)
)

// sources are the repository's hand-written files of one kind, by path, without tests.
func sources(t *testing.T, extension string) map[string]string {
	root, texts := os.DirFS("../../.."), map[string]string{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != extension || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(root, name)
		texts[name] = string(text)
		return err
	}))
	return texts
}

// A capability is the folder above a package of queries.
func TestEachTableIsWrittenByOneCapability(t *testing.T) {
	tableOwners, writeOwners := map[string]string{}, map[string]string{}
	for file, text := range sources(t, ".sql") {
		queries := path.Dir(file)
		if !strings.HasSuffix(queries, "db") {
			continue
		}
		owner := path.Dir(queries)
		for _, query := range queryStart.Split(text, -1)[1:] {
			for _, write := range tableWrite.FindAllStringSubmatch(query, -1) {
				table := write[1]
				if earlier, isOwned := tableOwners[table]; isOwned {
					assert.Equal(t, earlier, owner, "two capabilities write %s", table)
				}
				tableOwners[table] = owner
				writeOwners[strings.Fields(query)[0]] = owner
			}
		}
	}
	require.Equal(t, "internal/intake", tableOwners["reading_sets"])

	for file, text := range sources(t, ".go") {
		for query, owner := range writeOwners {
			// A call follows the constructor, as in intakedb.New(tx).SaveEncounter(…), or takes the query's own parameters.
			usesIt := strings.Contains(text, path.Base(owner)+"db.") && (strings.Contains(text, ")."+query+"(") || strings.Contains(text, "db."+query+"Params"))
			assert.False(t, usesIt && !strings.HasPrefix(file, owner+"/"), "%s runs %s, which is for %s alone", file, query, owner)
		}
	}
}
