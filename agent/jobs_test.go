package agent_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func wantEvents(t *testing.T, env *testenv.Env, queue string, want ...string) []amqp.Delivery {
	t.Helper()
	events := env.Drain(queue)
	var keys []string
	for _, event := range events {
		keys = append(keys, event.RoutingKey)
	}
	if !slices.Equal(keys, want) {
		t.Fatalf("got the events %v, want %v", keys, want)
	}
	return events
}

func TestAnyReplicaShowsAndCancelsAJob(t *testing.T) {
	env, owner, c := start(t)
	events := subscribe(env)
	source := env.Queue("a", "b", "c")
	command, id := c.slowMove(source, env.Queue())
	other := agenttest.Start(t, env)

	// The queue deals commands in turn, so several in a row reach both replicas.
	seen := 0
	testenv.Eventually(t, "both replicas to have the counts", func() bool {
		seen++
		if job := c.job(" " + strings.ToUpper(id)); job.State != protocol.JobRunning || job.Result == nil || job.Result.Published != 1 {
			seen = 0
		}
		return seen == 4
	})
	for decode[protocol.PingResult](c.call("ping", "", "")).Instance != c.job(id).Instance {
		c.call("ping", "", "")
	}
	c.call("ping", "", "")
	c.call("jobs.cancel", id, "").want("200")

	result := decode[protocol.Failure[protocol.Counts]](c.final(command).want("cancelled")).Result
	for range 2 {
		if job := c.job(id); job.State != protocol.JobCancelled || *job.CancelledBy != c.user || job.Result.Removed != 1 || result.Job != id {
			t.Errorf("got %+v and %+v", job, result)
		}
	}
	other.Stop()
	c.wantNothingMore(owner)
	wantEvents(t, env, events, "job.running", "job.cancelled")
	env.WaitDepth(source, 2)
}

func TestOneMessageIDRunsOnceAcrossReplicas(t *testing.T) {
	env, _, c := start(t)
	agenttest.Start(t, env)
	queue := env.Queue("a", "b", "c", "d")
	bodies := [][2]string{
		{`{"limit":1}`, ""}, {`{"progress":true, "vhost":"` + env.Vhost + `","limit":1}`, ""},
		{packed(t, map[string]int{"limit": 1}), string(protocol.Msgpack)},
	}
	var ids []string
	for i := range 12 {
		ids = append(ids, c.send("messages.delete", queue, bodies[i%3][0], typed(bodies[i%3][1]), messageID("once")))
	}

	first := decode[protocol.Counts](c.final(ids[0]).want("200"))
	for _, id := range ids[1:] {
		if got := decode[protocol.Counts](c.final(id).want("200")); got.Job != first.Job || got.Removed != 1 {
			t.Errorf("got %+v, want %+v", got, first)
		}
	}
	if got := decode[protocol.Accepted](c.call("messages.delete", queue, `{"limit":1,"wait":false}`, messageID("once")).want("202")); got.Job != first.Job {
		t.Errorf("got %+v", got)
	}
	c.call("messages.delete", queue, `{"limit":2}`, messageID("once")).want("bad_request")
	c.call("messages.delete", env.Queue(), `{"limit":1}`, messageID("once")).want("bad_request")
	env.WaitDepth(queue, 3)

	stranger := newCaller(t, env.NewUser("", ".*", ".*", ".*").AMQPURL, "")
	stranger.call("messages.delete", queue, `{"limit":1}`, messageID("once")).want("200")
	env.WaitDepth(queue, 2)
	if jobs := decode[protocol.JobsResult](c.call("jobs.list", "", "")).Jobs; len(jobs) != 2 || jobs[1].Job != first.Job {
		t.Errorf("got %+v", jobs)
	}
}

func TestRepeatOfAFailedJobRunsNothing(t *testing.T) {
	env, _, c := start(t)
	c.call("messages.delete", "late", `{"all":true}`, messageID("id")).want("queue_not_found")
	env.Declare("late", nil)
	env.Publish("", "late", testenv.Messages("a")...)

	c.call("messages.delete", "late", `{"all":true}`, messageID("id")).want("queue_not_found")

	env.WantBodies("late", "a")
}

func TestPassingRefusalDoesNotUseUpAMessageID(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	cutOff := agenttest.Launch(t, env, func(config *agent.Config) { config.ManagementURL += "/wrong" })
	cutOff.AwaitMetric(t, "warrener_connected 1")
	c, queue := newCaller(t, env.AMQPURL, ""), env.Queue("a")
	c.call("messages.delete", queue, `{"all":true}`, messageID("id")).want("management_unavailable")
	cutOff.Stop()
	agenttest.Start(t, env)

	c.call("messages.delete", queue, `{"all":true}`, messageID("id")).want("200")

	env.WantBodies(queue)
}

