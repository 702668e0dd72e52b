package agent_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

func TestEveryMalformedCommandGetsOneFinalReplyAndChangesNothing(t *testing.T) {
	env, a, c := start(t)
	queue := env.Queue("a")
	msgpack := typed("application/x-msgpack")
	for _, test := range []struct {
		method, target, body, want string
		change                     change
	}{
		{"", queue, "", "unknown_method", nil},
		{"messages.delet\xff", queue, "", "unknown_method", msgpack},
		{"messages.delete", queue, `{"all":true}`, "bad_request", typed("text/xml")},
		{"messages.delete", queue, `{"all":true,"dryrun":true}`, "bad_request", nil},
		{"messages.delete", queue, `{"all":true,"` + strings.Repeat("x", 1<<20) + `":1}`, "bad_request", nil},
		{"exchanges.list", "", `{"dead_letters_first":true}`, "bad_request", nil},
		{"bindings.list", "amq.topic", `{"dead_letters_first":true}`, "bad_request", nil},
		{"messages.delete", queue, `{"all":"yes"}`, "bad_request", nil},
		{"messages.delete", queue, `{"all":true`, "bad_request", nil},
		{"messages.delete", queue, `[]`, "bad_request", nil},
		{"messages.delete", queue, ``, "bad_request", nil},
		{"messages.delete", queue, `{"wait":false}`, "bad_request", nil},
		{"messages.delete", "", `{"all":true}`, "bad_request", nil},
		{"messages.delete", queue + "\n", `{"all":true}`, "bad_request", nil},
		{"messages.delete", queue, `{"where":"size >"}`, "bad_filter", nil},
		{"messages.delete", queue, "\xdd\xff\xff\xff\xff", "bad_request", msgpack},
		{"messages.delete", queue, strings.Repeat("\x91", 1000) + "\x01", "too_large", msgpack},
		{"messages.delete", queue, `{"all":true}` + strings.Repeat(" ", protocol.MaxCommandBytes), "too_large", nil},
		{"messages.delete", queue, `{"all":true}`, "unauthenticated", func(p *amqp.Publishing) { p.UserId = "" }},
		{"messages.move", "", `{`, "unauthenticated", func(p *amqp.Publishing) { p.UserId = "" }},
		{"messages.delete", queue, `{"where":"size >","wait":false}`, "bad_filter", nil},
		{"PUT", "/nothing", strings.Repeat("[", 100) + strings.Repeat("]", 100), "too_large", nil},
		{"messages.delete", queue, `{"all":true}`, "forbidden", header("x-first-death-queue", "elsewhere")},
		{"messages.delete", "warrener.journal", `{"all":true}`, "forbidden", nil},
		{"messages.export", queue, `{"rotate":true,"wait":false}`, "bad_request", nil},
		{"jobs.get", "nothing", "", "job_not_found", nil},
		{"jobs.list", "", `{"state":"busy"}`, "bad_request", nil},
		{"ship.pause", "nothing", "", "transport_not_found", nil},
		{"GET", "", "", "bad_request", header(protocol.HeaderPath, int32(1))},
		{"PUT", "/vhosts/x", "\xdd\xff\xff\xff\xff", "bad_request", msgpack},
		{" PING ", "ignored", "\uFEFF {}\r\n", "200", func(p *amqp.Publishing) { p.CorrelationId = "\xff\x00" }},
	} {
		if test.change == nil {
			test.change = typed("")
		}
		if r := c.call(test.method, test.target, test.body, test.change); r.outcome() != test.want || len(r.Body) > 16<<10 {
			t.Errorf("%q %.40q: got %s %.300s, want %s", test.method, test.body, r.Type, r.Body, test.want)
		}
	}
	page := a.Metrics(t)
	if strings.Contains(page, "messages.delet\xff") || !strings.Contains(page, `warrener_commands_total{code="400",method="unknown"} 2`) {
		t.Error("unknown methods are not counted under one label")
	}
	c.wantNothingMore(a)
	env.WantBodies(queue, "a")
	for line := range strings.Lines(a.Log()) {
		if len(line) > 4096 {
			t.Errorf("a log line has %d bytes", len(line))
		}
	}
}

