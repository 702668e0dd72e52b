package console_test

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

func texts(selection *goquery.Selection) []string {
	return selection.Map(func(_ int, s *goquery.Selection) string { return s.Text() })
}

func TestSearchListsDeadLettersFirst(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := visit(t, env)
	tag := env.Vhost // other tests' queues are on the same broker
	for name, depth := range map[string]int{".a": 5, ".b_error": 0, ".y_error": 1, ".z_error": 2} {
		env.Declare(tag+name, nil)
		env.Fill(tag+name, depth, 0)
	}
	env.Queue()

	want := []string{tag + ".z_error", tag + ".y_error", tag + ".a", tag + ".b_error"}
	first := v.get("/")
	testenv.Eventually(t, "the statistics put the dead letters first", func() bool {
		return slices.Equal(texts(first.submit("search", " "+tag+". ").Find("tbody a")), want)
	})
}

func TestTheListOfQueuesIsPaged(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := visit(t, env)
	channel := env.Channel()
	for i := range 101 {
		_, err := channel.QueueDeclare(env.Vhost+"."+strconv.Itoa(1000+i), false, false, true, false, nil)
		check(t, err)
	}

	last := v.get("/").submit("search", env.Vhost).want(http.StatusOK, "Page 1 of 2").click(`a:contains("Next")`)

	if got := texts(last.Find("tbody a")); !slices.Equal(got, []string{env.Vhost + ".1100"}) {
		t.Errorf("the second page has %q", got)
	}
}

func TestAMessageIsShownInFull(t *testing.T) {
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		route := env.DeadLetters(amqp.Publishing{
			MessageId: "order-7", Headers: amqp.Table{"tenant": "north", "sequence": int64(9007199254740993)},
			Body: []byte(`{"id":12345678901234567890123,"a":[1.10]}`),
		}, amqp.Publishing{Body: []byte{0xff, 0xfe, 'h', 'i'}})
		v := visit(t, env)

		shown := v.get(v.queuePath(route.DLQ)).want(http.StatusOK, "message_idorder-7", "tenantnorth", "sequence9007199254740993",
			"rejected in "+route.Work, "via exchange "+route.Exchange+" · key "+route.Key, "ff fe 68 69")

		if body := shown.one(".message pre").Text(); body != "{\n  \"id\": 12345678901234567890123,\n  \"a\": [\n    1.10\n  ]\n}" {
			t.Errorf("the body is shown as %s", body)
		}
		env.WaitDepth(route.DLQ, 2)
	})
}

func TestOddMessagesStayShortAndVisible(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	queue := env.Queue(deep, strings.Repeat("é", 50_000), "")
	unseen := "a\u202eb\x1b[2J\x00\u2066"
	odd := failedIn("work"+unseen, unseen, unseen)
	odd.MessageId, odd.Headers[unseen], odd.Headers["x-death"] = unseen+"\xff", unseen, []any{"no table"}
	env.Publish("", queue, odd)
	v := visit(t, env)

	shown := v.get(v.queuePath(queue)).want(http.StatusOK, deep, "the first 64 KiB of 98 KiB", "Empty", "no table",
		`a\u202eb\x1b[2J\x00\u2066\xff`)

	source, err := shown.Html()
	check(t, err)
	if strings.ContainsAny(source, "\u202e\x1b\u2066\ufffd") {
		t.Error("a control character reached the page")
	}
}

func TestFiltersNarrowThePageAndMistakesAreMarked(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.Queue()
	env.Fill(queue, 30, 0)
	v := visit(t, env)

	all := v.get(v.queuePath(queue)).want(http.StatusOK, "20 shown")
	all.click(`a:contains("Show more")`).want(http.StatusOK, "30 shown")
	all.submit("where", " body.n >= 27 ").want(http.StatusOK, "3 messages matching", "3 shown", `"n": 29`)
	all.submit("where", "body.n > 99").want(http.StatusOK, "No message that was read matches")
	all.submit("where", "headers.absent == 1").want(http.StatusOK, "The filter failed on 30 messages")

	const mistake = `text == "é" && colour == 1`
	refused := all.submit("where", mistake).want(http.StatusBadRequest, "bad_filter")
	if marked, kept := refused.words("mark"), refused.one("[name=where]").AttrOr("value", ""); marked != "c" || kept != mistake {
		t.Errorf("marked %q, and the box holds %q", marked, kept)
	}
}

func TestPagesRecoverWhenTheAgentAndTheBrokerReturn(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.Queue("still here")
	proxy := testenv.NewProxy(t, env.AMQPURL)
	v := enter(t, env, proxy.URL)

	absent := v.get(v.queuePath(queue)).want(http.StatusServiceUnavailable, "no_agent", "WARRENER_AMQP_URL")
	v.get("/job?id=any").want(http.StatusServiceUnavailable, "keeps asking").one("script")
	agenttest.Start(t, env)
	back := absent.until("still here")

	proxy.Refuse(true)
	proxy.CutAll()
	cut := back.until("broker_unavailable")
	proxy.Refuse(false)
	cut.until("still here")
	v.get("/job?id=any").want(http.StatusNotFound, "job_not_found")
}
