// Package seal encrypts the secrets that Vigil keeps for other systems.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
)

// With gives the cipher of a key. It makes its own nonces, so pass it none.
func With(key string) cipher.AEAD {
	sum := sha256.Sum256([]byte(key))
	// Neither fails for a key of this size.
	block, _ := aes.NewCipher(sum[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
