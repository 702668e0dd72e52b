package integration

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
)

// The private broker has one spare port, which its listeners share on different loopback addresses. TLS has localhost.
const mqttHost, stompHost = "127.0.0.2", "127.0.0.3"

// One broker serves all the subtests, since starting it is what takes the time.
func TestOnABrokerWithPlugins(t *testing.T) {
	t.Parallel()
	a, shared := newAuthority(t), testenv.New(t)
	sharedConn := must(amqp.Dial(shared.AMQPURL))(t)
	check(t, sharedConn.Close())
	node := testenv.StartBroker(t, fmt.Sprint("cluster_name = ", sharedConn.Properties["cluster_name"]),
		"plugin rabbitmq_mqtt", "mqtt.listeners.tcp.1 = "+mqttHost+":@PORT@", "plugin rabbitmq_stomp", "stomp.listeners.tcp.1 = "+stompHost+":@PORT@",
		"plugin rabbitmq_auth_mechanism_ssl", "auth_mechanisms.1 = PLAIN", "auth_mechanisms.2 = EXTERNAL", "listeners.ssl.1 = 127.0.0.1:@PORT@",
		"ssl_options.cacertfile = "+a.certFile, "ssl_options.certfile = "+a.certFile, "ssl_options.keyfile = "+a.keyFile, "ssl_options.verify = verify_peer",
		"plugin rabbitmq_auth_backend_oauth2", "auth_backends.1 = internal", "auth_backends.2 = rabbit_auth_backend_oauth2",
		"auth_oauth2.resource_server_id = mq", "auth_oauth2.signing_keys.only = "+a.publicFile)

	for name, test := range map[string]func(*testing.T){
		"MQTT and STOMP messages keep their properties": func(t *testing.T) { testMQTTAndSTOMP(t, node) },
		"doctor's commands mend what it finds":          func(t *testing.T) { testMends(t, node) },
		"a certificate gives the user's name":           func(t *testing.T) { testCertificateLogin(t, node, a) },
		"a fresh token keeps everything working":        func(t *testing.T) { testTokenLogin(t, node, a) },
		"another cluster of the same name is not ours":  func(t *testing.T) { testNamesake(t, node, shared) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}
