package dial_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/paging/dial"
)

func TestNumbersAsPeopleWriteThem(t *testing.T) {
	for _, typed := range []string{
		"+447400123456", "07400 123456", "07400-123-456", "(07400) 123456", "+44 (0)7400 123456", "(+44) 7400 123456", "0044 7400 123456",
		"7400123456", "447400123456", "'07400123456", " 07400\u00a0123456 ", "\u202a+44 7400\u2011123456\u202c", "０７４００１２３４５６",
		"Mob: 07400 123456", "tel:+447400123456", "07400 123456 (mobile)",
		"07400 123456 / 4410", "+44 7400 123456 / 4410", "bleep 4410, 07400 123456", "07400 123456 (bleep 4410)", "07400 123456 or 07400 654321",
	} {
		number, err := dial.Parse(typed, "GB")
		assert.NoError(t, err, typed)
		assert.EqualValues(t, "+447400123456", number, typed)
	}
	for typed, home := range map[string]dial.Country{"(201) 555-0123": "US", "1.201.555.0123": "US", "+1 201 555 0123": "GB", "+12015550123": ""} {
		number, err := dial.Parse(typed, home)
		assert.NoError(t, err, typed)
		assert.EqualValues(t, "+12015550123", number, typed)
	}
	number, err := dial.Parse("0151/23456789", "DE")
	require.NoError(t, err)
	assert.EqualValues(t, "+4915123456789", number)
	_, err = dial.Parse("+44 7700 900123", "GB")
	assert.NoError(t, err, "in a range that the library does not know")
}

func TestBleepsAndBrokenNumbersAreNeverDialled(t *testing.T) {
	for _, home := range []dial.Country{"GB", "US", "DE", ""} {
		for _, typed := range []string{
			"", "4410", "2222", "999", "911", "#4410", "301234", "bleep 4410", "ext 4410", "via switchboard", "+44", "+44 7400 123", "+44 7400 12345",
			"+44 121 234 5678 ext 4410", "+44 121 234 5678 x12", "4.474E+11", "+1 800 FLOWERS", "+44 7400 123456 7400 123456",
		} {
			number, err := dial.Parse(typed, home)
			assert.Error(t, err, "%q in %q was read as %s", typed, home, number)
		}
	}
	_, err := dial.Parse("07400 123456", "")
	assert.Error(t, err, "with no country")
	_, err = dial.Parse("07400 123456", "US")
	assert.Error(t, err, "in another country")
	_, err = dial.Parse("555 0123", "US")
	assert.Error(t, err, "with no area code")
}

func TestCountries(t *testing.T) {
	country, err := dial.ParseCountry("uk")
	require.NoError(t, err)
	assert.EqualValues(t, "GB", country)
	_, err = dial.ParseCountry("44")
	assert.ErrorContains(t, err, "two-letter code")
	assert.EqualValues(t, "GB", dial.Number("+447400123456").Country())
}
