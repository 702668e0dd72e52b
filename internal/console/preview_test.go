package console_test

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// ticks are the fields that tick the messages whose rows have these texts.
func (p *page) ticks(rows ...string) (typed []string) {
	p.t.Helper()
	for _, row := range rows {
		typed = append(typed, "message", p.one(`.message:has(.gist:contains("`+row+`")) input`).AttrOr("value", ""))
	}
	return typed
}

// atMost previews the same change again, with a limit.
func (p *page) atMost(limit int) *page {
	p.t.Helper()
	return p.submitWith(p.one(`button[formaction^="/options"]`), nil).submit("limit", strconv.Itoa(limit))
}

func TestNoButtonCoversAMessageThatArrivedAfterTheReading(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		queue := env.Queue(numbered(0, 10)...)
		v := visit(t, env)
		shown := v.get(v.queuePath(queue))
		turnOver := func(from int) {
			env.Reject(queue, 2)
			env.Publish("", queue, testenv.Messages(numbered(from, from+3)...)...)
		}

		turnOver(10)
		preview := shown.follow("Delete…").want(http.StatusOK, "Delete 8 messages?", "2 of the selected messages are no longer", "vhost "+env.Vhost)
		env.WaitDepth(queue, 11)
		turnOver(13)
		preview.submit().finished("done").want(http.StatusOK, "2 messages missing")

		v.get(shown.path).wantListed(numbered(10, 16)...)
		shown.follow("Delete…").wantFailure(protocol.CodePlanExpired, "has been read again")
		env.WantBodiesInAnyOrder(queue, numbered(10, 16)...)
	})
}

func TestMessagesGoWhereThePreviewSaidThoughALookReorderedTheQueue(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	a, b, dlq := env.Queue(), env.Queue(), env.QueueWith(amqp.Table{amqp.QueueTypeArg: testenv.Quorum})
	var failures []amqp.Publishing
	for i, origin := range append(slices.Repeat([]string{a}, 25), slices.Repeat([]string{b}, 75)...) {
		failures = append(failures, failedIn(origin, "timeout", strconv.Itoa(i)))
	}
	env.Publish("", dlq, failures...)
	v := visit(t, env)

	preview := v.get(v.queuePath(dlq)).follow("Requeue…").atMost(5).want(http.StatusOK, "Requeue 5 messages?")
	preview.submit().finished("done")

	for _, origin := range []string{a, b} {
		promised := 0
		if line := regexp.MustCompile(`(\d+) messages? to ` + origin).FindStringSubmatch(strings.Join(texts(preview.Find("dd p")), " ")); line != nil {
			promised, _ = strconv.Atoi(line[1])
		}
		if got := env.Drain(origin); len(got) != promised {
			t.Errorf("%s got %q, and the preview promised it %d", origin, testenv.Bodies(got), promised)
		}
	}
	env.WaitDepth(dlq, 95)
}

func TestBackAndConfirmAgainGetsTheFirstOutcome(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.Queue(numbered(0, 12)...)
	v := visit(t, env)
	preview := v.get(v.queuePath(queue)).follow("Delete…").atMost(5)
	job, doubleClick := preview.submit(), preview.submit()
	job.finished("done")

	// No page may be cached, so Back asks for the preview's address again.
	again := v.get(preview.path).want(http.StatusOK, "You have confirmed this preview").submit()

	if again.path != job.path || doubleClick.path != job.path {
		t.Errorf("one preview led to %s, %s and %s", job.path, doubleClick.path, again.path)
	}
	env.WantBodies(queue, numbered(5, 12)...)
}

func TestAMessageThatThePreviewSkippedStaysThoughItsOriginAppears(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	work, late, dlq := env.Queue(), env.Name("late"), env.Queue()
	env.Publish("", dlq, failedIn(late, "e", "x"), failedIn(work, "e", "a"), failedIn(late, "e", "y"), failedIn(work, "e", "b"))
	v := visit(t, env)
	preview := v.get(v.queuePath(dlq)).follow("Requeue…").want(http.StatusOK, "Requeue 2 messages?", "2 messages skipped")

	env.Declare(late, nil)
	preview.submit().finished("done")

	v.get(v.queuePath(dlq)).wantListed("x", "y")
	env.WantBodies(work, "a", "b")
	env.WantBodies(late)
	env.WantBodies(dlq, "x", "y")
}

func TestTicksTakeThoseMessagesAndNoTwinOfThem(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue, exchange := env.Queue(), env.Exchange("fanout", nil)
	env.Bind(queue, exchange, "", nil)
	for _, key := range []string{"first", "second", "third", "third", "third"} {
		env.Publish(exchange, key, testenv.Messages("twin")...)
	}
	v := visit(t, env)
	list := v.get(v.queuePath(queue))
	third := list.Find(".message input").Last().AttrOr("value", "")

	list.press("Delete").wantFailure(protocol.CodeBadRequest, "No message is ticked")
	list.press("Delete", "message", third, "message", third).want(http.StatusOK, "Delete 2 messages?").submit().finished("done")

	v.get(list.path).want(http.StatusOK, "1 to 3 of 3")
	var left []string
	for _, m := range env.Drain(queue) {
		left = append(left, m.RoutingKey)
	}
	if !slices.Equal(left, []string{"first", "second", "third"}) {
		t.Errorf("the keys %q are left", left)
	}
}

func TestAPreviewThatTakesLongSaysSo(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	agenttest.Start(t, env)
	queue, proxy := env.Queue("a"), testenv.NewProxy(t, env.AMQPURL)
	v := enter(t, env, proxy.URL)
	action := v.get(v.queuePath(queue)).one("#actions .danger").AttrOr("href", "")

	proxy.StallAll()
	var asking sync.WaitGroup
	asking.Go(func() { v.get(action) })
	v.get("/preview/progress").until("waiting to read " + queue)
	proxy.ResumeAll()
	asking.Wait()

	if after := v.get("/preview/progress").source; after != "null\n" {
		t.Errorf("after the preview, its progress is %s", after)
	}
}
