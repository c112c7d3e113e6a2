package devices

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Services are the push services to which Vigil will post: each a host, with its port unless that is 443, or "*." and a domain.
// An endpoint is a user's input, so without them a user could have Vigil call any server that it can reach.
type Services []string

// WellKnown are the services of Chrome and its kin, Firefox, Safari and Edge.
var WellKnown = Services{"fcm.googleapis.com", "updates.push.services.mozilla.com", "*.push.apple.com", "*.notify.windows.com"}

var (
	servicePattern = regexp.MustCompile(`^(?:\*\.[a-z\d-]+\.)?[a-z\d.-]+(?::\d+)?$`)
	hostPattern    = regexp.MustCompile(`^[a-z\d.-]+(?::\d+)?$`)
)

// ParseServices reads a list with commas, in which "usual" stands for the well-known ones.
func ParseServices(list string) (Services, error) {
	var services Services
	for service := range strings.SplitSeq(strings.ToLower(list), ",") {
		switch {
		case service == "usual":
			services = append(services, WellKnown...)
		case servicePattern.MatchString(service):
			services = append(services, strings.TrimSuffix(service, ":443"))
		default:
			return nil, fmt.Errorf("%.60q must be a host, such as push.example.org or *.example.org", service)
		}
	}
	return services, nil
}

// Check refuses an endpoint that is not on one of the services. Its errors give the host alone, since the path is a secret.
func (s Services) Check(endpoint string) error {
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.User != nil || !hostPattern.MatchString(parsed.Host) {
		return errors.New("must be the address that the browser gave for its push service")
	}
	host := parsed.Host
	if parsed.Scheme == "https" {
		host = strings.TrimSuffix(host, ":443")
	}
	if !slices.ContainsFunc(s, func(service string) bool { return covers(service, host) }) {
		return fmt.Errorf("this browser's push service, %.100s, is not one that Vigil is set to trust", host)
	}
	address, _ := netip.ParseAddr(parsed.Hostname()) // a name is no loopback address
	isLocal := parsed.Scheme == "http" && address.IsLoopback()
	if parsed.Scheme != "https" && !isLocal {
		return errors.New("a push service must be reached by https")
	}
	return nil
}

func covers(service, host string) bool {
	if domain, isWildcard := strings.CutPrefix(service, "*"); isWildcard {
		return strings.HasSuffix(host, domain)
	}
	return host == service
}
