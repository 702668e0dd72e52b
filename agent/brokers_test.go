package agent_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// twoPlaces is an agent in one vhost, and a second vhost that it knows as the broker "far".
type twoPlaces struct {
	t         *testing.T
	near, far *testenv.Env
	agent     *agenttest.Agent
	client    *client.Client
	link      *testenv.Proxy
	// farURL is the file with the URL of "far", and of "stranger", which uses that login for the management API too.
	// The broker "self" is the agent's own vhost.
	farURL string
}

func newTwoPlaces(t *testing.T, near *testenv.Env, changes ...func(*agent.Config)) *twoPlaces {
	folder := t.TempDir()
	p := &twoPlaces{t: t, near: near, far: testenv.New(t), farURL: filepath.Join(folder, "far")}
	p.far.QueueType, p.link = near.QueueType, testenv.NewProxy(t, p.far.AMQPURL)
	p.write(p.farURL, p.link.URL)
	file := filepath.Join(folder, "config.yaml")
	_, managementAddress, _ := strings.Cut(near.ManagementURL, "@")
	p.write(file, fmt.Sprintf(`brokers:
  far: {amqp_url_file: %q, management_url: %q}
  self: {amqp_url: %q, management_url: %[2]q}
  stranger: {amqp_url_file: %[1]q, management_url: %[4]q}`, p.farURL, near.ManagementURL, testenv.NewProxy(t, near.AMQPURL).URL, "http://"+managementAddress))
	p.agent = agenttest.Start(t, near, append(changes, func(config *agent.Config) { config.ConfigFile = file })...)
	p.client = p.agent.Client
	return p
}

func (p *twoPlaces) write(file, content string) {
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

var everything = protocol.Selection{All: true}

func toFar(queue string) protocol.MoveRequest {
	return protocol.MoveRequest{Selection: everything, ToBroker: "far", ToQueue: queue}
}

func (p *twoPlaces) try(source string, request protocol.MoveRequest) (protocol.Counts, error) {
	return client.Call(p.t.Context(), p.client, protocol.MessagesMove, source, request)
}

func (p *twoPlaces) move(source string, request protocol.MoveRequest) protocol.Counts {
	p.t.Helper()
	counts, err := p.try(source, request)
	if err != nil || !counts.Complete || counts.InDoubt > 0 {
		p.t.Fatalf("got %+v, %v", counts, err)
	}
	return counts
}

func (p *twoPlaces) wantFailure(source string, request protocol.MoveRequest, code protocol.Code, words string) protocol.Counts {
	p.t.Helper()
	counts, err := p.try(source, request)
	if !errors.Is(err, code) || !strings.Contains(err.Error()+" "+protocol.AsError(err).Hint, words) || counts.InDoubt > 0 {
		p.t.Errorf("got %+v, %v; want %s with %q", counts, err, code, words)
	}
	return counts
}

func (p *twoPlaces) requeue(env *testenv.Env, queue string) protocol.Counts {
	p.t.Helper()
	request := protocol.RequeueRequest{Scope: protocol.Scope{Vhost: env.Vhost}, Selection: everything}
	counts, err := client.Call(p.t.Context(), p.client, protocol.MessagesRequeue, queue, request)
	if err != nil {
		p.t.Fatal(err)
	}
	return counts
}

func declareWork(env *testenv.Env) {
	env.Declare("work", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dlq"})
	env.Declare("dlq", nil)
}

func TestAMoveElsewhereSendsMatchesThereAndRotatesTheRestHere(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		p := newTwoPlaces(t, env, func(config *agent.Config) { config.HoldMessages = 20 })
		env.Declare("q", nil)
		p.far.Declare("q", nil)
		env.Fill("q", 90, 0)
		var thirds [3][]string
		for n := range 90 {
			thirds[n%3] = append(thirds[n%3], fmt.Sprintf(`{"n":%d}`, n))
		}

		for i, request := range []protocol.MoveRequest{{ToBroker: " far "}, {ToVhost: p.far.Vhost}} {
			request.ToQueue, request.Where = "q", fmt.Sprint("body.n % 3 == ", i)
			counts := p.move("q", request)

			job, err := client.Call(t.Context(), p.client, protocol.JobsGet, counts.Job, protocol.Scope{})
			name := strings.TrimSpace(request.ToBroker)
			if err != nil || counts.Rotated == 0 || counts.ToVhost != p.far.Vhost || counts.ToBroker != name || job.ToVhost != p.far.Vhost || job.ToBroker != name {
				t.Errorf("got %+v and the job %+v, %v", counts, job, err)
			}
			p.far.WantBodies("q", thirds[i]...)
		}
		// The vhost of that name on the other broker is another one.
		listed, err := client.Call(t.Context(), p.client, protocol.JobsList, "", protocol.JobsRequest{Scope: protocol.Scope{Vhost: p.far.Vhost}, Queue: "q"})
		if err != nil || len(listed.Jobs) != 1 || listed.Jobs[0].ToBroker != "" {
			t.Errorf("the jobs at the destination are %+v, %v", listed.Jobs, err)
		}
		if audited := fmt.Sprintf(`"to_queue":"q","to_vhost":%q,"to_broker":"far"`, p.far.Vhost); !strings.Contains(p.agent.Log(), audited) {
			t.Errorf("no audit line has %s", audited)
		}
		env.WantBodies("q", thirds[2]...)
		testenv.Eventually(t, "the connections to the other broker to close", func() bool { return len(p.link.Conns()) == 0 })
	})
}

