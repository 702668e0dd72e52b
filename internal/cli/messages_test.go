package cli

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// failed is a message as Spring AMQP leaves it in an error queue.
func failed(body, origin, reason string) amqp.Publishing {
	return amqp.Publishing{Body: []byte(body), DeliveryMode: amqp.Persistent, Headers: amqp.Table{
		"x-exception-message": reason, "x-exception-stacktrace": "at Shop.pay", "x-original-exchange": "", "x-original-routingKey": origin,
	}}
}

func TestAListedChecksumEditsAndRequeuesThatMessage(t *testing.T) {
	u := newUser(t)
	route := u.DeadLetters(testenv.Messages("a", "b", "c")...)

	listed := u.run(exitOK, "list", route.DLQ, "--limit", "2").says("2 of 3 messages", route.Work+", rejected")
	sums := regexp.MustCompile(`(?m)^\w{64}$`).FindAllString(listed.stdout, -1)
	u.run(exitOK, "requeue", route.DLQ, "--checksum", sums[1], "--body", "mended", "--set-header", "try:=2", "--yes").says("Requeued 1 of 3")
	u.run(exitPartial, "delete", route.DLQ, "--checksum", strings.Join(sums, "\n"), "--yes").says("only 1 of 2 checksums")

	if got := u.Drain(route.Work); len(got) != 1 || string(got[0].Body) != "mended" || got[0].Headers["try"] != int64(2) {
		t.Errorf("the work queue holds %+v", got)
	}
	u.WantBodies(route.DLQ, "c")
}

func TestEachGroupsCommandRequeuesThatGroupWhenPasted(t *testing.T) {
	u := newUser(t)
	elsewhere := testenv.New(t)
	const dlq = "it's $a queue"
	elsewhere.Declare(dlq, nil)
	work := elsewhere.Queue()
	awkward := "can't \"pay\" `id` $(id) \\ \n\x1b[2J\u202e!"
	elsewhere.Publish("", dlq, failed("a", work, awkward), failed("b", work, "timeout"), failed("c", work, awkward))

	summary := u.run(exitOK, "summary", dlq, "--vhost", elsewhere.Vhost, "--protocol", "amqp-0-9-1").says("--protocol amqp-0-9-1", "3 messages", "█", "2 (67%)")
	commands := regexp.MustCompile(`warrener requeue .*`).FindAllString(summary.stdout, -1)

	for i, want := range [][]string{{"a", "c"}, {"b"}} {
		u.run(exitOK, append(shellArgs(t, "bash", commands[i]), "--yes")...)
		elsewhere.WantBodies(work, want...)
	}
}

func TestControlCharactersNeverReachTheOutput(t *testing.T) {
	u := newUser(t)
	const hostile = "\x1b]0;x\a\u009b2J\x7f\u202eevil\u2066\r\b"
	queue := "q" + strings.ReplaceAll(hostile, "\r", "")
	u.Declare(queue, nil)
	m := failed(hostile, "o"+hostile, hostile)
	m.Headers[hostile], m.Type = hostile+"\x9b", hostile
	u.Publish("", queue, m)

	outputs := []outcome{u.run(exitNotFound, "list", queue+"2"), u.run(exitUsage, hostile), u.run(exitUsage, "list", queue, "--where", "'evil"+hostile)}
	for _, args := range [][]string{
		{"list", queue}, {"list", queue, "--full"}, {"summary", queue}, {"queues"}, {"export", queue},
		{"copy", queue, "--all", "--to-queue", queue, "--reason", hostile}, {"jobs", "list", "--since", "1 hour ago"}, {"api", "GET", "/queues/" + u.Vhost},
	} {
		outputs = append(outputs, u.run(exitOK, args...), u.run(exitOK, append(args, "--json")...))
	}
	copied := decoded[protocol.JobsResult](u.run(exitOK, "jobs", "list", "--queue", queue, "--json")).Jobs[0]
	outputs = append(outputs, u.run(exitOK, "jobs", "get", copied.Job).says("reason"))
	for _, o := range outputs {
		if text := o.says("evil").stdout + o.stderr; strings.ContainsAny(text, "\x1b\a\u009b\x7f\u202e\u2066\r\b") || !utf8.ValidString(text) {
			t.Errorf("a control character got through: %q", text)
		}
	}
	if listed := decoded[protocol.ListResult](u.run(exitOK, "list", queue, "--json")); string(listed.Messages[0].Body) != hostile {
		t.Errorf("JSON changed the body to %q", listed.Messages[0].Body)
	}
}

