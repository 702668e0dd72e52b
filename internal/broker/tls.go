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
		config.ServerName = uri.Host
		return config, nil
	}
	if uri.CertFile == "" || uri.KeyFile == "" {
		uri.CertFile, uri.KeyFile = "", "" // The library too ignores one without the other.
	}
	config, err := loadTLS(pemFile{"the URL's cacertfile", uri.CACertFile}, pemFile{"the URL's certfile", uri.CertFile}, pemFile{"keyfile", uri.KeyFile})
	if err != nil {
		return nil, err
	}
	config.ServerName = cmp.Or(uri.ServerName, uri.Host)
	return config, nil
}

// pemFile is what an error calls a file, and its path, which may be empty.
type pemFile struct{ name, path string }

func loadTLS(authorities, certificate, key pemFile) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authorities.path != "" {
		pem, err := os.ReadFile(authorities.path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", authorities.name, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: %s holds no PEM certificate", authorities.name, authorities.path)
		}
	}
	if certificate.path != "" || key.path != "" {
		pair, err := tls.LoadX509KeyPair(certificate.path, key.path)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", certificate.name, key.name, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// withoutTLS gives url the scheme amqp. The socket does the encrypting, because it must see
// plain frames, so the library must not add TLS of its own.
func withoutTLS(url string) string {
	_, rest, _ := strings.Cut(url, ":")
	return "amqp:" + rest
}
