package integration

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.yaml.in/yaml/v3"

	"github.com/warrener/warrener/internal/testenv"
)

// readersBroker stands for the broker that the manual's examples speak of. Each page has its own.
type readersBroker struct {
	t   *testing.T
	env *testenv.Env
	// user sees no other test's vhost, so that `warrener queues` and `warrener uninstall` keep to this one.
	user     testenv.User
	httpAddr string // of the agent, once the page starts one

	// These are made when a page first speaks of them.
	other     *testenv.Env // every other vhost and broker
	otherName string
	redisURL  string
}

var pagesRun atomic.Int32

func newReadersBroker(t *testing.T) *readersBroker {
	env := testenv.New(t)
	declareShop(t, env)
	failOrders(env)
	// The port stays free until the page starts its agent, since nothing else listens on that loopback address.
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", fmt.Sprintf("127.0.1.%d:0", 2+pagesRun.Add(1)%250))
	check(t, err)
	check(t, listener.Close())
	return &readersBroker{t: t, env: env, user: env.NewUser("policymaker", ".*", ".*", ".*"), httpAddr: listener.Addr().String()}
}

func declareShop(t *testing.T, env *testenv.Env) {
	check(t, env.Channel().ExchangeDeclare("shop", amqp.ExchangeTopic, true, false, false, false, nil))
	env.Declare("orders", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders.dlq"})
	env.Declare("orders.dlq", nil)
	env.Declare("orders.parked", nil)
	env.Bind("orders", "shop", "order.#", nil)
}

// failOrders fills orders.dlq. The first 50 messages are the same in every run, so a page may quote their checksums.
func failOrders(env *testenv.Env) {
	var messages []amqp.Publishing
	for id := 1; id <= 50; id++ {
		failure, body := fmt.Sprintf("payment gateway timed out after %d ms", 5000+id), fmt.Sprintf(`{"id":%d,"currency":"EUR","total":%d}`, id, 5*id)
		if id == 50 {
			failure, body = "unknown currency", `{"id":50,"currency":"EURO"}`
		} else if id > 40 {
			failure, body = fmt.Sprintf("no customer %d", id), fmt.Sprintf(`{"id":%d,"test":true}`, id)
		}
		message := failedIn("orders", failure, body)
		message.ContentType = "application/json"
		message.Headers["NServiceBus.TimeOfFailure"] = fmt.Sprintf("2026-03-02 03:%02d:00:000000 Z", id)
		message.Headers["x-tenant"] = "acme"
		if id%5 == 0 {
			message.Headers["x-tenant"] = "globex"
		}
		messages = append(messages, message)
	}
	env.Publish("", "orders.dlq", messages...)
	env.Publish("shop", "order.created", testenv.Messages("<order/>")...)
	env.Reject("orders", 1)
	env.WaitDepth("orders.dlq", 51)
}

// seeds give a page the messages that its own commands cannot make.
var seeds = map[string]func(*testenv.Env){
	"amqp-1.0.md": func(env *testenv.Env) {
		if env.Major() >= 4 {
			message := testenv.AMQP10Message(7)
			message.Properties.Subject = new("order.placed")
			env.PublishAMQP10("orders.parked", message)
		}
	},
}

// elsewhere returns the second vhost, which the page calls name.
func (b *readersBroker) elsewhere(name string) *testenv.Env {
	if b.other == nil {
		b.other = testenv.New(b.t)
		declareShop(b.t, b.other)
		b.other.Permit(b.user.Name, ".*", ".*", ".*")
	}
	b.otherName = cmp.Or(name, b.otherName)
	return b.other
}

func (b *readersBroker) redis() string {
	if b.redisURL == "" {
		b.redisURL = testenv.StartRedis(b.t).URL
	}
	return b.redisURL
}

var (
	address     = regexp.MustCompile(`\w+://[^\s"')]+|\b(localhost|127\.0\.0\.1):\d+`)
	vhostOption = regexp.MustCompile(`(--(?:to-)?vhost)[ =]([\w/.-]+)`)
)

// localised returns code with this test's servers and vhosts in place of those that it names.
// An address of any other kind fails the test, so that no example reaches a server that is not the test's own.
func (b *readersBroker) localised(code string) string {
	code = address.ReplaceAllStringFunc(code, func(found string) string {
		_, pathOfAgent, isAgent := strings.Cut(found, ":8781")
		_, pathOfAPI, isAPI := strings.Cut(found, ":15672")
		switch {
		case strings.HasPrefix(found, "amqp"):
			return b.user.AMQPURL
		case strings.HasPrefix(found, "redis"):
			return b.redis()
		case isAgent:
			return "http://" + b.httpAddr + pathOfAgent
		case isAPI:
			return b.user.ManagementURL + pathOfAPI
		}
		b.t.Fatalf("the test has no server to stand for %s", found)
		return ""
	})
	code = vhostOption.ReplaceAllStringFunc(code, func(found string) string {
		parts := vhostOption.FindStringSubmatch(found)
		if parts[2] == "/" {
			return parts[1] + " " + b.env.Vhost
		}
		return parts[1] + " " + b.elsewhere(parts[2]).Vhost
	})
	if strings.Contains(code, "redis-cli ") {
		code = strings.ReplaceAll(code, "redis-cli ", "redis-cli -u "+b.redis()+" ")
	}
	return strings.NewReplacer("%2F", b.env.Vhost, " -p / ", " -p "+b.env.Vhost+" ").Replace(code)
}

// asInTheManual undoes localised, in what a command printed.
func (b *readersBroker) asInTheManual(output string) string {
	names := []string{b.user.Name, "oncall", b.env.Vhost, "/", b.host(b.user.AMQPURL), "localhost:5672", b.host(b.user.ManagementURL), "localhost:15672"}
	if b.other != nil {
		names = append(names, b.other.Vhost, cmp.Or(b.otherName, "staging"))
	}
	return strings.NewReplacer(names...).Replace(output)
}

func (b *readersBroker) host(rawURL string) string {
	parsed, err := url.Parse(rawURL)
	check(b.t, err)
	return parsed.Host
}

// configuration returns a configuration file in which each broker, and "staging" if it is wanted, is the second vhost.
func (b *readersBroker) configuration(example string, withStaging bool) string {
	file := map[string]any{}
	check(b.t, yaml.Unmarshal([]byte(example), &file))
	brokers, _ := file["brokers"].(map[string]any)
	if brokers == nil && withStaging {
		brokers = map[string]any{"staging": nil}
		file["brokers"] = brokers
	}
	for name, entry := range brokers {
		settings := map[string]any{"amqp_url": b.elsewhere("").AMQPURL, "management_url": b.env.ManagementURL}
		given, _ := entry.(map[string]any)
		for key, value := range given {
			if !strings.Contains(key, "_url") && !strings.HasPrefix(key, "tls_") {
				settings[key] = value
			}
		}
		brokers[name] = settings
	}
	content, err := yaml.Marshal(file)
	check(b.t, err)
	return string(content)
}
