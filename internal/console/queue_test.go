package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// numbered are the bodies that Fill gives, from first up to but not including end.
func numbered(first, end int) (bodies []string) {
	for n := first; n < end; n++ {
		bodies = append(bodies, fmt.Sprintf(`{"n":%d}`, n))
	}
	return bodies
}

// wantListed checks the bodies of the messages on a queue's page.
func (p *page) wantListed(bodies ...string) *page {
	p.t.Helper()
	if got := texts(p.Find(".message .gist")); !slices.Equal(got, bodies) {
		p.t.Fatalf("%s lists %q, want %q: %s", p.path, got, bodies, p.words("#status, .notice"))
	}
	return p
}

func TestQuestionsAreAnsweredFromOneReadingWithNoCommand(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		queue := env.Queue(numbered(0, 120)...)
		v := visit(t, env)
		first := v.get(v.queuePath(queue)).wantListed(numbered(0, 50)...)
		spy := env.QueueWith(amqp.Table{"x-queue-type": testenv.Classic})
		env.Bind(spy, protocol.DefaultNames.Control(), "#", nil)

		first.follow("Next").wantListed(numbered(50, 100)...).follow("Last").wantListed(numbered(100, 120)...)
		first.submit("page", "99").wantListed(numbered(100, 120)...)
		first.submit("q", " body.n >= 117 ").want(http.StatusOK, "3 of 120 messages").wantListed(numbered(117, 120)...).
			follow("Show all").wantListed(numbered(0, 50)...)
		first.submit("q", `"N":77}`).wantListed(`{"n":77}`).click(".message a").want(http.StatusOK, `"n": 77`)
		first.submit("q", "body.n > 999").want(http.StatusOK, "No message matches, of the 120")
		first.submit("q", "headers.absent == 1").want(http.StatusOK, "The filter failed on 120 messages")
		first.submit("by", "body.n / 118").follow("1").wantListed(numbered(118, 120)...)

		if sent := env.Drain(spy); len(sent) > 0 {
			t.Errorf("the questions sent %d commands, the first a %s", len(sent), sent[0].Type)
		}
		env.Publish("", queue, testenv.Messages("late")...)
		reloaded := v.get(v.queuePath(queue)).until("grown by 1 since, to 121").wantListed(numbered(0, 50)...)
		reloaded.press("Read again").submit("q", "late").wantListed("late")
		v.get(first.one("#status").AttrOr("data-ask", "")).want(http.StatusOK, "has been read again since")
	})
}

func TestAMistakeIsMarkedAndStaysInItsBox(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := visit(t, env)
	group := v.get(v.queuePath(env.Queue("a"))).click(".cause")

	const mistake = `text == "é" && colour == 1`
	refused := group.submit("q", mistake).wantFailure(protocol.CodeBadFilter)
	if marked := refused.words("mark"); marked != "c" || refused.value("q") != mistake {
		t.Errorf("marked %q, and the box holds %q", marked, refused.value("q"))
	}
	habit := group.submit("q", `text = 'a'`)
	habit.follow(`text == 'a'`).wantListed("a")
	habit.follow("search for it as plain text").want(http.StatusOK, "No message matches")
	refused = group.submit("by", "origin.colour").wantFailure(protocol.CodeBadFilter, "The grouping")
	if kept := refused.value("by"); kept != "origin.colour" {
		t.Errorf("the grouping's box holds %q", kept)
	}
}

func TestEachBarOfTheChartNarrowsToItsOwnMessages(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue, start := env.Queue("untimed"), time.Date(2025, 3, 1, 10, 0, 0, 0, time.UTC)
	for body, after := range map[string]time.Duration{"first": 0, "next": time.Minute, "last": 40 * time.Minute} {
		env.Publish("", queue, amqp.Publishing{Body: []byte(body), Timestamp: start.Add(after)})
	}
	v := visit(t, env)

	chart := v.get(v.queuePath(queue)).want(http.StatusOK, "1 minute a bar", "1 without a time")

	for i, want := range []string{"first", "next", "last"} {
		v.get(chart.Find(".bars a").Eq(i).AttrOr("href", "")).wantListed(want).want(http.StatusOK, "Failed 2025-03-01 10:")
	}
}

