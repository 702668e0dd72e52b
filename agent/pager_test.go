package agent_test

import (
	"bytes"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
)

// These make six pages, which is more than may wait for a reader.
const (
	exported     = 60
	exportedSize = 100 << 10
)

// pages counts the messages in a command's pages, up to its final reply.
func (c *caller) pages(id string) (messages int, final reply) {
	c.t.Helper()
	for {
		switch r := c.next(id); r.Type {
		case "206":
			messages += bytes.Count(r.Body, []byte(`"checksum"`))
		case "102":
		default:
			return messages, r
		}
	}
}

func TestExportWaitsForItsReaderAndHoldsUpNobody(t *testing.T) {
	env, a, c := start(t)
	queue := env.Queue()
	env.Fill(queue, exported, exportedSize)
	limited := amqp.Table{"x-max-length": 2, "x-overflow": "reject-publish"}

	for inbox, most := range map[string]int{env.Queue(): 4, env.QueueWith(limited): 2} {
		id := c.send("messages.export", queue, "", replyTo(inbox))
		env.WaitDepth(inbox, most)
		c.call("describe", "", "").want("200")
		if depth := env.Depth(inbox); depth != most {
			t.Errorf("%d pages are waiting", depth)
		}

		if messages, final := newCaller(t, env.AMQPURL, inbox).pages(id); messages != exported || final.Type != "200" {
			t.Errorf("got %d messages, then %s", messages, final.Body)
		}
	}
	direct := newCaller(t, env.AMQPURL, directReply)
	for _, reader := range []*caller{c, direct} {
		if messages, final := reader.pages(reader.send("messages.export", queue, `{"progress":true,"limit":15}`)); messages != 15 || final.Type != "200" {
			t.Errorf("%s got %d messages, then %s", reader.replyTo, messages, final.Body)
		}
	}
	c.wantNothingMore(a)
}

func TestExportStopsWhenNobodyCanReadIt(t *testing.T) {
	env, a, c := start(t)
	queue, inbox := env.Queue(), env.Queue()
	env.Fill(queue, exported, exportedSize)

	c.send("messages.export", queue, "", replyTo(""))
	a.AwaitMetric(t, `warrener_commands_total{code="400",method="messages.export"} 1`)

	c.send("messages.export", queue, "", replyTo(inbox))
	testenv.Eventually(t, "a page", func() bool { return env.Depth(inbox) > 0 })
	_, err := env.Channel().QueueDelete(inbox, false, false, false)
	must(t, err)
	a.AwaitMetric(t, `warrener_commands_total{code="409",method="messages.export"} 1`)

	// Another export has the queue until this caller has gone.
	direct, blocking := newCaller(t, env.AMQPURL, directReply), env.Queue()
	first := c.send("messages.export", queue, "", replyTo(blocking))
	testenv.Eventually(t, "a page", func() bool { return env.Depth(blocking) > 0 })
	direct.next(direct.send("messages.export", queue, `{"progress":true}`))
	must(t, direct.channel.Close())
	newCaller(t, env.AMQPURL, blocking).final(first).want("200")
	a.AwaitMetric(t, `warrener_commands_total{code="409",method="messages.export"} 2`)
	env.WaitDepth(queue, exported)
}

func TestQuorumReplyQueueThatWasFullGetsLaterReplies(t *testing.T) {
	env, a, c := start(t)
	inbox := env.QueueWith(amqp.Table{"x-queue-type": "quorum", "x-max-length": 1, "x-overflow": "reject-publish"})
	testenv.Eventually(t, "a refused reply", func() bool {
		c.send("ping", "", "", replyTo(inbox))
		return !strings.Contains(a.Metrics(t), `warrener_commands_dropped_total{reason="reply_undeliverable"} 0`)
	})
	reader := newCaller(t, env.AMQPURL, inbox)
	env.WaitDepth(inbox, 0)

	reader.call("messages.delete", env.Queue("a"), `{"all":true}`).want("200")
}
