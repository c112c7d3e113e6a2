// Package tlsconfig makes TLS settings from PEM files.
package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// Files are the flags of one end of a TLS connection.
type Files struct {
	CA   string `type:"path" placeholder:"FILE" help:"Authorities that vouch for the other end."`
	Cert string `type:"path" placeholder:"FILE" help:"Vigil's certificate."`
	Key  string `type:"path" placeholder:"FILE" help:"The certificate's key."`
}

// Given reports whether any file is named.
func (f Files) Given() bool { return f != Files{} }

// Client trusts the system's authorities unless others are named.
func (f Files) Client() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.Cert != "" || f.Key != "" {
		certificate, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return nil, fmt.Errorf("load the certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if f.CA != "" {
		authorities, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", f.CA)
		}
	}
	return config, nil
}

// Server demands a certificate of every client if authorities are named.
func (f Files) Server() (*tls.Config, error) {
	config, err := f.Client()
	if err != nil {
		return nil, err
	}
	if len(config.Certificates) == 0 {
		return nil, errors.New("a listener needs a certificate and its key")
	}
	if config.RootCAs != nil {
		config.ClientCAs = config.RootCAs
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, nil
}
