package channels

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
)

// commonOptions are those that every channel has.
var commonOptions = []string{"name", "detail", "reaches", "ward", "role"}

// Address is a channel's URL, without the options that every channel has.
type Address struct {
	*url.URL
	Name escalation.Channel
}

// take removes some keys from the query. The rest stays as it was written, since a service may have signed it.
func (a Address) take(keys ...string) (url.Values, error) {
	taken := url.Values{}
	var rest []string
	for pair := range strings.SplitSeq(a.RawQuery, "&") {
		key, escaped, _ := strings.Cut(pair, "=")
		if !slices.Contains(keys, key) {
			rest = append(rest, pair)
			continue
		}
		// Unlike a form's, a + here is a plus, as in a telephone number.
		value, err := url.PathUnescape(escaped)
		if err != nil {
			return nil, fmt.Errorf("in the option %s, write %% as %%25", key)
		}
		if strings.TrimSpace(value) == "" {
			return nil, fmt.Errorf("the option %s is empty", key)
		}
		taken.Add(key, strings.TrimSpace(value))
	}
	a.RawQuery = strings.Join(rest, "&")
	return taken, nil
}

// Options reads the query, and refuses a key that is not known.
func (a Address) Options(known ...string) (url.Values, error) {
	rest := Address{URL: &url.URL{RawQuery: a.RawQuery}}
	options, err := rest.take(known...)
	if err == nil && strings.Trim(rest.RawQuery, "&") != "" {
		err = fmt.Errorf("it has an option other than %s", strings.Join(slices.Concat(known, commonOptions), ", "))
	}
	return options, err
}

// Service is where the service's API is: the option api, or else the usual place.
func (a Address) Service(usual string) (string, error) {
	options, err := Address{URL: &url.URL{RawQuery: a.RawQuery}}.take("api")
	if err != nil {
		return "", err
	}
	if options.Has("api") {
		usual = options.Get("api")
	}
	service, err := url.Parse(usual)
	if err != nil {
		return "", errNotPrivate
	}
	return strings.TrimRight(usual, "/"), checkPrivate(service)
}

// web is the URL without the first word of its scheme, as https://… is of teams+https://….
func (a Address) web() *url.URL {
	web := *a.URL
	_, web.Scheme, _ = strings.Cut(a.Scheme, "+")
	return &web
}

var errNotPrivate = errors.New("the service's address must have a host and use https, unless it is on loopback")

// checkPrivate keeps pages and secrets from crossing a network in the clear.
func checkPrivate(service *url.URL) error {
	host := service.Hostname()
	isLoopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	if service.Scheme == "https" && host != "" || service.Scheme == "http" && isLoopback {
		return nil
	}
	return errNotPrivate
}
