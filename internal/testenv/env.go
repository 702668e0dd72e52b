// Package testenv gives tests real RabbitMQ and Redis servers.
//
// Each Env is a virtual host of its own, so tests may run in parallel. A helper that
// cannot do its job fails the test, so call helpers from the test's goroutine. The
// package imports nothing else from this module: it is a witness independent of the code under test.
package testenv

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The values of Env.QueueType.
const (
	Classic = "classic"
	Quorum  = "quorum"
)

// Patience is how long helpers wait for something that should happen at once.
const Patience = 60 * time.Second

// Env is one test's virtual host.
type Env struct {
	QueueType     string // of the queues that the helpers declare; Classic unless set
	Vhost         string
	AMQPURL       string // with an administrator's credentials and the vhost
	ManagementURL string // with the same credentials, without /api
	User          string
	Password      string

	t     testing.TB
	conn  *amqp.Connection
	names atomic.Int64
}

// New makes a virtual host on the shared broker and removes it when the test ends.
func New(t testing.TB) *Env {
	t.Helper()
	return newEnv(t, setting(t, "WARRENER_TEST_AMQP_URL"), setting(t, "WARRENER_TEST_MANAGEMENT_URL"))
}

// EachQueueType runs test as two parallel subtests, on classic and on quorum queues.
func EachQueueType(t *testing.T, test func(t *testing.T, env *Env)) {
	t.Helper()
	for _, queueType := range []string{Classic, Quorum} {
		t.Run(queueType, func(t *testing.T) {
			t.Parallel()
			env := New(t)
			env.QueueType = queueType
			test(t, env)
		})
	}
}

// Redis returns the URL of the shared Redis. Tests share its keys, so name them after Env.Vhost.
func Redis(t testing.TB) string {
	t.Helper()
	return setting(t, "WARRENER_TEST_REDIS_URL")
}

// Eventually waits until holds is true, and fails the test after Patience.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if !poll(holds) {
		t.Fatalf("waited %v for %s", Patience, what)
	}
}

func poll(holds func() bool) bool {
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; !holds(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func newEnv(t testing.TB, amqpURL, managementURL string) *Env {
	t.Helper()
	vhost := "test-" + strings.ToLower(rand.Text()[:12])
	address := parseURL(t, amqpURL)
	address.Path = "/" + vhost
	password, _ := address.User.Password()
	e := &Env{
		QueueType: Classic, Vhost: vhost, AMQPURL: address.String(), ManagementURL: managementURL,
		User: address.User.Username(), Password: password, t: t,
	}
	e.API(http.MethodPut, "vhosts/"+vhost, nil) // RabbitMQ gives its creator every permission there.
	t.Cleanup(func() {
		if e.conn != nil {
			_ = e.conn.CloseDeadline(time.Now().Add(time.Second))
		}
		// The test may have removed the vhost or killed its private broker.
		_, _ = e.request(http.MethodDelete, "vhosts/"+vhost, nil)
	})
	e.conn = e.dial()
	return e
}

// Major is the broker's major version.
func (e *Env) Major() int {
	e.t.Helper()
	major, _ := e.version()
	return major
}

// AtLeast reports whether the broker is this version or a later one.
func (e *Env) AtLeast(major, minor int) bool {
	e.t.Helper()
	isMajor, isMinor := e.version()
	return isMajor > major || isMajor == major && isMinor >= minor
}

func (e *Env) version() (major, minor int) {
	e.t.Helper()
	_, err := fmt.Sscanf(fmt.Sprint(e.conn.Properties["version"]), "%d.%d", &major, &minor)
	must(e.t, err, "read the broker's version")
	return major, minor
}

// Channel opens a channel that lasts until the test ends. It reconnects if the broker was restarted.
func (e *Env) Channel() *amqp.Channel {
	e.t.Helper()
	channel, err := e.conn.Channel()
	if err != nil {
		e.conn = e.dial()
		channel, err = e.conn.Channel()
	}
	must(e.t, err, "open a channel")
	return channel
}

// Name returns a name that is new in this virtual host.
func (e *Env) Name(prefix string) string {
	return fmt.Sprintf("%s-%d", prefix, e.names.Add(1))
}

func (e *Env) dial() *amqp.Connection {
	e.t.Helper()
	conn, err := amqp.Dial(e.AMQPURL)
	must(e.t, err, "connect to the broker")
	return conn
}

func setting(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set: run `make test`, or `deploy/local/with-servers go test PACKAGE`", name)
	}
	return value
}

func parseURL(t testing.TB, raw string) *url.URL {
	t.Helper()
	parsed, err := url.Parse(raw)
	must(t, err, "parse a URL")
	return parsed
}

func must(t testing.TB, err error, doing string) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}
