package broker

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// tlsFor gives the TLS settings for one node. As in the library, the URL's cacertfile, certfile,
// keyfile and server_name_indication count only where the Dialer has no settings of its own.
func (d *Dialer) tlsFor(uri amqp.URI) (*tls.Config, error) {
	if config := d.TLS(); config != nil {
		config.ServerName = cmp.Or(config.ServerName, uri.Host)
		return config, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: cmp.Or(uri.ServerName, uri.Host)}
	if uri.CACertFile != "" {
		pem, err := os.ReadFile(uri.CACertFile)
		if err != nil {
			return nil, fmt.Errorf("the URL's cacertfile: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(pem)
	}
	if uri.CertFile != "" && uri.KeyFile != "" {
		certificate, err := tls.LoadX509KeyPair(uri.CertFile, uri.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("the URL's certfile and keyfile: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// withoutTLS gives url the scheme amqp. The socket does the encrypting, because it must see
// plain frames, so the library must not add TLS of its own.
func withoutTLS(url string) string {
	_, rest, _ := strings.Cut(url, ":")
	return "amqp:" + rest
}
