package origin_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

// vhost is a topology of direct exchanges. It counts the questions that it is asked.
type vhost struct {
	queues   map[string]origin.DeadLetterRoute
	bindings map[[2]string][]string
	asked    int
}

func (v *vhost) Queue(name string) (origin.DeadLetterRoute, bool) {
	v.asked++
	route, exists := v.queues[name]
	return route, exists
}

func (v *vhost) Queues(prefix string) (queues []origin.Queue) {
	v.asked++
	for _, name := range slices.Sorted(maps.Keys(v.queues)) {
		if strings.HasPrefix(name, prefix) {
			queues = append(queues, origin.Queue{Name: name, Consumed: name == "delayed-work"})
		}
	}
	return queues
}

func (v *vhost) Route(exchange, key string, _ amqp.Table) ([]string, bool) {
	v.asked++
	if _, exists := v.queues[key]; exists && exchange == "" {
		return []string{key}, true
	}
	return v.bindings[[2]string{exchange, key}], true
}

func shop() *vhost {
	to := func(exchange, key string) origin.DeadLetterRoute {
		return origin.DeadLetterRoute{Exchange: &exchange, RoutingKey: &key}
	}
	return &vhost{
		queues: map[string]origin.DeadLetterRoute{
			"work": {Exchange: new("dlx")}, "audit": {}, "holding": {}, "dlq": {}, "parked": {}, "inbox": {}, "async": {}, "high_priority": {},
			"work.wait": to("", "work"), "q2": {Exchange: new("shop")}, "slow": to("", "dlq"), "direct": to("", "holding"),
			"orphan.5s": to("", "gone"), "stale": to("", "gone.dlq"), "work.retry.last": to("", "parked"),
			"failed-payments": {}, "failed-payments.30s": to("", "failed-payments"), "delayed-payments": to("", "parked"),
			"retry.5s.work": to("shop", "k"), "retry.1m.work": to("", "work"), "retry.1h.work": to("", "parked"), "retry.1h.audit": to("", "parked"),
			"delay-1": to("", "work"), "delay-2": to("", "audit"), "delay-3": to("", "parked"),
			"backoff1": to("", "backoff2"), "backoff2": to("", "parked"), "shard1.retry": to("", "work"), "shard2.retry": to("", "parked"),
			"delayed-work": to("", "parked"), "retry.v1": to("", "audit"), "retry.v2": to("", "parked"), "shard2": {},
			"shard.1": {}, "retry.shard.1": to("", "shard.1"), "retry.shard.2": to("", "parked"),
			"wait1": to("", "work"), "wait2": to("", "parked"), "shard.1.wait.1": to("", "shard.1"), "shard.1.wait.2": to("", "parked"),
		},
		bindings: map[[2]string][]string{
			{"shop", "k"}: {"work"}, {"shop", "both"}: {"audit", "work"}, {"dlx", "k"}: {"holding"},
		},
	}
}

// found is a message as it lies in a queue.
type found struct {
	queue, exchange, key string
	headers              amqp.Table
}

func (f found) delivery() *amqp.Delivery {
	return &amqp.Delivery{Exchange: f.exchange, RoutingKey: f.key, Headers: f.headers}
}

func (f found) with(headers amqp.Table) found {
	f.headers = maps.Clone(f.headers)
	maps.Copy(f.headers, headers)
	return f
}

func (f found) movedTo(queue string) found {
	moved := found{queue, "", queue, f.with(amqp.Table{protocol.HeaderMoveCount: int32(1)}).headers}
	new(origin.Mover).Record(f.delivery(), f.queue, []string{queue}, moved.headers)
	return moved
}

// fate is the queue that a requeue sends the message to, or the reason why it does not.
func (f found) fate(finder *origin.Finder) string {
	if obstacle := finder.Obstacle(f.delivery(), finder.Find(f.delivery(), f.queue)); obstacle != "" {
		return obstacle
	}
	out := amqp.Publishing{Headers: maps.Clone(f.headers)}
	queue, _ := finder.Home(finder.Retry(f.delivery(), f.queue, &out), f.headers)
	return queue
}

func deaths(entries ...any) amqp.Table { return amqp.Table{"x-death": entries} }