func TestADrainWhoseLinkIsCutCarriesOnInOrder(t *testing.T) {
	t.Parallel()
	const messages = 300
	p := newTwoPlaces(t, testenv.New(t))
	source, target := p.near.Queue(), p.far.Queue()
	p.near.Fill(source, messages, 512)
	p.link.OnAccept(func(conn *testenv.ProxyConn) { conn.CutAfter(testenv.ToServer, messages*512/2) })

	first, err := p.try(source, toFar(target))
	if !errors.Is(err, protocol.CodeBrokerUnavailable) || !strings.Contains(err.Error(), `broker "far"`) || first.Removed+first.InDoubt == 0 {
		t.Fatalf("got %+v, %v", first, err)
	}
	p.link.OnAccept(nil)
	p.move(source, toFar(target))

	arrived, next := p.far.Drain(target), 0
	for _, delivery := range arrived {
		if delivery.MessageId == strconv.Itoa(next) {
			next++
		}
	}
	if next != messages || len(arrived) > messages+first.InDoubt {
		t.Errorf("%d arrived and %d of those in order, after %+v", len(arrived), next, first)
	}
}

func TestAMovedDeadLetterIsRequeuedOnlyWhereItFailedUnlessItWasAdopted(t *testing.T) {
	t.Parallel()
	p := newTwoPlaces(t, testenv.New(t))
	declareWork(p.near)
	declareWork(p.far)
	fail := func(env *testenv.Env) {
		env.Reject("work", 1)
		env.WaitDepth("dlq", 1)
	}
	p.near.Publish("", "work", testenv.Messages("order")...)
	fail(p.near)

	p.move("dlq", toFar("dlq"))
	if counts := p.requeue(p.far, "dlq"); counts.Skipped[protocol.SkippedForeignOrigin] != 1 {
		t.Fatalf("it went to a namesake: %+v", counts)
	}
	p.move("dlq", protocol.MoveRequest{Scope: protocol.Scope{Vhost: p.far.Vhost}, Selection: everything, ToVhost: p.near.Vhost, ToQueue: "dlq"})
	p.requeue(p.near, "dlq")
	fail(p.near)

	undone, err := client.Call(t.Context(), p.client, protocol.JobsUndo, p.move("dlq", toFar("dlq")).Job, protocol.UndoRequest{})
	if requeued := p.requeue(p.near, "dlq"); err != nil || requeued.Removed != 1 {
		t.Fatalf("the undo gave %+v, %v, and the requeue %+v", undone, err, requeued)
	}
	fail(p.near)

	adopting := toFar("dlq")
	adopting.AdoptOrigins = true
	p.move("dlq", adopting)
	p.requeue(p.far, "dlq")
	p.far.WantBodies("work", "order")

	p.near.Publish("", "work", testenv.Messages("live")...)
	p.move("work", toFar("work"))
	fail(p.far)
	p.requeue(p.far, "dlq")
	p.far.WantBodies("work", "live")
}

func TestAThirdClusterOfTheSameNameDoesNotPassForHome(t *testing.T) {
	t.Parallel()
	p := newTwoPlaces(t, testenv.New(t))
	declareWork(p.near)
	declareWork(p.far)
	// A login that sees one vhost alone makes it look like another cluster with this one's name.
	request := toFar("dlq")
	request.ToBroker = "stranger"
	far, home := p.far.NewUser("management", ".*", ".*", ".*").AMQPURL, p.near.NewUser("management", ".*", ".*", ".*").AMQPURL
	for url, requeued := range map[string]int{home: 1, testenv.NewProxy(t, home).URL: 0} {
		p.near.Publish("", "work", testenv.Messages("order")...)
		p.near.Reject("work", 1)
		p.near.WaitDepth("dlq", 1)
		p.write(p.farURL, far)
		p.move("dlq", request)
		onward := request
		onward.Vhost = p.far.Vhost
		p.write(p.farURL, url)
		p.move("dlq", onward)

		if counts := p.requeue(p.near, "dlq"); counts.Removed != requeued || counts.Skipped[protocol.SkippedForeignOrigin] != 1-requeued {
			t.Errorf("got %+v, want %d requeued", counts, requeued)
		}
		p.near.Drain("dlq")
		p.near.Drain("work")
	}
}

