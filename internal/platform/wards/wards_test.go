package wards_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type hospital struct {
	t      testing.TB
	db     *postgres.DB
	policy *policy.Policy
}

func open(t testing.TB, yaml string) *hospital {
	h := &hospital{t: t, db: testenv.Database(t)}
	h.apply(yaml)
	return h
}

func (h *hospital) apply(yaml string) {
	var err error
	h.policy, err = policy.Parse(yaml)
	require.NoError(h.t, err)
}

// register takes places as WARD or WARD@SITE.
func (h *hospital) register(places ...string) (names []string) {
	for _, place := range places {
		ward, site, _ := strings.Cut(place, "@")
		var name string
		assert.NoError(h.t, h.db.InTx(h.t.Context(), func(tx *postgres.Tx) (err error) {
			name, err = wards.Register(h.t.Context(), tx, h.policy, ward, site)
			return err
		}))
		names = append(names, name)
	}
	return names
}

func (h *hospital) spellings(typed string) []string {
	found, err := wards.Find(h.t.Context(), h.db, h.policy, typed)
	require.NoError(h.t, err)
	return found.Spellings()
}

const twoSites = `
sites: {North: {also: [RAL01]}, South: {}}
wards:
  ICU: {site: North, also: [ITU]}
  7A: {site: North}
  Theatres: {also: [OT]}
  South renal: {site: South, also: [Theatres (South)]}
`

func TestEachWardHasOneName(t *testing.T) {
	t.Parallel()
	h := open(t, "")
	for name, test := range map[string]struct{ policy, sent, want string }{
		"the first spelling":              {"", " Süd  5a; SÜD5A; süd\u00a05 a; \u200b", "Süd 5a; Süd 5a; Süd 5a; "},
		"full-width and composed letters": {"", "5A@North; ５Ａ; ５ａ（north）; Süd; Su\u0308d", "5A; 5A; 5A; Süd; Süd"},
		"two sites":                       {"", "7A; 7a@North; 7a@south; 7A@NORTH; 7a(South); 7A (north)", "7A; 7A; 7A (SOUTH); 7A; 7A (SOUTH); 7A"},
		"a second site that was typed":    {"", "7A; 7A (South); 7A@SOUTH; 7A@NORTH", "7A; 7A (South); 7A (South); 7A"},
		"a name that Vigil sent":          {"", "7A@N; 7A@S; 7A (S)@S; 7A (N)@N", "7A; 7A (S); 7A (S); 7A"},
		"brackets":                        {"", "3@A; 3 (Surgical)@A; 3@B (East); 3 (b (east))", "3; 3 (Surgical); 3 (B (EAST)); 3 (B (EAST))"},
		"the policy's names":              {twoSites, "itu; icu@ral01; ITU@north; ot", "ICU; ICU; ICU; Theatres"},
		"a key of paging.wards":           {"paging: {wards: {icu: {shadow: true}}}", "ICU; icu", "ICU; ICU"},
		"the other site comes first":      {twoSites, "7a@SOUTH; 7a@NORTH; 7a; ITU@South", "7A (South); 7A; 7A; ITU (South)"},
		"a site's code that is not known": {twoSites, "ICU@MAIN; ITU@main; ICU@ANNEX", "ICU; ICU; ICU (ANNEX)"},
		"until the site itself is heard":  {twoSites, "ICU@ANNEX; ICU@North; ICU@ANNEX", "ICU; ICU; ICU (ANNEX)"},
		"a ward that is not listed":       {twoSites, "9C@RAL01; 9c@North; 9c@south", "9C; 9C; 9C (South)"},
		"by way of two other names":       {twoSites, "OT@North; OT@South; OT@South", "Theatres; South renal; South renal"},
	} {
		_, err := h.db.Exec(t.Context(), "DELETE FROM wards")
		require.NoError(t, err)
		h.apply(test.policy)
		assert.Equal(t, test.want, strings.Join(h.register(strings.Split(test.sent, "; ")...), "; "), name)
	}
}

