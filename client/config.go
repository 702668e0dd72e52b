package client

import (
	"time"

	"github.com/kelseyhightower/envconfig"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// DefaultTimeout is longer than the agent waits for the management API, so that its own error comes first.
const DefaultTimeout = 45 * time.Second

// Config says how to reach the broker. The zero value suits a broker on this machine as it is first installed.
type Config struct {
	// URL names the broker, the login and the control vhost; for a cluster several, separated by commas.
	URL string
	// Name is the agents' WARRENER_NAME.
	Name string
	// CAFile holds PEM certificates to trust in place of the system's. CertFile and KeyFile are a client certificate.
	CAFile, CertFile, KeyFile string
	// ManagementURL is the management API, if it is not on the usual port of the same hosts.
	// Only work that is done without an agent uses it.
	ManagementURL string
	// Label, if set, is what people call this broker.
	Label string
	// Codec is JSON unless set.
	Codec protocol.Codec
	// Timeout is the longest silence that a call sits through. It does not limit
	// how long a job runs, since the agent reports progress meanwhile.
	Timeout time.Duration
}

// ConfigFromEnv reads the WARRENER_ settings that the agent also uses to reach the broker.
func ConfigFromEnv() (Config, error) {
	var settings broker.Settings
	if err := envconfig.Process("warrener", &settings); err != nil {
		return Config{}, badConfig(err)
	}
	url, err := broker.Secret("WARRENER_AMQP_URL", settings.AmqpURL, settings.AmqpURLFile)
	if err != nil {
		return Config{}, badConfig(err)
	}
	return Config{
		URL: url, Name: settings.Name,
		CAFile: settings.TLSCaFile, CertFile: settings.TLSCertFile, KeyFile: settings.TLSKeyFile,
	}, nil
}

func (c Config) settings() broker.Settings {
	return broker.Settings{AmqpURL: c.URL, Name: c.Name, TLSCaFile: c.CAFile, TLSCertFile: c.CertFile, TLSKeyFile: c.KeyFile}
}

func badConfig(err error) error { return protocol.Errorf(protocol.CodeBadRequest, "%v", err) }