type fates map[string]struct {
	found
	want string
}

// check also parks each message, which must make no difference unless it had no origin.
func (all fates) check(t *testing.T, teams ...origin.Team) {
	t.Helper()
	finder := &origin.Finder{Topology: shop(), Teams: teams}
	for name, test := range all {
		wantEqual(t, name, test.fate(finder), test.want)
		if test.want == protocol.SkippedNoOrigin {
			test.want = test.queue
		}
		wantEqual(t, name+", moved twice", test.movedTo("shelf").movedTo("attic").fate(finder), test.want)
	}
}

func TestARequeueNeverGoesToAWaitQueue(t *testing.T) {
	waited := died("work.wait", "expired", "", "work.wait")
	byOwnTTL := func(queue string) amqp.Table {
		entry := died(queue, "expired", "", queue)
		entry["original-expiration"] = "5000"
		return deaths(entry)
	}
	fates{
		"a last step with no history":         {found{"parked", "", "parked", byOwnTTL("work.retry.last")}, protocol.SkippedAmbiguousOrigin},
		"only a name says that it is no wait": {found{"parked", "", "parked", byOwnTTL("slow")}, protocol.SkippedAmbiguousOrigin},
		"parked by its consumer":              {found{"parked", "", "parked", deaths(waited)}, "work"},
		"whatever the queue is called":        {found{"parked", "", "parked", deaths(died("q2", "expired", "retry", "k"))}, "work"},
		"pushed out of the wait":              {found{"parked", "", "parked", deaths(died("q2", "maxlen", "retry", "k"))}, "work"},
		"parked by the same exchange":         {found{"parked", "shop", "park", deaths(died("q2", "expired", "retry", "k"))}, "work"},
		"rejected at an earlier stage":        {found{"parked", "", "parked", deaths(waited, died("audit", "rejected", "", "k"))}, "work"},
		"back in its work queue":              {found{"work", "", "work", deaths(waited)}, protocol.SkippedNoOrigin},
		"a route to several":                  {found{"parked", "", "parked", deaths(died("q2", "expired", "retry", "both"))}, protocol.SkippedAmbiguousOrigin},
		"of which one rejected it": {
			found{"parked", "", "parked", deaths(died("q2", "expired", "retry", "both"), died("audit", "rejected", "shop", "both"))}, "audit",
		},
		"its work queue has gone": {
			found{"parked", "", "parked", deaths(died("orphan.5s", "expired", "", "orphan.5s"))}, protocol.SkippedOriginMissing,
		},
		"work that is named like errors": {
			found{"parked", "", "parked", deaths(died("failed-payments.30s", "expired", "", "k"))}, "failed-payments",
		},
		"a last step that parks it":       {found{"parked", "", "parked", deaths(died("work.retry.last", "expired", "", "k"), waited)}, "work"},
		"a framework that names no queue": {found{"parked", "", "parked", deaths(waited)}.with(amqp.Table{"exception-type": "E", "failed-at": "1"}), "work"},
	}.check(t)
}

func TestTheOtherStepsOfALadderShowWhatItsLastStepWaitsFor(t *testing.T) {
	all := fates{}
	for last, want := range map[string]string{
		"retry.1h.work": "work", "wait2": "work", "shard.1.wait.2": "shard.1",
		// Nothing shows that these wait for another queue, and the first has consumers.
		"delayed-work": "delayed-work", "delayed-payments": "delayed-payments", "retry.v2": "retry.v2",
		"work.retry.last": "", "retry.1h.audit": "", "delay-3": "", "backoff2": "", "shard2.retry": "", "retry.shard.2": "",
	} {
		test := all[last]
		test.found, test.want = found{"parked", "", "parked", deaths(died(last, "expired", "", last))}, cmp.Or(want, protocol.SkippedAmbiguousOrigin)
		all[last] = test
	}
	all.check(t)
}

