// Package serverurl reads the URLs of servers, into which people paste passwords as they were issued.
package serverurl

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

const (
	host = `(\[[^\]@]*\]|[^:/?#@,\[]*)(:\d*)?`
	// An @ is taken only in the value of a parameter.
	pathAndQuery = `(/[^?#@]*)?(\?[^=#@]*(=[^#]*)?)?`
)

var (
	hasScheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*://)(?s:(.*))$`)
	// location is what follows the password. Postgres takes several hosts.
	location = regexp.MustCompile(`^` + host + `(,` + host + `)*` + pathAndQuery + `$`)
	// couldBeAPath is true of "USER:PASSWORD@HOST/NAME", which is a whole address if the name has an @ in it.
	couldBeAPath = regexp.MustCompile(`^[^/?#]*@[^/?#@]*/`)
)

var errUnclear = errors.New("the URL is not clearly SCHEME://USER:PASSWORD@HOST:PORT/PATH; " +
	"in a password or a path, write @ as %40, / as %2F, # as %23, ? as %3F and % as %25")

// Escape percent-encodes the user and the password, unless they already are. Its error quotes nothing.
// Text that is no URL comes back as it is.
func Escape(address string) (string, error) {
	parts := hasScheme.FindStringSubmatch(address)
	if parts == nil || location.MatchString(parts[2]) {
		return address, nil
	}
	scheme := parts[1]
	rest := parts[2]
	for at, char := range rest {
		if char != '@' || !location.MatchString(rest[at+1:]) {
			continue
		}
		if couldBeAPath.MatchString(rest[:at]) {
			return "", errUnclear
		}
		return scheme + userOf(rest[:at]).String() + rest[at:], nil
	}
	return "", errUnclear
}

// Parse is url.Parse after Escape. Its error quotes nothing.
func Parse(address string) (*url.URL, error) {
	escaped, err := Escape(address)
	if err != nil {
		return nil, err
	}
	parsed, err := url.Parse(escaped)
	if err != nil {
		return nil, errUnclear
	}
	return parsed, nil
}

func userOf(text string) *url.Userinfo {
	name, password, hasPassword := strings.Cut(text, ":")
	if !hasPassword {
		return url.User(unescaped(name))
	}
	return url.UserPassword(unescaped(name), unescaped(password))
}

// unescaped takes text with a % that starts no escape to be as it was issued.
func unescaped(text string) string {
	plain, err := url.PathUnescape(text)
	if err != nil {
		return text
	}
	return plain
}
