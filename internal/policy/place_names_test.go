package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/policy"
)

func TestAWardIsFoundByAnyOfItsNamesAndItsSites(t *testing.T) {
	hospital := parse(t, `
sites:
  North: {also: [RAL01], time_zone: Europe/London}
  South: {time_zone: America/New_York, rules: {freshness: 2h}}
wards:
  ICU: {site: ral01, also: [ITU, 12], rules: {freshness: 1h}}
  7A: {site: North}
  7A (South): {}
  North day unit: {site: North, also: [DU]}
  South day unit: {site: South, also: [DU, ICU]}
paging:
  wards: {itu: {callback: ext 4410}, 9C (South): {shadow: true}}
`)
	for written, want := range map[string]string{
		"i c u": "ICU", "\u200bItu\u00a0": "ICU", "12": "ICU", "ITU (ral01)": "ICU", "7a(north)": "7A", "7a (SOUTH)": "7A (South)",
		"DU (North)": "North day unit", "DU (South)": "South day unit", "ICU (South)": "South day unit",
	} {
		require.NotNil(t, hospital.Ward(written), written)
		assert.Equal(t, want, hospital.Ward(written).Name)
		assert.Equal(t, hospital.For(want).Rules.Freshness, hospital.Rules.In(clinical.KeyOfWard(written)).Freshness, written)
	}
	assert.Nil(t, hospital.Ward("DU"), "it could be either site's")
	assert.Nil(t, hospital.Ward("ITU (South)"))
	assert.Equal(t, "ext 4410", hospital.For("ICU").Paging.Callback)
	assert.Equal(t, "America/New_York", hospital.For("7A (South)").TimeZone.String())
	assert.Equal(t, "America/New_York", hospital.For("9C (South)").TimeZone.String())
}

func TestANameThatCouldMeanTwoPlacesIsRefused(t *testing.T) {
	const sites = "sites: {North: {}, South: {}}\n"
	for text, want := range map[string]string{
		"wards:\n  ICU: {}\n  HDU: {also: [icu]}":                                      `line 3: wards.HDU.also: "icu" is already a name of ICU`,
		"sites:\n  North: {also: [south]}\n  South: {}":                                `line 2: sites.North.also: "south" is already a name of the site South`,
		sites + "wards:\n  7A: {site: North}\n  7A (North): {}":                        `line 3: wards.7A: "7A (North)" would mean both`,
		sites + "wards:\n  A: {site: North, also: [X]}\n  B: {site: North, also: [x]}": `line 4: wards.B: "x (North)" would mean both`,
		sites + "wards:\n  7A (South): {site: North}":                                  "line 3: wards.7A (South).site: the ward's name says that it is at South",
		"wards:\n  ICU: {also: [3.10]}":                                                "line 2: YAML reads 3.10 as a number",
		"wards:\n  ICU: {also: [' ']}":                                                 "line 2: wards.ICU.also[0]",
		"wards:\n  ICU: {also: [a, b, c, d, e, f, g, h, i, j, k]}":                     "at most 10",
	} {
		_, err := policy.Parse(text)
		assert.ErrorContains(t, err, want)
	}
}