func TestAMessageThatExpiredInItsWorkQueueGoesBackThere(t *testing.T) {
	entry := died("work", "expired", "shop", "k")
	entry["original-expiration"] = "5000"
	expired := deaths(entry)
	fates{
		"where it was dead-lettered to": {found{"holding", "dlx", "k", expired}, "work"},
		"imported to another queue": {
			found{"parked", "warrener.to.parked", "k", expired}.with(amqp.Table{protocol.HeaderOriginalExchange: "dlx"}), "work",
		},
		"taken from an error queue by another tool": {found{"parked", "", "parked", deaths(died("slow", "expired", "", "slow"))}, "slow"},
		"its error queue has gone":                  {found{"parked", "", "parked", deaths(died("stale", "expired", "", "stale"))}, "stale"},
		"its queue has gone":                        {found{"dlq", "", "dlq", deaths(died("gone", "expired", "", "k"))}, protocol.SkippedOriginMissing},
	}.check(t)
}

func TestAFailureInAnotherVhostIsNotSentToANamesake(t *testing.T) {
	rejected := deaths(died("work", "rejected", "shop", "k"))
	byDLX, straight := found{"holding", "dlx", "k", rejected}, found{"holding", "", "holding", rejected}
	shovel := func(pairs ...string) amqp.Table {
		entry := amqp.Table{"src-uri": "amqp://far/prod", "dest-uri": "amqp:///here"}
		for i := 0; i < len(pairs); i += 2 {
			entry[pairs[i]] = pairs[i+1]
		}
		return amqp.Table{"x-shovelled": []any{entry}}
	}
	federation := func(kind, name string) amqp.Table {
		return amqp.Table{"x-received-from": []any{amqp.Table{"uri": "amqp://far/prod", kind: name}}}
	}
	sameRoute := found{"holding", "", "holding", deaths(died("direct", "rejected", "", "direct"))}
	rebus := found{"dlq", "", "dlq", amqp.Table{"rbs2-source-queue": "work"}}
	marked := func(secondsBeforeTheFailure int64) amqp.Table {
		return amqp.Table{"x-opt-shovelled-by": "rabbit@far", "x-opt-shovelled-timestamp": failedAt.UnixMilli() - 1000*secondsBeforeTheFailure}
	}
	requeued := amqp.Publishing{Headers: marked(0)}
	alone.Retry(straight.with(marked(0)).delivery(), straight.queue, &requeued)
	const foreign = protocol.SkippedForeignOrigin
	fates{
		"marked, then rejected":            {byDLX.with(marked(1)), "work"},
		"marked in the same second":        {byDLX.with(marked(0)), foreign},
		"marked by a clock that is behind": {straight.with(marked(60)), foreign},
		"marked, requeued, then rejected":  {byDLX.with(requeued.Headers), "work"},
		"by a static Shovel":               {byDLX.with(shovel()), foreign},
		"static, then rejected":            {byDLX.with(shovel()).with(amqp.Table{"x-shovelled-timestamp": failedAt.Unix() - 1}), "work"},
		"shovelled to the queue":           {straight.with(shovel("src-queue", "holding", "dest-queue", "holding")), foreign},
		"by the namesake's very route":     {sameRoute.with(shovel("src-queue", "holding", "dest-queue", "holding")), foreign},
		"shovelled to the exchange":        {byDLX.with(shovel("src-queue", "holding", "dest-exchange", "dlx")), foreign},
		"shovelled with its own route":     {byDLX.with(shovel("src-queue", "holding")), foreign},
		"by a Shovel that says no more":    {byDLX.with(amqp.Table{"x-opt-shovelled-by": "rabbit@far"}), foreign},
		"by a federated exchange":          {byDLX.with(federation("exchange", "dlx")), foreign},
		"by a federated queue":             {straight.with(federation("queue", "holding")), foreign},
		"a framework's failure":            {rebus.with(shovel("dest-queue", "dlq")), foreign},
		"shovelled within the vhost":       {straight.with(shovel("src-uri", "amqp://user@/here", "dest-queue", "holding")), "work"},
		"shovelled in, then rejected":      {byDLX.with(shovel("src-queue", "dlq", "dest-queue", "work")), "work"},
		"passed on here, then rejected":    {byDLX.with(shovel("dest-queue", "inbox")), "work"},
		"federated in, then rejected":      {byDLX.with(federation("exchange", "shop")), "work"},
		"federated in, then failed":        {rebus.with(federation("queue", "work")), "work"},
		"requeued here, then rejected":     {byDLX.with(shovel("dest-queue", "holding", "src-queue", "dlq")).with(amqp.Table{protocol.HeaderRequeuedHops: int32(1)}), "work"},
		"requeued there, then sent on too": {straight.with(shovel("dest-queue", "holding")).with(federation("queue", "work")).with(amqp.Table{protocol.HeaderRequeuedHops: int32(1)}), foreign},
	}.check(t)

	secret := straight.with(shovel("src-uri", "amqps://ann:secret@far:5671/prod?password=secret", "dest-queue", "holding"))
	wantEqual(t, "elsewhere", alone.Find(secret.delivery(), secret.queue).Origin.Elsewhere, "amqps://far:5671/prod")
}