func TestTheRotaLeavesAWardsSpellingToItsFirstStay(t *testing.T) {
	t.Parallel()
	h := open(t, "")
	for _, typed := range []string{"4b", "4 b", "4b (south)"} {
		require.NoError(t, h.db.InTx(t.Context(), func(tx *postgres.Tx) error {
			_, err := wards.RegisterForRota(t.Context(), tx, h.policy, typed)
			return err
		}))
	}
	assert.Equal(t, []string{"4B", "4B (SOUTH)", "4B"}, h.register("4B", "4B@South", "4b"))
	assert.Equal(t, []string{"4B", "4b"}, h.spellings("4b"))
	assert.Equal(t, []string{"4B (SOUTH)", "4b (south)"}, h.spellings("4B(South)"))
}

func TestSendersThatMeetANewWardTogetherAgree(t *testing.T) {
	t.Parallel()
	h := open(t, "")
	for round := range 10 {
		places := []string{"a%d@N", "A%d@n", "a %d@S", "A %d@s"}
		names := make([]string, len(places))
		var senders sync.WaitGroup
		for i, place := range places {
			senders.Go(func() { names[i] = h.register(fmt.Sprintf(place, round))[0] })
		}
		senders.Wait()
		assert.Equal(t, names[0], names[1])
		assert.Equal(t, names[2], names[3])
		assert.NotEqual(t, names[0], names[2])
	}
}

func TestAFilterFindsWhatWasStoredUnderEarlierNames(t *testing.T) {
	t.Parallel()
	h := open(t, "")
	h.register("icu@NORTH", "ITU", "icu@SOUTH", "9C@NORTH", "9C@RAL01", "4B")
	h.apply(twoSites)
	assert.Equal(t, []string{"ICU", "9C"}, h.register("icu", "9C@RAL01"))
	assert.ElementsMatch(t, []string{"ICU", "icu", "ITU"}, h.spellings("i t u"))
	assert.ElementsMatch(t, []string{"9C", "9C (RAL01)"}, h.spellings("9c"))
	assert.Equal(t, []string{"icu (SOUTH)"}, h.spellings("ICU (South)"))
	assert.Equal(t, []string{"no where"}, h.spellings(" no  where"))
	assert.Empty(t, h.spellings(""))

	h.apply("")
	assert.Equal(t, []string{"ICU", "icu"}, h.spellings("icu"), "the policy's spelling outlives it")
}

func TestThePolicyCanTakeABareNameFromTheSiteThatHadIt(t *testing.T) {
	t.Parallel()
	h := open(t, "")
	h.register("7A@SOUTH", "7A@NORTH")
	h.apply(twoSites)
	assert.Equal(t, []string{"7A (South)", "7A", "7A (South)"}, h.register("7A@SOUTH", "7A@NORTH", "7A@SOUTH"))
}

func TestANameSplitsIntoWardAndSite(t *testing.T) {
	t.Parallel()
	h := open(t, twoSites)
	h.register("7A@RAL01", "7A@SOUTH", "7A@annex", "3 (Surgical)@RAL01", "4B")
	known, err := wards.ReadAll(t.Context(), h.db, h.policy)
	require.NoError(t, err)
	for name, want := range map[string]string{
		"7A": "7A@RAL01", "7A (South)": "7A@SOUTH", "7A (ANNEX)": "7A@annex", "3 (Surgical)": "3 (Surgical)@RAL01",
		"4B": "4B@", "ICU": "ICU@North", "9C (South)": "9C@South",
	} {
		ward, site := known.Split(name)
		assert.Equal(t, want, ward+"@"+site)
	}
}

func BenchmarkRegisterAKnownWard(b *testing.B) {
	for _, size := range []int{10, 2000} {
		h := open(b, twoSites)
		for i := range size {
			h.register(fmt.Sprintf("Ward %d@North", i))
		}
		b.Run(fmt.Sprint(size, " wards"), func(b *testing.B) {
			for b.Loop() {
				h.register("ward 7@RAL01")
			}
		})
	}
}
