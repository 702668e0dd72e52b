package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Broker says how to reach one broker or cluster. It takes nothing from the environment,
// so that the login or the management API of one broker is never used for another.
type Broker struct {
	AmqpURL           string `json:"amqp_url,omitempty" help:"As WARRENER_AMQP_URL. Give this or amqp_url_file."`
	AmqpURLFile       string `json:"amqp_url_file,omitempty" path:"true" help:"A file that holds amqp_url."`
	ManagementURL     string `json:"management_url,omitempty" help:"As WARRENER_MANAGEMENT_URL, with the same default."`
	ManagementURLFile string `json:"management_url_file,omitempty" path:"true" help:"A file that holds management_url."`
	TLSCaFile         string `json:"tls_ca_file,omitempty" path:"true" help:"PEM certificates to trust in place of the system's."`
	TLSCertFile       string `json:"tls_cert_file,omitempty" path:"true" help:"A PEM client certificate."`
	TLSKeyFile        string `json:"tls_key_file,omitempty" path:"true" help:"The PEM key of that certificate."`
}

// Check reads none of the broker's files: one broker's missing secret must not keep the others from use.
func (b *Broker) Check() error {
	switch {
	case (b.AmqpURL == "") == (b.AmqpURLFile == ""):
		return errors.New("give either amqp_url or amqp_url_file")
	case b.ManagementURL != "" && b.ManagementURLFile != "":
		return errors.New("give management_url or management_url_file, not both")
	case (b.TLSCertFile == "") != (b.TLSKeyFile == ""):
		return errors.New("tls_cert_file and tls_key_file go together")
	}
	if err := broker.CheckURLs(b.AmqpURL); err != nil {
		return fmt.Errorf("amqp_url: %w", err)
	}
	if err := mgmt.CheckURLs(b.ManagementURL); err != nil {
		return fmt.Errorf("management_url: %w", err)
	}
	return nil
}

// Broker finds a broker by its name. The error does not repeat the name, which may be a URL given by mistake.
func (c *Config) Broker(name string) (Broker, error) {
	if found, ok := c.Brokers[strings.TrimSpace(name)]; ok {
		return found, nil
	}
	shown := "that name"
	if isPlainKey(name) {
		shown = fmt.Sprintf("the name %q", name)
	}
	unknown := protocol.Errorf(protocol.CodeBadRequest, "no broker is configured under %s", shown)
	if len(c.Brokers) == 0 {
		return Broker{}, unknown.WithHint("list it under brokers in the configuration file, which WARRENER_CONFIG_FILE names")
	}
	return Broker{}, unknown.WithHint("the configuration file has %s", strings.Join(slices.Sorted(maps.Keys(c.Brokers)), ", "))
}

// Clients reads the files that the broker's entry names, and connects to nothing. A timeout of zero is the default.
func (b Broker) Clients(managementTimeout time.Duration) (dialer *broker.Dialer, management *mgmt.Client, err error) {
	dialer, err = broker.Settings{
		AmqpURL: b.AmqpURL, AmqpURLFile: b.AmqpURLFile, TLSCaFile: b.TLSCaFile, TLSCertFile: b.TLSCertFile, TLSKeyFile: b.TLSKeyFile,
	}.Dialer()
	if err == nil {
		settings := mgmt.Settings{ManagementURL: b.ManagementURL, ManagementURLFile: b.ManagementURLFile, ManagementTimeout: managementTimeout}
		management, err = mgmt.New(settings, dialer)
	}
	if err != nil {
		return nil, nil, errors.New(InKeys(err.Error()))
	}
	return dialer, management, nil
}

// CheckFiles reads the files that the broker's entry names, and checks what they hold.
func (b Broker) CheckFiles() error {
	_, _, err := b.Clients(0)
	return err
}

var variable = regexp.MustCompile(`WARRENER_(AMQP_URL|MANAGEMENT_URL|TLS_)[A-Z_]*`)

// InKeys rewrites a text that names a broker's environment variables, so that it names the keys of a Broker.
func InKeys(text string) string {
	return variable.ReplaceAllStringFunc(text, func(name string) string { return strings.ToLower(strings.TrimPrefix(name, "WARRENER_")) })
}
