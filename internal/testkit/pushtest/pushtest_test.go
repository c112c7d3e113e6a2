package pushtest_test

import (
	"crypto/ecdh"
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/pushtest"
)

func TestDecryptsTheExampleOfRFC8291(t *testing.T) {
	decode := func(text string) []byte {
		decoded, err := base64.RawURLEncoding.DecodeString(text)
		require.NoError(t, err)
		return decoded
	}
	private, err := ecdh.P256().NewPrivateKey(decode("q1dXpw3UpT5VOmu_cf_v6ih07Aems3njxI-JWgLcM94"))
	require.NoError(t, err)
	content, err := pushtest.Decrypt(decode("DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A_"+
		"yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN"), private, decode("BTBZMqHH6r4Tts7J_aSIgg"))
	require.NoError(t, err)
	assert.Equal(t, "When I grow up, I want to be a watermelon", string(content))
}
