package cli

import (
	"os"
	"strings"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/config"
)

// config says how to reach the broker that --broker or the environment names.
func (s *session) config() (chosen client.Config, err error) {
	switch {
	case s.Broker != nil:
		chosen, err = namedBroker(s.Broker)
	case s.Config != nil:
		chosen = *s.Config
	default:
		chosen, err = client.ConfigFromEnv()
	}
	chosen.Codec, chosen.Timeout = s.codec, s.Timeout
	return chosen, err
}

// namedBroker takes no address or login from the environment, since those are another broker's.
func namedBroker(flag given) (client.Config, error) {
	name := strings.TrimSpace(flag[0])
	if len(flag) > 1 || name == "" {
		return client.Config{}, usageError("--broker takes one name that is not empty")
	}
	file, err := config.Load(config.UserFile())
	if err != nil {
		return client.Config{}, usageError("%v", err)
	}
	entry, err := file.Broker(name)
	return client.Config{
		Label: name, Name: os.Getenv("WARRENER_NAME"),
		URL: entry.AmqpURL, URLFile: entry.AmqpURLFile, ManagementURL: entry.ManagementURL, ManagementURLFile: entry.ManagementURLFile,
		CAFile: entry.TLSCaFile, CertFile: entry.TLSCertFile, KeyFile: entry.TLSKeyFile,
	}, err
}

// connect dials on first need, so that a mistake in the command line is told without a broker.
func (s *session) connect() (*client.Client, error) {
	if s.client != nil {
		return s.client, nil
	}
	config, err := s.config()
	if err != nil {
		return nil, err
	}
	s.client, err = client.Dial(s.ctx, config)
	return s.client, err
}

// nextCommand is a command to paste, which reaches the same broker in the same way as this one.
func (s *session) nextCommand(words, target string, flags ...string) string {
	if s.Broker != nil {
		flags = append([]string{"broker", s.Broker[0]}, flags...)
	}
	return commandLine(words, target, flags...)
}