func TestRepeatedLookDoesNotPassForAnEmptyOne(t *testing.T) {
	env, _, c := start(t)
	queue := env.Queue("a")
	for _, method := range []string{"messages.list", "messages.export"} {
		c.call(method, queue, `{"rotate":true}`, messageID(method)).want("200")
		c.call(method, queue, `{"rotate":true}`, messageID(method)).want("bad_request")
	}
}

func TestCallerSeesAndCancelsOnlyWhatItMay(t *testing.T) {
	env, _, c := start(t)
	source := env.Queue("a", "b")
	id := decode[protocol.Accepted](c.call("messages.move", source, slowMoveTo(env.Queue(), `"wait":false,"progress":true`)).want("202")).Job
	user := func(read string) *caller {
		return newCaller(t, env.NewUser("", "^amq\\.gen", "^warrener\\.control$", read).AMQPURL, "")
	}
	outsider, reader := user("^amq\\.gen"), user(".*")

	outsider.call("jobs.get", id, "").want("job_not_found")
	outsider.call("jobs.cancel", id, "").want("job_not_found")
	reader.call("jobs.cancel", id, "").want("forbidden")
	reader.call("messages.move", source, slowMoveTo(env.Queue(), `"wait":false`)).want("forbidden")

	if got := string(outsider.call("jobs.list", "", "").want("200").Body); got != `{"jobs":[]}` {
		t.Errorf("got %s", got)
	}
	if job := reader.job(id); job.State != protocol.JobRunning || len(c.unread) > 0 {
		t.Errorf("got %+v, and after the 202: %v", job, c.unread)
	}
}

func TestStoppingInterruptsAJobWithItsCounts(t *testing.T) {
	env, a, c := start(t)
	events := subscribe(env)
	source := env.Queue("a", "b", "c")
	command, id := c.slowMove(source, env.Queue())

	a.Stop()

	if result := decode[protocol.Failure[protocol.Counts]](c.final(command).want("interrupted")).Result; result.Removed != 1 || result.InDoubt != 0 {
		t.Errorf("got %+v", result)
	}
	wantEvents(t, env, events, "job.running", "job.interrupted")
	agenttest.Start(t, env)
	if job := c.job(id); job.State != protocol.JobInterrupted || job.Result.Removed != 1 {
		t.Errorf("got %+v", job)
	}
	env.WantBodies(source, "b", "c")
}

func TestJournalAndEventsHoldNoMessageAndStaySmall(t *testing.T) {
	env, a, c := start(t)
	events := subscribe(env)
	const secret = "hunter2"
	queue, parked := env.Queue(), env.Queue()
	env.Publish("", queue, amqp.Publishing{Body: []byte(secret), Headers: amqp.Table{"h": secret}})
	checksum := decode[protocol.ListResult](c.call("messages.list", queue, `{"rotate":true}`).want("200")).Messages[0].Checksum

	c.call("messages.summary", queue, `{"rotate":true,"group_by":["headers.h"],"where":"'tenant' != ''"}`).want("200")
	c.call("messages.export", queue, `{"rotate":true}`).want("200")
	c.call("messages.publish", "", `{"to_queue":"`+parked+`","messages":[{"body":"`+secret+`"}]}`, messageID(secret)).want("200")
	c.call("messages.copy", queue, fmt.Sprintf(`{"first":%q,"to_queue":%q,"body":%q,"set_headers":{"k":%[3]q}}`, checksum, parked, secret)).want("200")
	many := `{"checksums":[` + strings.Repeat(`"`+checksum+`",`, 9999) + `"` + checksum + `"]}`
	last := c.job(decode[protocol.Counts](c.call("messages.delete", queue, many).want("200")).Job)
	a.Stop()

	if last.ChecksumCount != 10000 || last.Selection.Checksums[0] != checksum {
		t.Errorf("got %+v", last)
	}
	channel := env.Channel()
	must(t, channel.Qos(1000, 0, false))
	entries, err := channel.Consume("warrener.journal", "", false, false, false, false, amqp.Table{"x-stream-offset": "first"})
	must(t, err)
	for ends := 0; ends < 6; {
		entry := string(receive(t, entries).Body)
		ends += strings.Count(entry, `"kind":"end"`)
		if strings.Contains(entry, secret) || len(entry) > 4096 {
			t.Errorf("the journal has %.5000s", entry)
		}
	}
	for _, event := range wantEvents(t, env, events, slices.Repeat([]string{"job.running", "job.done"}, 6)...) {
		if body := string(event.Body); strings.Contains(body, secret) || strings.Contains(body, "tenant") {
			t.Errorf("an event has %s", body)
		}
	}
}
