package postgres

import (
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// host is one of those in the URL, as the ways to try it: with TLS and without, for example.
type host []*pgconn.FallbackConfig

func (h host) is(other *host) bool {
	return other != nil && h[0].Host == (*other)[0].Host && h[0].Port == (*other)[0].Port
}

func hostsOf(config *pgx.ConnConfig) (hosts []host) {
	first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	hosts = []host{{first}}
	for _, way := range config.Fallbacks {
		last := &hosts[len(hosts)-1]
		if (host{way}).is(last) {
			*last = append(*last, way)
		} else {
			hosts = append(hosts, host{way})
		}
	}
	return hosts
}

func setHosts(config *pgx.ConnConfig, hosts ...host) {
	ways := slices.Concat(hosts...)
	config.Host = ways[0].Host
	config.Port = ways[0].Port
	config.TLSConfig = ways[0].TLSConfig
	config.Fallbacks = ways[1:]
}

func only(hosts []host, wanted *host) []host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h host) bool { return !h.is(wanted) })
}

func without(hosts []host, unwanted *host) []host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h host) bool { return h.is(unwanted) })
}