func TestTheOtherBrokerIsCheckedAsThisOneIs(t *testing.T) {
	t.Parallel()
	p := newTwoPlaces(t, testenv.New(t))
	source, open := p.near.Queue("a", "b", "c"), p.far.Queue()
	through := func(exchange string) protocol.MoveRequest {
		return protocol.MoveRequest{Selection: everything, ToBroker: "far", ToExchange: &exchange}
	}
	p.far.Declare(protocol.DefaultNames.Commands(), nil)

	p.wantFailure(source, toFar("absent"), protocol.CodeQueueNotFound, `on broker "far"`)
	p.wantFailure(source, protocol.MoveRequest{Selection: everything, ToVhost: p.far.Vhost + "-gone", ToQueue: open}, protocol.CodeQueueNotFound, "-gone")
	p.wantFailure(source, through("amq.topic"), protocol.CodeUnroutable, `on broker "far"`)
	p.wantFailure(source, toFar(protocol.DefaultNames.Commands()), protocol.CodeForbidden, "the agent's own")
	p.wantFailure(source, protocol.MoveRequest{Selection: everything, ToBroker: "other", ToQueue: open}, protocol.CodeBadRequest, "far, self")

	mute := p.far.NewUser("management", "", "", "")
	p.write(p.farURL, mute.AMQPURL)
	p.far.Bind(open, "amq.fanout", "", nil)
	for _, request := range []protocol.MoveRequest{toFar(open), through("amq.fanout")} {
		if counts := p.wantFailure(source, request, protocol.CodeForbidden, "amqp_url"); counts.Scanned > 0 {
			t.Errorf("messages were taken for a login that may not publish: %+v", counts)
		}
	}
	const secret = "not-the-password"
	p.write(p.farURL, strings.Replace(mute.AMQPURL, ":"+mute.Password+"@", ":"+secret+"@", 1))
	p.wantFailure(source, toFar(open), protocol.CodeBrokerUnavailable, "refused the login")
	_, err := p.try(source, protocol.MoveRequest{Selection: everything, ToBroker: "amqp://u:" + secret + "@127.0.0.1/", ToQueue: open})
	if !errors.Is(err, protocol.CodeBadRequest) || strings.Contains(err.Error()+p.agent.Log(), secret) {
		t.Errorf("got %v, or the log has a password", err)
	}

	p.write(p.farURL, p.link.URL)
	for _, overflow := range []string{"drop-head", "reject-publish"} {
		small := p.far.QueueWith(amqp.Table{"x-max-length": int32(2), "x-overflow": overflow}, "old")
		dry := toFar(small)
		dry.DryRun = true
		if fits := p.move(source, dry).Fits; fits == nil || *fits != 1 {
			t.Errorf("with %s, %v would fit", overflow, fits)
		}
		p.wantFailure(source, toFar(small), protocol.CodeDestinationFull, `on broker "far"`)
		if got := testenv.Bodies(p.far.Drain(small)); len(got) != 2 || got[0] != "old" {
			t.Errorf("with %s, the destination has %q", overflow, got)
		}
	}
	p.near.WantBodies(source, "c")
}

func TestAnotherBrokerNeedsARoleAndAnotherVhostAPermission(t *testing.T) {
	t.Parallel()
	p := newTwoPlaces(t, testenv.New(t))
	source, target, user := p.near.Queue("a"), p.far.Queue(), p.near.NewUser("", ".*", ".*", ".*")
	var err error
	p.client, err = client.Dial(t.Context(), client.Config{URL: user.AMQPURL})
	if err != nil {
		t.Fatal(err)
	}
	defer p.client.Close()

	for _, request := range []protocol.MoveRequest{{ToBroker: "far"}, {ToBroker: "self"}, {ToBroker: "unknown"}, {ToVhost: p.far.Vhost}} {
		for _, request.DryRun = range []bool{true, false} {
			request.All, request.ToQueue = true, target
			p.wantFailure(source, request, protocol.CodeForbidden, user.Name)
		}
	}
	if len(p.link.Conns()) > 0 {
		t.Error("a refused command connected to the other broker")
	}
	p.near.WantBodies(source, "a")
}

func TestABrokerThatIsTheSourcesOwnNeitherLoopsNorWaitsForItsOwnLock(t *testing.T) {
	t.Parallel()
	p := newTwoPlaces(t, testenv.New(t))
	queue := p.near.QueueWith(amqp.Table{"x-max-length": int32(3)}, "a", "b", "c")
	request := protocol.MoveRequest{Selection: everything, ToBroker: "self", ToQueue: queue}

	counts := p.move(queue, request)
	_, err := client.Call(t.Context(), p.client, protocol.MessagesCopy, queue, request)

	if counts.Removed != 3 || !errors.Is(err, protocol.CodeDestinationFull) {
		t.Errorf("the move gave %+v, and the copy %v", counts, err)
	}
	p.near.WantBodies(queue, "a", "b", "c")
}

