package agent_test

import (
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func unreadable() amqp.Table {
	deep := amqp.Table{}
	for range 40 {
		deep = amqp.Table{"x-deep": deep}
	}
	return deep
}

func TestCommandsWithDeepHeadersAreAnswered(t *testing.T) {
	env, first, c := start(t)
	first.Stop()
	var pings []string
	for range 3 {
		pings = append(pings, c.send("ping", "", ""))
		pings = append(pings, c.send("ping", "", "", header("deep", unreadable())))
		pings = append(pings, c.send("ping", "", ""))
	}
	env.WaitDepth("warrener.commands", 9)

	agenttest.Start(t, env)

	for _, id := range pings {
		c.final(id).want("200")
	}
	queue := env.Queue("a")
	c.call("messages.delete", queue, `{"all":true}`).want("200")
}

func TestUnreadableJournalEntryIsPassedOver(t *testing.T) {
	env, _, c := start(t)
	env.Publish("", "warrener.journal", amqp.Publishing{Headers: unreadable()})

	id := decode[protocol.Counts](c.call("messages.delete", env.Queue("a"), `{"all":true}`).want("200")).Job

	if job := c.job(id); job.State != protocol.JobDone {
		t.Errorf("got %+v", job)
	}
}

func TestRedeliveredCommandNeverChangesAnything(t *testing.T) {
	env, first, c := start(t)
	queue := env.Queue("a", "b", "c", "d")
	keyed, plain := c.command("messages.delete", `{"limit":1}`, messageID("once")), c.command("messages.delete", `{"limit":1}`)
	jobs := map[string]string{}
	for _, command := range []amqp.Publishing{keyed, plain} {
		env.Publish(control, queue, command)
		jobs[command.CorrelationId] = decode[protocol.Counts](c.final(command.CorrelationId).want("200")).Job
	}
	first.Stop()
	unseen, look := c.command("messages.delete", `{"limit":1}`, messageID("new")), c.command("messages.list", "")
	purge := c.command("DELETE", "", header(protocol.HeaderPath, "/queues/"+env.Vhost+"/"+queue+"/contents"))
	env.Publish(control, queue, keyed, plain, unseen, look, purge)
	env.WaitDepth("warrener.commands", 5)
	dying := env.Channel()
	taken, err := dying.Consume("warrener.commands", "", false, false, false, false, nil)
	must(t, err)
	for range 5 {
		receive(t, taken)
	}
	must(t, dying.Close())

	agenttest.Start(t, env)

	for id, job := range jobs {
		if got := decode[protocol.Counts](c.final(id).want("200")); got.Job != job || got.Removed != 1 {
			t.Errorf("got %+v, want job %s", got, job)
		}
	}
	c.final(unseen.CorrelationId).want("interrupted")
	c.final(purge.CorrelationId).want("interrupted")
	c.final(look.CorrelationId).want("200")
	env.WaitDepth(queue, 2)
	c.call("messages.delete", queue, `{"limit":1}`, messageID("new")).want("200")
}

func TestFloodIsRefusedWhileStatusAndCancelStillAnswer(t *testing.T) {
	env, a, c := start(t)
	queue := env.Queue("a", "b")
	_, job := c.slowMove(queue, env.Queue(), messageID("slow"))
	repeat := slowMoveTo(c.job(job).ToQueue, `"wait":true`)
	// Repeats of a running job wait for it, and so stay in hand.
	const limitForOneCaller = 160
	var flood []string
	for range limitForOneCaller + 20 {
		flood = append(flood, c.send("messages.move", queue, repeat, messageID("slow")))
	}

	c.final(flood[len(flood)-1]).want("overloaded")
	c.call("ping", "", "").want("200")
	c.call("ship.status", "", "").want("200")
	newCaller(t, env.NewUser("", ".*", ".*", ".*").AMQPURL, "").call("queues.list", "", "").want("200")
	c.call("jobs.cancel", job, "").want("200")

	outcomes := map[string]int{}
	for _, id := range flood[:len(flood)-1] {
		outcomes[c.final(id).outcome()]++
	}
	if outcomes["cancelled"] != limitForOneCaller-1 || len(outcomes) != 2 {
		t.Errorf("got %v", outcomes)
	}
	a.AwaitMetric(t, "warrener_commands_running 0")
}

func TestSixtyFourCallersAreNormalLoad(t *testing.T) {
	env, a, c := start(t)
	exchange := env.Exchange("fanout", nil)
	queue := env.Queue()
	env.Bind(queue, exchange, "", nil)
	var ids []string
	for range 64 {
		ids = append(ids, c.send("messages.publish", exchange, `{"messages":[{"body":"a"}]}`))
	}
	for _, id := range ids {
		c.final(id).want("200")
	}
	c.wantNothingMore(a)
	env.WaitDepth(queue, 64)
	env.WaitDepth("warrener.commands", 0)
}

func TestSlowPermissionLookUpHoldsUpNoOtherCaller(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	api := testenv.NewProxy(t, env.ManagementURL)
	agenttest.Start(t, env, func(config *agent.Config) { config.ManagementURL = api.URL })
	api.OnAccept((*testenv.ProxyConn).Stall)
	api.StallAll()
	user := newCaller(t, env.NewUser("", ".*", ".*", ".*").AMQPURL, "")
	var last string
	for range 520 {
		last = user.send("ping", "", "")
	}

	user.final(last).want("overloaded")
	newCaller(t, env.AMQPURL, "").call("ping", "", "").want("200")
	api.OnAccept(nil)
	api.ResumeAll()
}

func TestDeletedTopologyComesBack(t *testing.T) {
	env, _, c := start(t)
	_, running := c.slowMove(env.Queue("a", "b"), env.Queue())
	for _, queue := range []string{"warrener.commands", "warrener.journal"} {
		_, err := env.Channel().QueueDelete(queue, false, false, false)
		must(t, err)
	}
	bound := func() bool {
		return strings.Contains(string(env.API(http.MethodGet, "bindings/"+env.Vhost, nil)), `"source":"`+control)
	}
	testenv.Eventually(t, "the command queue", bound)
	for _, exchange := range []string{control, "warrener.events"} {
		must(t, env.Channel().ExchangeDelete(exchange, false, false))
	}
	testenv.Eventually(t, "the control exchange", bound)

	c.call("messages.delete", env.Queue("a"), `{"all":true}`).want("200")

	testenv.Eventually(t, "the running job to be recorded again", func() bool {
		return strings.Contains(string(c.call("jobs.list", "", `{"state":"Running"}`).want("200").Body), running)
	})
}

func TestJobOutlivesTheLossOfIntakeRepliesAndJournal(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	proxy := testenv.NewProxy(t, env.AMQPURL)
	a := agenttest.Start(t, env, func(config *agent.Config) { config.AmqpURL = proxy.URL })
	c := newCaller(t, env.AMQPURL, "")
	source, destination := env.Queue("a", "b"), env.Queue()
	command, job := c.slowMove(source, destination)

	for _, conn := range proxy.Conns() {
		if !conn.OpenedWith("warrener operation") && !conn.OpenedWith("warrener locks") {
			conn.Cut()
		}
	}
	a.AwaitMetric(t, "warrener_reconnects_total 1")
	env.Reject(destination, 1)

	c.final(command).want("200")
	env.WantBodies(destination, "b")
	if got := c.job(job); got.State != protocol.JobDone || got.Result.Removed != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestOutageEndsAJobAndItsReplyFollowsTheReconnect(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	proxy := testenv.NewProxy(t, env.AMQPURL)
	a := agenttest.Start(t, env, func(config *agent.Config) { config.AmqpURL = proxy.URL })
	c := newCaller(t, env.AMQPURL, "")
	command, job := c.slowMove(env.Queue("a", "b"), env.Queue())

	proxy.Refuse(true)
	proxy.CutAll()
	a.AwaitMetric(t, "warrener_connected 0")
	ready, _ := get(t, http.DefaultClient, a.HTTPURL+"/-/ready")
	healthy, _ := get(t, http.DefaultClient, a.HTTPURL+"/-/healthy")
	proxy.Refuse(false)

	c.final(command).want("broker_unavailable")
	if got := c.job(job); got.State != protocol.JobFailed || ready != 503 || healthy != 200 {
		t.Errorf("got %+v, ready %d, healthy %d", got, ready, healthy)
	}
}
