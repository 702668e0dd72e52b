package client

import (
	"strings"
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
	// URLFile holds the URL if that is empty. A token in the file may be renewed while the client runs.
	URLFile string
	// Name is the agents' WARRENER_NAME.
	Name string
	// CAFile holds PEM certificates to trust in place of the system's. CertFile and KeyFile are a client certificate.
	CAFile, CertFile, KeyFile string
	// ManagementURL, or the file that holds it, names the management API if that is not on the
	// usual port of the same hosts. Only work that is done without an agent uses it.
	ManagementURL, ManagementURLFile string
	// Label, if set, is what people call this broker.
	Label string
	// Codec is JSON unless set.
	Codec protocol.Codec
	// Timeout is the longest silence of an agent that a call sits through. It does not
	// limit how long a job runs, since the agent reports progress meanwhile.
	Timeout time.Duration

	// urlInFile is what ConfigFromEnv found in URLFile, which tells it from a URL that the caller set.
	urlInFile string
}

// ConfigFromEnv reads the WARRENER_ settings that the agent also uses to reach the broker.
func ConfigFromEnv() (Config, error) {
	var env struct {
		broker.Settings
		ManagementURL     string `split_words:"true"`
		ManagementURLFile string `split_words:"true"`
	}
	if err := envconfig.Process("warrener", &env); err != nil {
		return Config{}, badConfig(err)
	}
	url, err := broker.Secret("WARRENER_AMQP_URL", env.AmqpURL, env.AmqpURLFile)
	if err != nil {
		return Config{}, badConfig(err)
	}
	return Config{
		URL: url, URLFile: env.AmqpURLFile, urlInFile: url, Name: env.Name,
		CAFile: env.TLSCaFile, CertFile: env.TLSCertFile, KeyFile: env.TLSKeyFile,
		ManagementURL: env.ManagementURL, ManagementURLFile: env.ManagementURLFile,
	}, nil
}

// BrokerSettings are the same settings in the form that the rest of Warrener takes.
func (c Config) BrokerSettings() broker.Settings {
	settings := broker.Settings{AmqpURL: c.URL, Name: c.Name, TLSCaFile: c.CAFile, TLSCertFile: c.CertFile, TLSKeyFile: c.KeyFile}
	if strings.TrimSpace(c.URLFile) != "" && (c.URL == "" || c.URL == c.urlInFile) {
		settings.AmqpURL, settings.AmqpURLFile = "", c.URLFile
	}
	return settings
}

func badConfig(err error) error { return protocol.Errorf(protocol.CodeBadRequest, "%v", err) }