func TestSpringCloudStreamFailuresGoToTheirConsumerGroup(t *testing.T) {
	failed := amqp.Table{"x-original-exchange": "shop", "x-original-routingKey": "both"}
	fates{
		"by the key":          {found{"errors", "DLX", "audit", failed}, "audit"},
		"by the queue's name": {found{"work.dlq", "DLX", "configured", failed}, "work"},
		"a key of no group":   {found{"errors", "DLX", "inbox", failed}, protocol.SkippedAmbiguousOrigin},
	}.check(t)
}

func TestSymfonyFailuresGoToTheirQueueWhateverTheirKey(t *testing.T) {
	from := func(transport, key string) found {
		return found{"failed", "failed", key, amqp.Table{symfonyStamp + "SentToFailureTransportStamp": `[{"originalReceiverName":"` + transport + `"}]`}}
	}
	retried := func(delayQueue string) amqp.Table { return deaths(died(delayQueue, "expired", "delays", delayQueue)) }
	fates{
		"after a retry":                  {from("async", "").with(retried("delay_work_work_4000_retry")), "work"},
		"with underscores":               {from("async", "").with(retried("delay_my_app_high_priority_1000_retry")), "high_priority"},
		"a transport named as its queue": {from("async", "failures"), "async"},
		"the queue's name as the key":    {from("orders", "work"), "work"},
		"two that could be meant":        {from("async", "work"), protocol.SkippedAmbiguousOrigin},
		"neither":                        {from("orders", "failures"), protocol.SkippedAmbiguousOrigin},
	}.check(t)
}

func TestATeamsHeadersNameTheQueue(t *testing.T) {
	named := found{"parked", "", "parked", amqp.Table{"x-failed-queue": []byte("audit")}}
	fates{
		"alone":                   {named, "audit"},
		"beside a wait":           {named.with(deaths(died("q2", "expired", "retry", "both"))), "audit"},
		"beside a framework":      {named.with(amqp.Table{"x-original-exchange": "shop", "x-original-routingKey": "both"}), "audit"},
		"against a rejection":     {named.with(deaths(died("work", "rejected", "shop", "k"))), protocol.SkippedAmbiguousOrigin},
		"only another team's one": {found{"parked", "", "parked", amqp.Table{"why": "no stock", "": "work"}}, protocol.SkippedNoOrigin},
	}.check(t, origin.Team{Name: "other", ErrorHeader: "why"}, origin.Team{Name: "shop", QueueHeader: "x-failed-queue"})
}

func TestAMovesRecordCountsOnlyWhereTheMovePutTheMessage(t *testing.T) {
	atWork := found{"inbox", "", "inbox", amqp.Table{}}.movedTo("work")
	parkedByItsConsumer := found{"parked", "", "parked", atWork.headers}

	wantEqual(t, "fate", parkedByItsConsumer.fate(&origin.Finder{Topology: shop()}), protocol.SkippedNoOrigin)
}

func TestARejectedMessageNeedsNoLookUp(t *testing.T) {
	topology := shop()
	finder, dead := &origin.Finder{Topology: topology}, found{"holding", "dlx", "k", deaths(died("work", "rejected", "shop", "k"))}

	queue, _ := finder.Home(finder.Retry(dead.delivery(), dead.queue, &amqp.Publishing{Headers: amqp.Table{}}), nil)

	wantEqual(t, "queue and questions", []any{queue, topology.asked}, []any{"work", 0})
}
