package console_test

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
)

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
	first := v.queues()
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

	last := v.queues().want(http.StatusOK, "Page 1 of 2").click(`a:contains("Next")`)

	if got := texts(last.Find("tbody a")); !slices.Equal(got, []string{env.Vhost + ".1100"}) {
		t.Errorf("the second page has %q", got)
	}
	v.get("/?page=9&search="+url.QueryEscape(env.Vhost)).want(http.StatusOK, "Page 2 of 2")
}

func TestAWarningStandsBesideItsQueue(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	losing := env.QueueWith(amqp.Table{"x-dead-letter-exchange": "<missing>"})
	env.Queue()

	list := visit(t, env).queues().until(`exchange "<missing>" does not exist`)

	if warned := texts(list.Find("tr:has(.warning)").Prev().Find("a")); !slices.Equal(warned, []string{losing}) {
		t.Errorf("there are warnings beside %q", warned)
	}
	list.one(`.warning pre:contains("rabbitmqctl")`)
	list.follow(losing).one(`.warning pre:contains("rabbitmqctl")`)
}