func TestAScriptCanTellEachOutcomeFromItsExitCode(t *testing.T) {
	u := newUser(t, smallBudget)
	deep, plain := u.Queue(), u.Queue("no origin")
	u.Fill(deep, 1200, 0)
	stranger := u
	stranger.url = u.NewUser("", "^$", `^warrener\.control$`, "^$").AMQPURL
	alone := u
	alone.url = testenv.New(t).AMQPURL

	u.run(exitOK, "list", deep).says("10 of 1,200 messages")
	u.run(exitNotFound, "list", "missing").says("`warrener queues`", "--vhost")
	u.run(exitPartial, "summary", deep).says("at least", "--rotate")
	u.run(exitPartial, "requeue", plain, "--all", "--yes").says("1 message skipped", "no origin", "--to-queue")
	for _, c := range []struct {
		user user
		exit int
		code protocol.Code
		args []string
	}{
		{u, exitUsage, protocol.CodeBadFilter, []string{"list", plain, "--where", "size >"}},
		{u, exitNotFound, protocol.CodeQueueNotFound, []string{"list", "missing"}},
		{u, exitConflict, protocol.CodeChecksumMismatch, []string{"delete", plain, "--first", strings.Repeat("0", 64), "--yes"}},
		{u, exitUnsafe, protocol.CodeUnroutable, []string{"move", plain, "--all", "--to-exchange", "amq.direct", "--yes"}},
		{stranger, exitDenied, protocol.CodeForbidden, []string{"list", plain}},
		{alone, exitUnavailable, client.CodeNoAgent, []string{"ping"}},
	} {
		failure := decoded[protocol.Failure[protocol.Counts]](c.user.run(c.exit, append(c.args, "--json")...).says("error: "))
		if failure.Error.Code != c.code {
			t.Errorf("%q gave %+v, want %s", c.args, failure.Error, c.code)
		}
	}
	u.WantBodies(plain, "no origin")
}

func TestARepeatedMessageIDActsOnce(t *testing.T) {
	u := newUser(t)
	queue := u.Queue("a", "b")

	for range 2 {
		u.run(exitOK, "delete", queue, "--limit", "1", "--message-id", "once", "--yes").says("Deleted 1 of 2")
	}

	u.WantBodies(queue, "b")
}

func TestAJobLeftRunningCanBeFollowedAndCancelled(t *testing.T) {
	u := newUser(t)
	from, to := u.Queue(), u.Queue()
	u.Fill(from, 500, 0)

	job := strings.TrimSpace(u.run(exitOK, "move", from, "--all", "--to-queue", to, "--rate", "1", "--no-wait", "--yes").stdout)
	u.run(exitOK, "jobs", "list", "--state", "running").says(job, from)
	u.run(exitOK, "jobs", "cancel", job)

	testenv.Eventually(t, "the job is cancelled", func() bool {
		return strings.Contains(u.run(exitOK, "jobs", "get", job).stdout, job+"  cancelled")
	})
}

func TestAPublishedMessageGoesWhereExplainSays(t *testing.T) {
	u := newUser(t)
	exchange, queue := u.Exchange("topic", nil), u.Name("made")
	u.run(exitOK, "api", "PUT", "/queues/"+u.Vhost+"/"+queue, `{"durable":true}`)
	u.Bind(queue, exchange, "order.*", nil)

	u.run(exitOK, "exchanges").says(exchange, "topic")
	u.run(exitOK, "bindings", exchange).says(queue, "order.*")
	u.run(exitOK, "explain", exchange, "--routing-key", "order.paid").says(queue)
	u.run(exitOK, "explain", exchange).says("no queue")
	u.piping("\xff\x00").run(exitOK, "publish", exchange, "--routing-key", "order.paid", "--header", "n:=7", "--property", "priority:=3").says(queue)
	u.run(exitOK, "publish", "--to-queue", queue, "--body", "")
	u.run(exitUsage, "publish", "--to-queue", queue).says("standard input is empty")
	u.run(exitUnsafe, "publish", exchange, "--routing-key", "nobody", "--body", "x")

	got := u.Drain(queue)
	if len(got) != 2 || string(got[0].Body) != "\xff\x00" || got[0].Headers["n"] != int64(7) || got[0].Priority != 3 ||
		got[0].DeliveryMode != amqp.Persistent || got[1].RoutingKey != queue {
		t.Errorf("the queue holds %+v", got)
	}
	u.run(exitOK, "api", "DELETE", "/queues/"+u.Vhost+"/"+queue, "--yes")
	u.run(exitNotFound, "api", "GET", "/queues/"+u.Vhost+"/"+queue).says("Not Found")
}
