package agent_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// selfSigned writes a certificate for localhost that is also its own authority.
func selfSigned(t *testing.T) (certFile, keyFile string, config *tls.Config) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	template.Subject.CommonName = "localhost"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(certFile, certPEM, 0o600))
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	config = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	config.RootCAs.AppendCertsFromPEM(certPEM)
	return certFile, keyFile, config
}

// One broker serves all subtests, since starting it is what takes the time.
func TestBrokerWithTLSAndASmallMessageLimit(t *testing.T) {
	t.Parallel()
	certFile, keyFile, tlsConfig := selfSigned(t)
	node := testenv.StartBroker(t, "max_message_size = 65536", "listeners.ssl.1 = 127.0.0.1:@PORT@",
		"ssl_options.certfile = "+certFile, "ssl_options.keyfile = "+keyFile, "ssl_options.verify = verify_none")

	// This one has the broker to itself, before the others begin.
	t.Run("a command that an alarm held past its expiration is stale", func(t *testing.T) {
		env := node.Env(t)
		a, c := agenttest.Start(t, env), newCaller(t, env.AMQPURL, "")
		kept, purged, later := env.Queue("a"), env.Queue("a"), env.Queue("a")
		node.Ctl("set_vm_memory_high_watermark", "0.0000001")
		a.AwaitMetric(t, "warrener_blocked 1")
		c.send("ping", "", "") // the broker may take one message before it stops reading
		expiring := c.send("messages.delete", kept, `{"all":true}`, func(p *amqp.Publishing) { p.Expiration = "2500" })
		patient := c.send("messages.delete", purged, `{"all":true}`)
		time.Sleep(2500 * time.Millisecond)
		node.Ctl("set_vm_memory_high_watermark", "0.6")

		c.final(expiring).want("stale")
		c.final(patient).want("200")
		_, err := client.Call(t.Context(), a.Client, protocol.MessagesDelete, later, protocol.DeleteRequest{Selection: protocol.Selection{All: true}})
		must(t, err)
		env.WantBodies(kept, "a")
	})

	t.Run("TLS is verified for AMQP and the API, and served for metrics", func(t *testing.T) {
		t.Parallel()
		env := node.Env(t)
		plain, err := url.Parse(env.ManagementURL)
		must(t, err)
		api := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(plain))
		api.TLS = tlsConfig.Clone()
		api.StartTLS()
		defer api.Close()
		amqps := fmt.Sprintf("amqps://%s:%s@localhost:%v/%s", env.User, env.Password, node.SparePort, env.Vhost)
		a := agenttest.Start(t, env, func(config *agent.Config) {
			config.AmqpURL, config.ManagementURL, config.TLSCaFile = amqps, api.URL, certFile
			config.HTTPCertFile, config.HTTPKeyFile = certFile, keyFile
		})

		newCaller(t, env.AMQPURL, "").call("messages.delete", env.Queue("a"), `{"all":true}`).want("200")

		https := &http.Client{Transport: &http.Transport{TLSClientConfig: tlsConfig}}
		if status, _ := get(t, https, strings.Replace(a.HTTPURL, "http", "https", 1)+"/-/ready"); status != http.StatusOK {
			t.Errorf("got %d", status)
		}
		untrusting, err := agent.BrokerSettings{AmqpURL: amqps}.Dialer()
		must(t, err)
		if _, err := untrusting.Dial(t.Context(), "", "test"); err == nil || !strings.Contains(err.Error(), "certificate") {
			t.Errorf("without the authority: %v", err)
		}
	})

	t.Run("a command over the limit is too_large, and not in doubt", func(t *testing.T) {
		t.Parallel()
		env := node.Env(t)
		request := protocol.PublishRequest{ToQueue: env.Queue(), Messages: []protocol.Message{{Body: make([]byte, 1<<20)}}}
		if _, err := client.Call(t.Context(), agenttest.Start(t, env).Client, protocol.MessagesPublish, "", request); !errors.Is(err, protocol.CodeTooLarge) {
			t.Errorf("got %v", err)
		}
	})

	t.Run("a reply over the limit is too_large and loses no other", func(t *testing.T) {
		t.Parallel()
		env := node.Env(t)
		a := agenttest.Start(t, env)
		c := newCaller(t, env.AMQPURL, "")
		queue := env.Queue()
		env.Fill(queue, 20, 20_000)

		long, pings := c.send("messages.list", queue, ""), []string{}
		for range 50 {
			pings = append(pings, c.send("ping", "", ""))
		}

		if result := decode[protocol.Failure[protocol.Counts]](c.final(long).want("too_large")).Result; result.Kept != 10 {
			t.Errorf("got %+v", result)
		}
		for _, id := range pings {
			c.final(id).want("200")
		}
		if messages, final := c.pages(c.send("messages.export", queue, "")); messages != 20 || final.Type != "200" {
			t.Errorf("got %d messages, then %s", messages, final.Body)
		}
		c.wantNothingMore(a)
	})

	t.Run("another broker's management API is refused", func(t *testing.T) {
		t.Parallel()
		env, other := testenv.New(t), node.Env(t)
		config := agenttest.Config(t, env)
		config.ManagementURL = other.ManagementURL
		wantRefusal(t, config, "another broker")
		newDirect(t, env, func(direct *agent.Config) { *direct = config }).call(protocol.CodeManagementUnavailable, "queues.list", "", "")
	})
}
