package mgmt

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
)

// Settings say how to reach the management API.
type Settings struct {
	ManagementURL     string        `split_words:"true" desc:"The management API; for a cluster several, separated by commas. It may have a path prefix and its own login. Default: each AMQP host with the AMQP login, on port 15672 (https and 15671 for amqps; https and 443 at CloudAMQP)."`
	ManagementURLFile string        `split_words:"true" desc:"A file that holds WARRENER_MANAGEMENT_URL. A new password or token in it is used at once."`
	ManagementTimeout time.Duration `split_words:"true" default:"20s" desc:"How long a request to the management API may take."`
}

// node is one address of the API. base has no login, so errors may show it.
type node struct {
	base  string
	login func() broker.Login
}

// address is one entry of WARRENER_MANAGEMENT_URL.
type address struct {
	base  string
	login *url.Userinfo // nil for the AMQP login
}

func (s Settings) nodes(dialer *broker.Dialer) ([]node, error) {
	sameBases := func(a, b []address) bool {
		return slices.EqualFunc(a, b, func(a, b address) bool { return a.base == b.base })
	}
	urls, err := broker.NewRenewable("WARRENER_MANAGEMENT_URL", s.ManagementURL, s.ManagementURLFile, parseAddresses, sameBases)
	if err != nil {
		return nil, err
	}
	var nodes []node
	for i, entry := range urls.Get() {
		nodes = append(nodes, node{entry.base, func() broker.Login {
			if written := urls.Get()[i].login; written != nil {
				return broker.LoginOf(written)
			}
			return dialer.Login()
		}})
	}
	if nodes == nil {
		for _, uri := range dialer.URIs() {
			nodes = append(nodes, node{defaultBase(uri), dialer.Login})
		}
	}
	for _, node := range nodes {
		if login := node.login(); login.Certificate && login.Password == "" {
			return nil, errors.New("WARRENER_MANAGEMENT_URL needs a login of its own, as in https://user:password@host:15671, " +
				"because the management API does not take a client certificate for one")
		}
	}
	return nodes, nil
}

// CheckURLs says what is wrong with a list of management URLs, without quoting it. The empty list is right.
func CheckURLs(urls string) error {
	_, err := parseAddresses(urls)
	return err
}

func parseAddresses(urls string) ([]address, error) {
	if urls == "" {
		return nil, nil
	}
	var addresses []address
	for i, raw := range broker.SplitURLs(urls, "http") {
		// The parser's error would quote the password. An @ in the path means that a part of the password was taken for the host.
		parsed, err := url.Parse(raw)
		if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" ||
			parsed.RawQuery != "" || strings.Contains(parsed.Path+parsed.Fragment, "@") {
			return nil, fmt.Errorf("entry %d is not like http://user:password@host:15672/prefix "+
				"(percent-encode any of / ? # @ %% and spaces in the password)", i+1)
		}
		prefix := strings.TrimSuffix(strings.TrimRight(parsed.EscapedPath(), "/"), "/api")
		addresses = append(addresses, address{parsed.Scheme + "://" + parsed.Host + prefix, parsed.User})
	}
	return addresses, nil
}

// AtCloudAMQP reports whether the host is one of CloudAMQP's, which serves the API on the usual port for https.
func AtCloudAMQP(host string) bool { return strings.HasSuffix(strings.ToLower(host), ".cloudamqp.com") }

func defaultBase(uri amqp.URI) string {
	switch {
	case AtCloudAMQP(uri.Host):
		return "https://" + uri.Host
	case uri.Scheme == "amqps":
		return "https://" + net.JoinHostPort(uri.Host, "15671")
	}
	return "http://" + net.JoinHostPort(uri.Host, "15672")
}

func (n node) authorize(request *http.Request) {
	login := n.login()
	if login.IsToken() {
		request.Header.Set("Authorization", "Bearer "+login.Password)
		return
	}
	request.SetBasicAuth(login.User, login.Password)
}

// Addresses are where the API is looked for, without logins.
func (c *Client) Addresses() []string {
	bases := make([]string, len(c.nodes))
	for i, node := range c.nodes {
		bases[i] = node.base
	}
	return bases
}

// Login is the one that the first address gets.
func (c *Client) Login() broker.Login { return c.nodes[0].login() }
