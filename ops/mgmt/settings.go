package mgmt

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/warrener/warrener/internal/broker"
)

// Settings say how to reach the management API.
type Settings struct {
	ManagementURL     string        `split_words:"true" desc:"The management API; for a cluster several, separated by commas. It may have a path prefix and its own login. Default: each AMQP host with the AMQP login, on port 15672 (https and 15671 for amqps)."`
	ManagementURLFile string        `split_words:"true" desc:"A file that holds WARRENER_MANAGEMENT_URL."`
	ManagementTimeout time.Duration `split_words:"true" default:"20s" desc:"How long a request to the management API may take."`
}

// node is one address of the API. base has no login, so errors may show it.
type node struct {
	base           string
	user, password string
}

func (s Settings) nodes(dialer *broker.Dialer) ([]node, error) {
	urls, err := broker.Secret("WARRENER_MANAGEMENT_URL", s.ManagementURL, s.ManagementURLFile)
	if err != nil {
		return nil, err
	}
	if urls == "" {
		return defaultNodes(dialer), nil
	}
	nodes, err := parseNodes(urls, dialer.URI().Username, dialer.URI().Password)
	if err != nil {
		return nil, fmt.Errorf("WARRENER_MANAGEMENT_URL: %w", err)
	}
	return nodes, nil
}

// CheckURLs says what is wrong with a list of management URLs, without quoting it. The empty list is right.
func CheckURLs(urls string) error {
	if urls == "" {
		return nil
	}
	_, err := parseNodes(urls, "", "")
	return err
}

func parseNodes(urls, user, password string) ([]node, error) {
	var nodes []node
	for i, raw := range broker.SplitURLs(urls, "http") {
		// The parser's error would quote the password. An @ in the path means that a part of the password was taken for the host.
		address, err := url.Parse(raw)
		if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" ||
			address.RawQuery != "" || strings.Contains(address.Path+address.Fragment, "@") {
			return nil, fmt.Errorf("entry %d is not like http://user:password@host:15672/prefix "+
				"(percent-encode any of / ? # @ %% and spaces in the password)", i+1)
		}
		prefix := strings.TrimSuffix(strings.TrimRight(address.EscapedPath(), "/"), "/api")
		entry := node{address.Scheme + "://" + address.Host + prefix, user, password}
		if address.User != nil {
			entry.user = address.User.Username()
			entry.password, _ = address.User.Password()
		}
		nodes = append(nodes, entry)
	}
	return nodes, nil
}

func defaultNodes(dialer *broker.Dialer) []node {
	var nodes []node
	for _, uri := range dialer.URIs() {
		base := "http://" + net.JoinHostPort(uri.Host, "15672")
		if uri.Scheme == "amqps" {
			base = "https://" + net.JoinHostPort(uri.Host, "15671")
		}
		nodes = append(nodes, node{base, uri.Username, uri.Password})
	}
	return nodes
}
