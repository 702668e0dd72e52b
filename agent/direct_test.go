package agent_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// direct is the service in the test's own process.
type direct struct {
	*agent.Direct
	t *testing.T
}

func newDirect(t *testing.T, env *testenv.Env, changes ...func(*agent.Config)) direct {
	config := agenttest.Config(t, env)
	for _, change := range changes {
		change(&config)
	}
	d, err := agent.NewDirect(config, nil)
	must(t, err)
	t.Cleanup(d.Close)
	return direct{d, t}
}

// onReply is a sink that wants only the final reply.
type onReply func(service.Outcome)

func (onReply) Progress(protocol.Counts)                  {}
func (onReply) Page(context.Context, protocol.Page) error { return nil }
func (take onReply) Reply(outcome service.Outcome)        { take(outcome) }

func command(method, target, body string) service.Request {
	return service.Request{Method: method, Target: target, Body: []byte(body), Codec: protocol.JSON}
}

// send returns where the final reply will come.
func (d direct) send(request service.Request) <-chan service.Outcome {
	replies := make(chan service.Outcome, 1)
	go d.Do(d.t.Context(), request, onReply(func(outcome service.Outcome) { replies <- outcome }))
	return replies
}

// want checks the error's code, which is empty for a success.
func (d direct) want(code protocol.Code, replies <-chan service.Outcome) service.Outcome {
	d.t.Helper()
	outcome := <-replies
	if outcome.Err == nil && code != "" || outcome.Err != nil && outcome.Err.Code != code {
		d.t.Fatalf("got %+v, want %q", outcome.Err, string(code))
	}
	return outcome
}

func (d direct) call(code protocol.Code, method, target, body string) service.Outcome {
	d.t.Helper()
	return d.want(code, d.send(command(method, target, body)))
}

func TestDirectWorkHasTheLoginsOwnRightsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue, parked, foreign := env.Queue("a", "b"), env.Queue(), env.Queue("c")
	user := env.NewUser("management", `^warrener\.`, ".*", "^("+queue+"|"+parked+`|warrener\..*)$`)
	definitions := func() string { return string(env.API(http.MethodGet, "definitions/"+env.Vhost, nil)) }
	before := definitions()
	d := newDirect(t, env, func(config *agent.Config) {
		config.AmqpURL = user.AMQPURL
		_, host, _ := strings.Cut(env.ManagementURL, "@")
		config.ManagementURL = "http://" + host
	})

	moved := d.call("", "messages.move", queue, `{"limit":1,"to_queue":"`+parked+`"}`).Counts
	d.call(protocol.CodeForbidden, "messages.delete", foreign, `{"all":true}`)

	if job := d.call("", "jobs.get", moved.Job, "").Result.(*protocol.Job); job.Caller != user.Name || job.Result.Removed != 1 {
		t.Errorf("got %+v", job)
	}
	d.Close()
	if after := definitions(); len(after) != len(before) {
		t.Errorf("the definitions were %s and are %s", before, after)
	}
	env.WantBodies(parked, "a")
	env.WantBodies(foreign, "c")
}

func TestClosingDirectWorkSettlesItsJob(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	d, source, destination := newDirect(t, env), env.Queue("a", "b"), env.Queue()
	replies := d.send(command("messages.move", source, slowMoveTo(destination, `"wait":true`)))
	env.WaitDepth(destination, 1)

	d.Close()

	if counts := d.want(protocol.CodeInterrupted, replies).Counts; counts.Removed != 1 || counts.InDoubt != 0 {
		t.Errorf("got %+v", counts)
	}
	d.call(protocol.CodeInterrupted, "messages.list", source, "")
	env.WantBodies(source, "b")
}

func TestLargeRepliesTakeTurnsAndSmallOnesPass(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	d, large, exchange := newDirect(t, env), env.Queue(), env.Exchange("fanout", nil)
	env.Fill(large, 1, 2*mgmt.SmallResponse)
	for _, key := range []string{"a", "b", "c"} {
		env.Bind(large, exchange, key, amqp.Table{"padding": string(make([]byte, mgmt.SmallResponse/16))}) // JSON has six bytes for each
	}
	commands := []service.Request{
		command("messages.list", large, `{"max_body":1000000}`), command("bindings.list", exchange, ""),
		command("GET", "/exchanges/"+env.Vhost+"/"+exchange+"/bindings/source", ""),
	}
	slowReaders, release := context.WithCancel(t.Context())
	var replying, replied sync.WaitGroup
	for i := range 4 {
		replying.Add(1)
		replied.Go(func() {
			d.Do(t.Context(), commands[i%3], onReply(func(service.Outcome) {
				replying.Done()
				<-slowReaders.Done()
			}))
		})
	}
	replying.Wait()

	waiting := []<-chan service.Outcome{d.send(commands[0]), d.send(commands[1]), d.send(commands[2])}
	d.call("", "messages.list", env.Queue("small"), "")
	d.call("", "jobs.list", "", `{"limit":1000}`)
	for _, replies := range waiting {
		d.want(protocol.CodeOverloaded, replies)
	}
	release()
	replied.Wait()

	for i := range 6 { // more than there are turns, so each must have been given back
		d.want("", d.send(commands[i%3]))
	}
	env.WaitDepth(large, 1)
}
