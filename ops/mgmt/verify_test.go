package mgmt_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

func clientOf(t *testing.T, amqpURL, managementURL string) *mgmt.Client {
	t.Helper()
	dialer, err := broker.Settings{AmqpURL: amqpURL}.Dialer()
	if err != nil {
		t.Fatal(err)
	}
	client, err := mgmt.New(mgmt.Settings{ManagementURL: managementURL}, dialer)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// emptyBroker is the API of a broker that has this overview, and no queues or connections.
func emptyBroker(t *testing.T, overview string) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch kind, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/api/"), "/"); kind {
		case "overview", "whoami":
			fmt.Fprint(w, overview)
		case "connections":
			fmt.Fprint(w, "[]")
		default:
			http.NotFound(w, r)
		}
	})
}

func TestVerifyAcceptsOnlyTheSameBrokersAPIWithAnyLogin(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	reader, stranger := env.NewUser("management", "", "", ".*"), testenv.New(t).NewUser("management", "", "", "")
	namesake := emptyBroker(t, string(env.API(http.MethodGet, "overview?disable_stats=true", nil)))
	for name, c := range map[string]struct {
		amqpURL, managementURL string
		want                   error
	}{
		"a full login":                    {env.AMQPURL, env.ManagementURL, nil},
		"a read-only login, by a proxy":   {testenv.NewProxy(t, reader.AMQPURL).URL, reader.ManagementURL, nil},
		"an API login from another vhost": {env.AMQPURL, stranger.ManagementURL, nil},
		"one node down":                   {env.AMQPURL, serve(t, hangUp) + "," + env.ManagementURL, nil},
		"a cluster of the same name":      {env.AMQPURL, namesake, mgmt.ErrOtherBroker},
		"the same, and a read-only login": {reader.AMQPURL, namesake, mgmt.ErrOtherBroker},
		"one stranger among the nodes":    {env.AMQPURL, env.ManagementURL + "," + namesake, mgmt.ErrOtherBroker},
		"a wrong prefix":                  {env.AMQPURL, env.ManagementURL + "/nothing", protocol.CodeManagementUnavailable},
		"no management tag":               {env.AMQPURL, env.NewUser("", ".*", ".*", ".*").ManagementURL, protocol.CodeManagementUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			err := clientOf(t, c.amqpURL, c.managementURL).Verify(t.Context(), protocol.DefaultNames)
			if !errors.Is(err, c.want) || errors.Is(err, mgmt.ErrOtherBroker) != errors.Is(c.want, mgmt.ErrOtherBroker) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}

func TestLavinMQIsNamedAsUnsupported(t *testing.T) {
	t.Parallel()
	err := clientOf(t, testenv.New(t).AMQPURL, emptyBroker(t, `{"lavinmq_version":"2.1.0"}`)).Verify(t.Context(), protocol.DefaultNames)
	if err == nil || !strings.Contains(err.Error(), "LavinMQ 2.1.0, which Warrener does not support") {
		t.Errorf("got %v", err)
	}
}

func TestTheDefaultAddressFollowsTheAMQPURL(t *testing.T) {
	t.Parallel()
	for amqpURL, want := range map[string]string{
		"amqp://mq.example/v":                 "http://mq.example:15672",
		"amqps://mq.example/v":                "https://mq.example:15671",
		"amqps://u:p@one.rmq.cloudamqp.com/u": "https://one.rmq.cloudamqp.com",
	} {
		if got := clientOf(t, amqpURL, "").Addresses()[0]; got != want {
			t.Errorf("%s: got %s", amqpURL, got)
		}
	}
}

func TestACertificateLoginNeverBecomesGuest(t *testing.T) {
	t.Parallel()
	dialer, err := broker.Settings{AmqpURL: "amqps://mq.example/?auth_mechanism=external"}.Dialer()
	if err == nil {
		_, err = mgmt.New(mgmt.Settings{}, dialer)
	}
	if err == nil || !strings.Contains(err.Error(), "WARRENER_MANAGEMENT_URL needs a login") || dialer.User() != "" {
		t.Errorf("got %v", err)
	}
}