func TestCommandThatTookADetourIsForbidden(t *testing.T) {
	env, _, c := start(t)
	queue := env.Queue("a")
	side := env.Exchange("fanout", nil)
	must(t, env.Channel().ExchangeBind(control, "", side, false, nil))
	relay := env.QueueWith(amqp.Table{"x-message-ttl": 0, "x-dead-letter-exchange": control, "x-dead-letter-routing-key": queue})

	for _, way := range [][2]string{{side, queue}, {"", relay}, {"", "warrener.commands"}} {
		command := c.command("messages.delete", `{"all":true}`)
		env.Publish(way[0], way[1], command)
		c.final(command.CorrelationId).want("forbidden")
	}
	env.WantBodies(queue, "a")
}

func TestCommandWithAForeignReplyQueueIsDroppedAndOneWithNoneRuns(t *testing.T) {
	env, a, c := start(t)
	queue, foreign := env.Queue("a", "b"), env.Queue()
	user := env.NewUser("", "^amq\\.gen", "^warrener\\.control$", "^(amq\\.gen.*|"+queue+")$")

	newCaller(t, user.AMQPURL, "").send("messages.delete", queue, `{"all":true}`, replyTo(foreign))
	c.send("messages.delete", queue, `{"all":true}`, replyTo("warrener.commands"))
	a.AwaitMetric(t, `warrener_commands_dropped_total{reason="reply_to"} 2`)
	c.send("messages.delete", queue, `{"limit":1}`, replyTo(""))
	a.AwaitMetric(t, `warrener_commands_total{code="200",method="messages.delete"} 1`)

	env.WaitDepth(queue, 1)
	env.WantBodies(foreign)
}

func TestReplyAddressThatLeadsNowhereCostsNoOtherReply(t *testing.T) {
	_, a, c := start(t)
	for _, address := range []string{"missing", directReply + ".", directReply + ".!", directReply + ".AAAA.AAAA", "amq.gen-\xff\n"} {
		c.send("ping", "", "", replyTo(address))
		c.send("describe", "", "", replyTo(address))
		c.call("ping", "", "").want("200")
	}
	a.AwaitMetric(t, "warrener_commands_running 0")
	c.wantNothingMore(a)
}

func TestAuditHasOneLineForEachChangingOrRefusedCommand(t *testing.T) {
	env, a, c := start(t)
	queue, parked := env.Queue("a", "b"), env.Queue()
	reader := newCaller(t, env.NewUser("", "^amq\\.gen", "^warrener\\.control$", ".*").AMQPURL, "")

	c.call("ping", "", "").want("200")
	reader.call("messages.summary", queue, "").want("200")
	reader.call("messages.move", queue, `{"all":true,"to_queue":"`+parked+`"}`).want("forbidden")
	c.call("messages.move", queue, `{"where":"text != 'hunter2'","set_headers":{"k":"hunter2"},"to_queue":"`+parked+`"}`).want("200")
	c.call("messages.delete", queue, `{"where":"text == 'hunter2"}`).want("bad_filter")
	a.Stop()

	log := a.Log()
	if strings.Count(log, `"msg":"audit"`) != 3 || strings.Contains(log, "hunter2") ||
		!strings.Contains(log, `"caller":"`+reader.user+`"`) || !strings.Contains(log, `"removed":2`) {
		t.Errorf("got %s", log)
	}
}

func TestManagementAPIPassesThroughInBothEncodings(t *testing.T) {
	env, _, c := start(t)
	path := "/queues/" + env.Vhost + "/made"
	msgpack := typed(string(protocol.Msgpack))
	body := packed(t, map[string]any{"durable": true, "arguments": map[string]any{"x-max-length": 5}})
	type queue struct {
		Arguments struct {
			MaxLength int `json:"x-max-length"`
		} `json:"arguments"`
	}

	c.call("put", path, body, msgpack).want("201")

	for _, r := range []reply{
		c.call("GET", path, "", typed("text/plain")), c.call("GET", path, "", msgpack), c.call("GET", "", "", header(protocol.HeaderPath, path)),
	} {
		if decode[queue](r.want("200")).Arguments.MaxLength != 5 {
			t.Errorf("got %q", r.Body)
		}
	}
	if r := c.call("DELETE", path, "").want("204"); len(r.Body) != 0 {
		t.Errorf("got %q", r.Body)
	}
	if r := c.call("GET", path, "").want("404"); !strings.Contains(string(r.Body), `"Object Not Found"`) {
		t.Errorf("got %q", r.Body)
	}
}
