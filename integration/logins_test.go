package integration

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

// authority has one key, with which it signs tokens, and a certificate for CN=localhost that serves both ends of TLS.
type authority struct {
	key                           *rsa.PrivateKey
	certFile, keyFile, publicFile string
}

func newAuthority(t *testing.T) authority {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	save := func(kind string, der []byte, err error) string {
		check(t, err)
		path := filepath.Join(t.TempDir(), "file.pem")
		check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	ca := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), NotBefore: time.Now().Add(-time.Hour), IsCA: true, BasicConstraintsValid: true}
	ca.Subject.CommonName = "authority"
	leaf := &x509.Certificate{NotAfter: ca.NotAfter, NotBefore: ca.NotBefore, DNSNames: []string{"localhost"}}
	leaf.Subject.CommonName = "localhost"
	var chain []byte
	for _, template := range []*x509.Certificate{leaf, ca} {
		der, err := x509.CreateCertificate(rand.Reader, template, ca, key.Public(), key)
		check(t, err)
		chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	a := authority{key: key, certFile: filepath.Join(t.TempDir(), "chain.pem")}
	check(t, os.WriteFile(a.certFile, chain, 0o600))
	a.keyFile = save("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key), nil)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	a.publicFile = save("PUBLIC KEY", public, err)
	return a
}

// token lets the user robot write and read, and declare the names that match configure.
func (a authority) token(t *testing.T, lifetime time.Duration, configure string) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"RS256","kid":"only"}`)) + "." + encode(fmt.Appendf(nil,
		`{"sub":"robot","aud":["mq"],"exp":%d,"scope":["mq.configure:*/%s","mq.write:*/*/*","mq.read:*/*/*","mq.tag:management"]}`,
		time.Now().Add(lifetime).Unix(), configure))
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, a.key, crypto.SHA256, digest[:])
	check(t, err)
	return signed + "." + encode(signature)
}

func withLogin(t *testing.T, address string, login *url.Userinfo) string {
	parsed, err := url.Parse(address)
	check(t, err)
	parsed.User = login
	return parsed.String()
}

// deleteAs has an agent run a job, and returns the caller that its journal gives.
func deleteAs(t *testing.T, env *testenv.Env, settings client.Config) string {
	t.Helper()
	queue := env.Queue("a")
	counts := replyTo[protocol.Counts](t, settings, "delete", queue, "--all", "--yes")
	env.WantBodies(queue)
	return replyTo[protocol.Job](t, settings, "jobs", "get", counts.Job).Caller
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
	wantExit(t, administratorOf(env), 5, "guest", "delete", env.Queue("a"), "--all", "--yes") // guest has no role.

	setTags("impersonator")
	wantExit(t, settings, 2, "write the name into WARRENER_AMQP_URL", "ping")
	settings.URL = withLogin(t, settings.URL, url.User(name))
	replyTo[protocol.PingResult](t, settings, "ping")
}

func testTokenLogin(t *testing.T, node *testenv.Broker, a authority) {
	env := node.Env(t)
	settings := client.Config{URLFile: filepath.Join(t.TempDir(), "url"), ManagementURL: withLogin(t, env.ManagementURL, nil)}
	saveToken := func(token string) {
		check(t, os.WriteFile(settings.URLFile, []byte(withLogin(t, env.AMQPURL, url.UserPassword("", token))+"\n"), 0o600))
	}
	saveToken(a.token(t, time.Hour, "nothing"))
	conn := must(must(settings.BrokerSettings().Dialer())(t).Dial(t.Context(), "", "test"))(t)
	defer conn.Close()
	mayDeclare := func() bool {
		return conn.WithChannel(func(channel *amqp.Channel) error {
			return channel.ExchangeDeclare("x", "fanout", false, false, false, false, nil)
		}) == nil
	}
	wantEqual(t, "the first token may declare", mayDeclare(), false)

	// A token that the broker refuses must not cost the connection, which looks for a new one each second.
	saveToken(a.token(t, -time.Hour, "*"))
	time.Sleep(1200 * time.Millisecond)
	saveToken(a.token(t, time.Hour, "*"))
	agenttest.Start(t, env, func(config *agent.Config) {
		config.BrokerSettings, config.ManagementURL = settings.BrokerSettings(), settings.ManagementURL
	})

	wantExit(t, settings, 0, `user "robot"`, "doctor")
	wantEqual(t, "the caller", deleteAs(t, env, settings), "robot")
	testenv.Eventually(t, "the open connection to have the fresh token's rights", mayDeclare)
}
