package agent_test

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestMain(m *testing.M) {
	// testenv keeps its connections to the management API open.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

const (
	control     = "warrener.control"
	directReply = "amq.rabbitmq.reply-to"
)

// caller speaks the protocol with nothing but the AMQP library, as an outside client would.
type caller struct {
	t          *testing.T
	conn       *amqp.Connection
	channel    *amqp.Channel
	user       string
	replyTo    string
	deliveries <-chan amqp.Delivery
	unread     map[string][]reply
}

type reply struct {
	amqp.Delivery
	t *testing.T
}

func start(t *testing.T, changes ...func(*agent.Config)) (*testenv.Env, *agenttest.Agent, *caller) {
	t.Parallel()
	env := testenv.New(t)
	return env, agenttest.Start(t, env, changes...), newCaller(t, env.AMQPURL, "")
}

// newCaller takes its replies from replyTo, or from an exclusive queue if that is empty.
func newCaller(t *testing.T, url, replyTo string) *caller {
	t.Helper()
	conn, err := amqp.Dial(url)
	must(t, err)
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	uri, _ := amqp.ParseURI(url)
	c := &caller{t: t, conn: conn, user: uri.Username, replyTo: replyTo, unread: map[string][]reply{}}
	c.channel, err = conn.Channel()
	must(t, err)
	if replyTo == "" {
		queue, err := c.channel.QueueDeclare("", false, false, true, false, nil)
		must(t, err)
		c.replyTo = queue.Name
	}
	c.deliveries, err = c.channel.Consume(c.replyTo, "", true, false, false, false, nil)
	must(t, err)
	return c
}

// callerAs needs no permission but to send commands. Its user_id is user, which may be empty.
func callerAs(t *testing.T, url, user string) *caller {
	t.Helper()
	c := newCaller(t, url, directReply)
	c.user = user
	return c
}

type change = func(*amqp.Publishing)

func messageID(id string) change { return func(p *amqp.Publishing) { p.MessageId = id } }
func replyTo(name string) change { return func(p *amqp.Publishing) { p.ReplyTo = name } }
func typed(name string) change   { return func(p *amqp.Publishing) { p.ContentType = name } }
func header(name string, value any) change {
	return func(p *amqp.Publishing) { p.Headers = amqp.Table{name: value} }
}

func (c *caller) command(method, body string, changes ...change) amqp.Publishing {
	command := amqp.Publishing{Type: method, UserId: c.user, ReplyTo: c.replyTo, CorrelationId: rand.Text(), Body: []byte(body)}
	for _, change := range changes {
		change(&command)
	}
	return command
}

// send returns the command's correlation id.
func (c *caller) send(method, target, body string, changes ...change) string {
	c.t.Helper()
	command := c.command(method, body, changes...)
	must(c.t, c.channel.Publish(control, target, false, false, command))
	return command.CorrelationId
}

func (c *caller) next(id string) reply {
	c.t.Helper()
	for len(c.unread[id]) == 0 {
		d := receive(c.t, c.deliveries)
		c.unread[d.CorrelationId] = append(c.unread[d.CorrelationId], reply{d, c.t})
	}
	first := c.unread[id][0]
	c.unread[id] = c.unread[id][1:]
	if len(c.unread[id]) == 0 {
		delete(c.unread, id)
	}
	return first
}

func (c *caller) final(id string) reply {
	c.t.Helper()
	for {
		if r := c.next(id); r.Type != "102" && r.Type != "206" {
			return r
		}
	}
}

func (c *caller) call(method, target, body string, changes ...change) reply {
	c.t.Helper()
	return c.final(c.send(method, target, body, changes...))
}

// want makes a call that must end with that HTTP status, and returns the reply's body.
func (c *caller) want(status, method, target, body string) string {
	c.t.Helper()
	r := c.call(method, target, body)
	if r.Type != status {
		c.t.Errorf("%s %s: got %s %.500s, want %s", method, target, r.Type, r.Body, status)
	}
	return string(r.Body)
}

// wantNothingMore fails if any command, once the agent has stopped, had a reply after its final one.
func (c *caller) wantNothingMore(a *agenttest.Agent) {
	c.t.Helper()
	a.Stop()
	must(c.t, c.channel.Publish("", c.replyTo, false, false, amqp.Publishing{CorrelationId: "last"}))
	c.next("last")
	for _, replies := range c.unread {
		c.t.Errorf("one reply too many: %s %.200s", replies[0].Type, replies[0].Body)
	}
}

func (c *caller) job(id string) protocol.Job {
	c.t.Helper()
	return decode[protocol.Job](c.call("jobs.get", id, "").want("200"))
}

// slowMove starts a job that takes hours, and returns its correlation id and job id once it has moved a message.
func (c *caller) slowMove(source, destination string, changes ...change) (command, job string) {
	c.t.Helper()
	command = c.send("messages.move", source, slowMoveTo(destination, `"progress":true`), changes...)
	for {
		if counts := decode[protocol.Counts](c.next(command).want("102")); counts.Published > 0 {
			return command, counts.Job
		}
	}
}

func slowMoveTo(destination, more string) string {
	return `{"all":true,"max_destination_depth":1,"to_queue":"` + destination + `",` + more + `}`
}

// want checks the status, or for a failure the error's code.
func (r reply) want(statusOrCode string) reply {
	r.t.Helper()
	if got := r.outcome(); got != statusOrCode {
		r.t.Fatalf("got %s %.500s, want %s", r.Type, r.Body, statusOrCode)
	}
	return r
}

func (r reply) outcome() string {
	var failure protocol.Failure[any]
	if r.Type < "400" || protocol.Codec(r.ContentType).Unmarshal(r.Body, &failure) != nil || failure.Error == nil ||
		strconv.Itoa(failure.Error.Code.Status()) != r.Type {
		return r.Type
	}
	return cmp.Or(string(failure.Error.Code), r.Type)
}

func decode[T any](r reply) (value T) {
	r.t.Helper()
	must(r.t, protocol.Codec(r.ContentType).Unmarshal(r.Body, &value))
	return value
}

func packed(t *testing.T, value any) string {
	t.Helper()
	body, err := protocol.Msgpack.Marshal(value)
	must(t, err)
	return string(body)
}

func receive(t *testing.T, deliveries <-chan amqp.Delivery) amqp.Delivery {
	t.Helper()
	select {
	case d, open := <-deliveries:
		if open {
			return d
		}
	case <-time.After(testenv.Patience):
	}
	must(t, errors.New("no message came"))
	return amqp.Delivery{}
}

// subscribe returns a queue that gets every event.
func subscribe(env *testenv.Env) string {
	queue := env.Queue()
	env.Bind(queue, "warrener.events", "job.*", nil)
	return queue
}

func get(t *testing.T, client *http.Client, url string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	request.Close = true
	response, err := client.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
