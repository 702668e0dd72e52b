package cli

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func require(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// authority has one key, with which it signs tokens, and a certificate for CN=localhost that serves both ends of TLS.
type authority struct {
	key                           *rsa.PrivateKey
	certFile, keyFile, publicFile string
}

func newAuthority(t *testing.T) authority {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require(t, err)
	save := func(kind string, der []byte, err error) string {
		require(t, err)
		path := filepath.Join(t.TempDir(), "file.pem")
		require(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	ca := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), NotBefore: time.Now().Add(-time.Hour), IsCA: true, BasicConstraintsValid: true}
	ca.Subject.CommonName = "authority"
	leaf := &x509.Certificate{NotAfter: ca.NotAfter, NotBefore: ca.NotBefore, DNSNames: []string{"localhost"}}
	leaf.Subject.CommonName = "localhost"
	var chain []byte
	for _, template := range []*x509.Certificate{leaf, ca} {
		der, err := x509.CreateCertificate(rand.Reader, template, ca, key.Public(), key)
		require(t, err)
		chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	a := authority{key: key, certFile: filepath.Join(t.TempDir(), "chain.pem")}
	require(t, os.WriteFile(a.certFile, chain, 0o600))
	a.keyFile = save("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key), nil)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	a.publicFile = save("PUBLIC KEY", public, err)
	return a
}

// token lets the user robot do anything until expiry.
func (a authority) token(t *testing.T, expiry time.Time) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"RS256","kid":"only"}`)) + "." + encode(fmt.Appendf(nil,
		`{"sub":"robot","aud":["mq"],"exp":%d,"scope":["mq.configure:*/*","mq.write:*/*/*","mq.read:*/*/*","mq.tag:management"]}`, expiry.Unix()))
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, a.key, crypto.SHA256, digest[:])
	require(t, err)
	return signed + "." + encode(signature)
}

func withLogin(t *testing.T, address string, login *url.Userinfo) string {
	parsed, err := url.Parse(address)
	require(t, err)
	parsed.User = login
	return parsed.String()
}

// One broker serves all the subtests, since starting it is what takes the time.
func TestSetUpsThatNeedABrokerOfTheirOwn(t *testing.T) {
	t.Parallel()
	a, shared := newAuthority(t), testenv.New(t)
	sharedConn, err := amqp.Dial(shared.AMQPURL)
	require(t, err)
	require(t, sharedConn.Close())
	node := testenv.StartBroker(t, fmt.Sprint("cluster_name = ", sharedConn.Properties["cluster_name"]),
		"plugin rabbitmq_auth_mechanism_ssl", "auth_mechanisms.1 = PLAIN", "auth_mechanisms.2 = EXTERNAL", "listeners.ssl.1 = 127.0.0.1:@PORT@",
		"ssl_options.cacertfile = "+a.certFile, "ssl_options.certfile = "+a.certFile, "ssl_options.keyfile = "+a.keyFile, "ssl_options.verify = verify_peer",
		"plugin rabbitmq_auth_backend_oauth2", "auth_backends.1 = internal", "auth_backends.2 = rabbit_auth_backend_oauth2",
		"auth_oauth2.resource_server_id = mq", "auth_oauth2.signing_keys.only = "+a.publicFile)

	for name, test := range map[string]func(*testing.T){
		"doctor's commands mend what it finds":         func(t *testing.T) { testMends(t, node) },
		"a certificate gives the user's name":          func(t *testing.T) { testCertificateLogin(t, node, a) },
		"a fresh token keeps everything working":       func(t *testing.T) { testTokenLogin(t, node, a) },
		"another cluster of the same name is not ours": func(t *testing.T) { testNamesake(t, node, shared) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func testNamesake(t *testing.T, node *testenv.Broker, shared *testenv.Env) {
	other := node.Env(t)
	other.API(http.MethodPut, "vhosts/"+shared.Vhost, nil)
	runWith(t, client.Config{URL: shared.AMQPURL, ManagementURL: other.ManagementURL}, exitUnavailable, "doctor").says("belongs to another broker")
}

// deleteAs has an agent run a job, and returns the caller that its journal gives.
func deleteAs(t *testing.T, env *testenv.Env, settings client.Config) string {
	t.Helper()
	queue := env.Queue("a")
	counts := decoded[protocol.Counts](runWith(t, settings, exitOK, "delete", queue, "--all", "--yes", "--json"))
	env.WantBodies(queue)
	return decoded[protocol.Job](runWith(t, settings, exitOK, "jobs", "get", counts.Job, "--json")).Caller
}

func testCertificateLogin(t *testing.T, node *testenv.Broker, a authority) {
	const name = "CN=localhost"
	env := node.Env(t)
	setTags := func(tags string) {
		env.API(http.MethodPut, "users/"+name, map[string]string{"password_hash": "", "tags": tags})
	}
	setTags("")
	env.Permit(name, ".*", ".*", ".*")
	settings := client.Config{
		URL:    fmt.Sprintf("amqps://localhost:%s/%s?auth_mechanism=external", node.SparePort, env.Vhost),
		CAFile: a.certFile, CertFile: a.certFile, KeyFile: a.keyFile, ManagementURL: env.NewUser("management", "", "", "").ManagementURL,
	}
	agenttest.Start(t, env, func(config *agent.Config) {
		config.BrokerSettings, config.ManagementURL = settings.BrokerSettings(), settings.ManagementURL
	})

	if caller := deleteAs(t, env, settings); caller != name {
		t.Errorf("the caller is %q", caller)
	}
	runWith(t, administratorOf(env), exitDenied, "delete", env.Queue("a"), "--all", "--yes") // guest has no role.

	setTags("impersonator")
	runWith(t, settings, exitUsage, "ping").says("write the name into WARRENER_AMQP_URL")
	settings.URL = withLogin(t, settings.URL, url.User(name))
	runWith(t, settings, exitOK, "ping")
}

func testTokenLogin(t *testing.T, node *testenv.Broker, a authority) {
	env := node.Env(t)
	settings := client.Config{URLFile: filepath.Join(t.TempDir(), "url"), ManagementURL: withLogin(t, env.ManagementURL, nil)}
	saveToken := func(token string) {
		require(t, os.WriteFile(settings.URLFile, []byte(withLogin(t, env.AMQPURL, url.UserPassword("", token))+"\n"), 0o600))
	}
	saveToken(a.token(t, time.Now().Add(time.Hour)))
	agenttest.Start(t, env, func(config *agent.Config) {
		config.BrokerSettings, config.ManagementURL = settings.BrokerSettings(), settings.ManagementURL
	})
	dialer, err := settings.BrokerSettings().Dialer()
	require(t, err)
	expiry := time.Now().Add(8 * time.Second)
	saveToken(a.token(t, expiry))
	conn, err := dialer.Dial(t.Context(), "", "test")
	require(t, err)
	defer conn.Close()

	saveToken(a.token(t, time.Now().Add(-time.Hour))) // A token that the broker refuses must not cost the connection.
	time.Sleep(1200 * time.Millisecond)
	saveToken(a.token(t, time.Now().Add(time.Hour)))
	runWith(t, settings, exitOK, "doctor").says(`user "robot"`)
	time.Sleep(time.Until(expiry.Add(time.Second)))

	require(t, conn.WithChannel(func(channel *amqp.Channel) error {
		return channel.ExchangeDeclare("x", "fanout", false, false, false, false, nil)
	}))
	if caller := deleteAs(t, env, settings); caller != "robot" {
		t.Errorf("the caller is %q", caller)
	}
}
