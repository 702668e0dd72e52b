// Package broker connects to RabbitMQ and publishes with confirms.
//
// A Publisher reports a message as Confirmed only if the broker confirmed it
// and did not return it. No error from this package holds a password.
package broker

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// DefaultURL is a broker on this machine as it is first installed.
const DefaultURL = "amqp://guest:guest@localhost:5672/"

// Settings say how to reach the broker. The agent and the CLI both read them
// with envconfig, under the prefix WARRENER.
type Settings struct {
	AmqpURL     string `split_words:"true" desc:"Broker and control vhost; for a cluster several, separated by commas. Default amqp://guest:guest@localhost:5672/."`
	AmqpURLFile string `split_words:"true" desc:"A file that holds WARRENER_AMQP_URL. A new password or token in it is used without a restart."`
	Name        string `default:"warrener" desc:"Prefix of every exchange and queue that the agent declares."`
	TLSCaFile   string `split_words:"true" desc:"PEM certificates to trust for amqps and https, in place of the system's."`
	TLSCertFile string `split_words:"true" desc:"PEM client certificate for amqps and https."`
	TLSKeyFile  string `split_words:"true" desc:"PEM key of the client certificate."`
}

var validName = regexp.MustCompile(`^[\w.:-]{1,100}$`)

// Names returns the checked prefix.
func (s Settings) Names() (protocol.Names, error) {
	name := cmp.Or(strings.TrimSpace(s.Name), string(protocol.DefaultNames))
	if !validName.MatchString(name) || strings.HasPrefix(name+".", "amq.") {
		return "", errors.New("WARRENER_NAME must be 1 to 100 letters, digits or any of _ . : - and must not start with amq")
	}
	return protocol.Names(name), nil
}

// Secret returns the setting called name, given either itself or as name_FILE.
func Secret(name, value, file string) (string, error) {
	file = strings.TrimSpace(file)
	if file == "" {
		return strings.TrimSpace(value), nil
	}
	if value != "" {
		return "", fmt.Errorf("%s and %[1]s_FILE are both set; keep one", name)
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	value = strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if value == "" {
		return "", fmt.Errorf("%s_FILE: %s is empty", name, file)
	}
	return value, nil
}

// SplitURLs gives the entries of a list of URLs that have scheme, or scheme with an s for TLS.
// A comma may also be part of a password, so only one before the scheme separates.
func SplitURLs(list, scheme string) []string {
	separator := regexp.MustCompile(`(?i)[,\s]+(` + scheme + `s?://)`)
	return strings.Split(separator.ReplaceAllString(strings.Trim(list, ","), "\n$1"), "\n")
}

// Dialer checks the settings and returns a Dialer for them.
func (s Settings) Dialer() (*Dialer, error) {
	urls, err := NewRenewable("WARRENER_AMQP_URL", s.AmqpURL, s.AmqpURLFile, parseNodes, sameAddresses)
	if err != nil {
		return nil, err
	}
	dialer := &Dialer{urls: urls, nodes: urls.Get(), identifying: make(chan struct{}, 1)}
	dialer.identity.Store(&identity{})
	dialer.tls, err = s.tlsConfig()
	return dialer, err
}

// CheckURLs says what is wrong with a list of AMQP URLs, without quoting it. The empty list is right.
func CheckURLs(urls string) error {
	_, err := parseNodes(urls)
	return err
}

func parseNodes(urls string) ([]node, error) {
	var nodes []node
	for i, url := range SplitURLs(cmp.Or(urls, DefaultURL), "amqp") {
		// The parser's error would quote the password. An @ past the host means that
		// an unescaped one was split, and a part of it taken for the host.
		uri, err := amqp.ParseURI(url)
		if err != nil || !wellSplit.MatchString(url) {
			return nil, fmt.Errorf("entry %d is not like amqp://user:password@host:5672/vhost "+
				"(percent-encode any of / ? # @ %% and spaces in the password or vhost)", i+1)
		}
		if i > 0 && (uri.Vhost != nodes[0].uri.Vhost || uri.Username != nodes[0].uri.Username) {
			return nil, fmt.Errorf("entry %d has another user or vhost than the first", i+1)
		}
		nodes = append(nodes, node{url, uri, amqpLogin(url, uri)})
	}
	return nodes, nil
}

func sameAddresses(a, b []node) bool {
	return slices.EqualFunc(a, b, func(a, b node) bool {
		return a.uri.Scheme == b.uri.Scheme && address(a.uri) == address(b.uri) && a.uri.Vhost == b.uri.Vhost
	})
}

var wellSplit = regexp.MustCompile(`^\w+://[^/?#]*([/?#][^@]*)?$`)

func (s Settings) tlsConfig() (*tls.Config, error) {
	if s.TLSCaFile == "" && s.TLSCertFile == "" && s.TLSKeyFile == "" {
		return nil, nil
	}
	return loadTLS(pemFile{"WARRENER_TLS_CA_FILE", s.TLSCaFile}, pemFile{"WARRENER_TLS_CERT_FILE", s.TLSCertFile}, pemFile{"WARRENER_TLS_KEY_FILE", s.TLSKeyFile})
}