func TestAPlanIsBoundToWhereItsBrokerWas(t *testing.T) {
	t.Parallel()
	p := newTwoPlaces(t, testenv.New(t))
	source, request := p.near.Queue("a"), toFar("q")
	p.near.Declare("q", nil)
	p.far.Declare("q", nil)
	request.DryRun = true
	request.Plan, request.DryRun = p.move(source, request).Plan, false
	here := request
	here.ToBroker = ""

	p.wantFailure(source, here, protocol.CodeBadRequest, "the plan was made for another")
	for _, other := range []string{strings.Replace(p.link.URL, p.far.Vhost, p.near.Vhost, 1), p.far.AMQPURL} {
		p.write(p.farURL, other)
		p.wantFailure(source, request, protocol.CodeBadRequest, "the plan was made for another")
	}
	p.write(p.farURL, p.link.URL)
	p.move(source, request)

	p.far.WantBodies("q", "a")
}

func TestACanaryElsewhereWatchesTheQueuesThere(t *testing.T) {
	t.Parallel()
	p := newTwoPlaces(t, testenv.New(t))
	declareWork(p.far)
	p.near.Declare("dlq", nil)
	p.near.Publish("", "dlq", testenv.Messages("a", "b", "c")...)
	p.far.Declare("hopeless", amqp.Table{"x-message-ttl": int32(1), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dlq"})
	request := toFar("hopeless")
	request.Canary = &protocol.Canary{Count: 1, Wait: protocol.Duration(time.Second)}

	p.wantFailure("dlq", request, protocol.CodeBounced, `on broker "far": a canary message failed again`)
	request.ToQueue, request.Canary.Wait, request.Rate = "work", protocol.Duration(time.Millisecond), 100
	p.move("dlq", request)

	p.far.WantBodies("dlq", "a")
	p.far.WantBodies("work", "b", "c")
}

func TestAMessageStaysWholeUnderAnotherLogin(t *testing.T) {
	t.Parallel()
	p := newTwoPlaces(t, testenv.New(t))
	p.write(p.farURL, p.far.NewUser("management", ".*", ".*", ".*").AMQPURL)
	source, target := p.near.Queue(), p.far.Queue()
	p.near.Publish("", source, amqp.Publishing{UserId: p.near.User})
	p.move(source, toFar(target))
	if got := p.far.Drain(target); len(got) != 1 || got[0].UserId != "" || got[0].Headers[protocol.HeaderOriginalUserID] != p.near.User {
		t.Errorf("got %+v", got)
	}
	if p.near.Major() >= 4 {
		p.near.PublishAMQP10(source, testenv.AMQP10Message(1))
		request := toFar(target)
		request.KeepRoutingKey = true
		p.move(source, request)
		if got := p.far.TakeAMQP10(target, 1, false)[0]; got.Properties.Subject == nil || got.Footer == nil {
			t.Errorf("got %+v", got)
		}
	}
}

func TestAClassicQueueBecomesAQuorumQueueWithItsMessagesKeysAndOrder(t *testing.T) {
	t.Parallel()
	p := newTwoPlaces(t, testenv.New(t))
	env, quorum := p.near, amqp.Table{amqp.QueueTypeArg: testenv.Quorum}
	env.Declare("orders", nil)
	env.Bind("orders", "amq.topic", "#", nil)
	keys := []string{"order.placed", "", "orders", "a b&c=%", "order.placed", "holding"}
	for i, key := range keys {
		env.Publish("amq.topic", key, testenv.Messages(strconv.Itoa(i))...)
	}

	env.Declare("holding", quorum)
	p.move("orders", protocol.MoveRequest{Selection: everything, ToQueue: "holding", KeepRoutingKey: true})
	env.API("DELETE", "queues/"+env.Vhost+"/orders?if-empty=true&if-unused=true", nil)
	env.Declare("orders", quorum)
	p.move("holding", protocol.MoveRequest{Selection: everything, ToQueue: "orders", KeepRoutingKey: true})

	listed, err := client.Call(t.Context(), p.client, protocol.MessagesList, "orders", protocol.ListRequest{})
	var got []string
	for i, m := range listed.Messages {
		got = append(got, m.RoutingKey)
		if string(m.Body) != strconv.Itoa(i) || m.Exchange != "amq.topic" || m.Origin != nil {
			t.Errorf("message %d is %+v", i, m)
		}
	}
	if err != nil || !slices.Equal(got, keys) {
		t.Errorf("the keys are %q, %v", got, err)
	}
}