func TestADeepQueueOffersToReadOnAndOtherwiseCoversOnlyWhatWasRead(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	agenttest.Start(t, env, func(config *agent.Config) { config.HoldMessages = 100 })
	v := enter(t, env, env.AMQPURL)

	queue := env.Queue(numbered(0, 300)...)
	v.get(v.queuePath(queue)).submit("q", "body.n >= 250").want(http.StatusOK, "only a part of the queue", "republishes").wantListed().
		press("Read on").want(http.StatusOK, "rotated").wantListed(numbered(250, 300)...).
		follow("Delete…").want(http.StatusOK, "Delete 50 messages?").submit().finished("done")
	env.WantBodiesInAnyOrder(queue, numbered(0, 250)...)

	queue = env.Queue(numbered(0, 300)...)
	short := v.get(v.queuePath(queue)).submit("q", "body.n >= 20")
	var shown int
	_, err := fmt.Sscan(short.words(".count"), &shown)
	check(t, err)
	short.follow("Delete…").submit().finished("done")
	env.WantBodiesInAnyOrder(queue, append(numbered(0, 20), numbered(20+shown, 300)...)...)
}

func TestALookThatIsNotFreeIsForcedOnlyByItsButton(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.QueueWith(amqp.Table{
		amqp.QueueTypeArg: testenv.Quorum, "x-delivery-limit": int32(5), "x-message-ttl": int32(600_000), "x-dead-letter-exchange": "amq.direct",
	}, "waiting")
	v := visit(t, env)
	if env.AtLeast(4, 3) {
		v.get(v.queuePath(queue)).wantListed("waiting")
		return
	}

	v.get(v.queuePath(queue)+"&force=true").wantFailure(protocol.CodeUnsupportedQueue, "not free", "with the button below").
		press("Accept that cost").wantListed("waiting").
		follow("Delete…").wantFailure(protocol.CodeUnsupportedQueue).submit().wantFailure(protocol.CodeUnsupportedQueue).
		press("Accept that cost").want(http.StatusOK, "Delete 1 message?").submit().finished("done")

	env.WantBodies(queue)
}

func TestMessagesThatAConsumerHoldsAreExplained(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.QueueWith(amqp.Table{"x-queue-type": testenv.Classic}, numbered(0, 10)...)
	deliveries, err := env.Channel().Consume(queue, "", false, false, false, false, nil)
	check(t, err)
	for range 10 {
		<-deliveries
	}
	v := visit(t, env)

	testenv.Eventually(t, "the page counts what is held", func() bool {
		shown := v.get(v.queuePath(queue)).press("Read again").want(http.StatusOK, "No messages were ready", "unacknowledged")
		return strings.Contains(shown.words(".notice"), "10 messages more")
	})
}

func TestAQueueThatAJobIsUsingLinksToTheJob(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	source, parked := env.Queue("a", "b", "c"), env.Queue()
	v := visit(t, env)
	before := v.get(v.queuePath(source))
	running := before.follow("Move…").submit("to_queue", parked).submit("depth", "1")
	env.WaitDepth(parked, 1)

	other := enter(t, env, env.AMQPURL)
	for _, refused := range []*page{other.get(v.queuePath(source)), before.press("Read again"), before.follow("Delete…")} {
		if link := refused.wantFailure(protocol.CodeQueueBusy).one("#failure a").AttrOr("href", ""); link != running.path {
			t.Errorf("%s links to %s, not to the job %s", refused.path, link, running.path)
		}
	}
	v.get(before.path).want(http.StatusOK, "is at work on this queue").wantListed("a", "b", "c")

	running.press("Cancel").finished("cancelled")
	env.WantBodies(parked, "a")
	v.get(before.path).wantListed("b", "c")
}

func TestPagesRecoverWhenTheAgentAndTheBrokerReturn(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.Queue("still here")
	proxy := testenv.NewProxy(t, env.AMQPURL)
	v := enter(t, env, proxy.URL)

	absent := v.get(v.queuePath(queue)).want(http.StatusServiceUnavailable, "No agent")
	agenttest.Start(t, env)
	back := absent.until("still here")

	proxy.Refuse(true)
	proxy.CutAll()
	back.submit("q", "here").want(http.StatusOK).wantListed("still here")
	back.press("Read again").want(http.StatusServiceUnavailable).wantListed("still here")
	proxy.Refuse(false)
	back.press("Read again").want(http.StatusOK).wantListed("still here")
}
