package mgmt_test

import (
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

type definition = map[string]any

func putPolicy(env *testenv.Env, kind, name, pattern, applyTo string, priority int, keys definition) {
	env.API(http.MethodPut, mgmt.Path(kind, env.Vhost, name),
		definition{"pattern": pattern, "apply-to": applyTo, "priority": priority, "definition": keys})
}

// settingsOf reads a queue twice: as the broker reports it, and as one before 4.2.5 would, which leaves the policies to the agent.
func settingsOf(t *testing.T, env *testenv.Env, queue string) mgmt.Queue {
	t.Helper()
	var answers []mgmt.Queue
	for _, url := range []string{env.ManagementURL, env.RewrittenAPI("effective_policy_definition", "unreported")} {
		got, err := connect(t, mgmt.Settings{ManagementURL: url}).Queue(t.Context(), env.Vhost, queue)
		if err != nil {
			t.Fatal(err)
		}
		answers = append(answers, got)
	}
	if diff := cmp.Diff(answers[0], answers[1]); answers[1].PoliciesKnown && diff != "" {
		t.Errorf("the agent disagrees with the broker: %s", diff)
	}
	return answers[1]
}

func TestPoliciesSetAMomentAgoCount(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		queue := env.QueueWith(amqp.Table{
			"x-max-length": 9, "x-message-ttl": 1000, "x-dead-letter-exchange": "", "x-single-active-consumer": true,
		})
		env.Policy("p", ".", definition{
			"max-length": 7, "max-length-bytes": 500, "message-ttl": 5000, "dead-letter-exchange": "dlx", "dead-letter-routing-key": "k",
		})
		env.OperatorPolicy("o", ".", definition{"max-length": 4, "expires": 600_000})

		want := mgmt.Queue{
			Vhost: env.Vhost, Name: queue, Type: env.QueueType, Durable: true, SingleActiveConsumer: true, PoliciesKnown: true,
			MaxLength: new(int64(4)), MaxLengthBytes: new(int64(500)), MessageTTL: new(time.Second), Expires: new(10 * time.Minute),
			DeadLetterExchange: new(""), DeadLetterRoutingKey: new("k"),
		}
		if env.QueueType == testenv.Quorum && env.Major() >= 4 {
			want.DeliveryLimit = new(int64(20))
		}
		if diff := cmp.Diff(want, settingsOf(t, env, queue)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestDeliveryLimitFollowsTheBrokersVersion(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	env.QueueType = testenv.Quorum
	lowest, negative := env.QueueWith(amqp.Table{"x-delivery-limit": 9}), env.QueueWith(amqp.Table{"x-delivery-limit": -1})
	both := env.QueueWith(amqp.Table{"x-delivery-limit": -1})
	env.Policy("p", lowest+"|"+both, definition{"delivery-limit": 7})
	env.OperatorPolicy("o", lowest, definition{"delivery-limit": 4})

	want := map[string]*int64{lowest: new(int64(4)), negative: new(int64(0)), both: new(int64(0))}
	if env.Major() >= 4 {
		want[negative], want[both] = nil, new(int64(7))
	}
	for queue, limit := range want {
		if diff := cmp.Diff(limit, settingsOf(t, env, queue).DeliveryLimit); diff != "" {
			t.Errorf("%s: %s", queue, diff)
		}
	}
}

// The witness is the queue itself: one that rejects keeps its first message, one that drops its head loses it.
func TestRejectsPublishIsWhatAFullQueueDoes(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		for _, overflow := range [][2]string{
			{"reject-publish", "drop-head"}, {"drop-head", "reject-publish"}, {"reject-publish-dlx", "reject-publish-dlx"},
		} {
			queue := env.Name("full")
			env.Policy(queue, "^"+queue+"$", definition{"overflow": overflow[1]})
			env.Declare(queue, amqp.Table{"x-max-length": 1, "x-overflow": overflow[0]})
			channel := env.Channel()
			if err := channel.Confirm(false); err != nil {
				t.Fatal(err)
			}
			for _, message := range testenv.Messages("first", "second") {
				confirm, err := channel.PublishWithDeferredConfirm("", queue, false, false, message)
				if err != nil {
					t.Fatal(err)
				}
				confirm.Wait()
			}
			kept := testenv.Bodies(env.Drain(queue))[0] == "first"
			if got := settingsOf(t, env, queue).RejectsPublish; got != kept {
				t.Errorf("argument and policy %v: RejectsPublish is %v, but the queue kept its head: %v", overflow, got, kept)
			}
		}
	})
}

func TestThePolicyInForceIsTheOneThatTheBrokerPicks(t *testing.T) {
	t.Parallel()
	type rival struct {
		pattern, applyTo string
		priority         int
		extra            definition
	}
	for name, test := range map[string]struct {
		rival rival
		wins  bool
	}{
		"higher priority":       {rival{"^é", "all", 2, nil}, true},
		"lower priority":        {rival{".", "all", 0, nil}, false},
		"for exchanges":         {rival{".", "exchanges", 2, nil}, false},
		"look-ahead":            {rival{`^(?!amq\.)`, "queues", 2, nil}, true},
		"bytes, not characters": {rival{"^.q$", "queues", 2, nil}, false},
		"only PCRE knows it":    {rival{`(?|(q)|(x))(?1)?`, "queues", 2, nil}, true},
		"only PCRE, no match":   {rival{`(?|(y)|(x))(?1)?`, "queues", 2, nil}, false},
		"key of another type":   {rival{".", "queues", 2, definition{"queue-mode": "lazy"}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := testenv.New(t)
			env.Declare("éq", amqp.Table{"x-queue-type": "quorum"})
			keys := definition{"delivery-limit": 2}
			maps.Copy(keys, test.rival.extra)
			putPolicy(env, "policies", "base", ".", "queues", 1, definition{"delivery-limit": 5})
			putPolicy(env, "policies", "rival", test.rival.pattern, test.rival.applyTo, test.rival.priority, keys)

			got, want := settingsOf(t, env, "éq"), map[bool]int64{true: 2, false: 5}[test.wins]
			if !got.PoliciesKnown || *got.DeliveryLimit != want {
				t.Errorf("the limit is %d (known: %v), want %d", *got.DeliveryLimit, got.PoliciesKnown, want)
			}
		})
	}
}

func TestAPolicyReachesOnlyTheQueueTypesThatItFits(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	for _, kind := range []string{mgmt.Classic, mgmt.Quorum, mgmt.Stream} {
		env.Declare(kind, amqp.Table{"x-queue-type": kind})
	}
	quorumOnly := "all" // Before 3.12, the delivery limit alone keeps it from the others.
	if env.Major() >= 4 {
		quorumOnly = "quorum_queues"
	}
	putPolicy(env, "policies", "q", ".", quorumOnly, 3, definition{"max-length-bytes": 3, "delivery-limit": 9})
	putPolicy(env, "policies", "c", ".", "all", 2, definition{"max-length-bytes": 2, "message-ttl": 9})
	putPolicy(env, "policies", "s", ".", "all", 1, definition{"max-length-bytes": 1})
	for kind, want := range map[string]int64{mgmt.Quorum: 3, mgmt.Classic: 2, mgmt.Stream: 1} {
		if got := settingsOf(t, env, kind); !got.PoliciesKnown || *got.MaxLengthBytes != want {
			t.Errorf("%s: the limit is %d (known: %v), want %d", kind, *got.MaxLengthBytes, got.PoliciesKnown, want)
		}
	}
}

func TestAnOperatorPolicyThatCannotBeEvaluatedIsNeverIgnored(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.Queue()
	env.OperatorPolicy("o", `(?|(q)|(x))(?1)?`, definition{"max-length": 3})
	if got := settingsOf(t, env, queue); got.PoliciesKnown && got.MaxLength == nil {
		t.Error("the queue is reported to have no limit")
	}
}

func TestAnyNameCanBeLookedUp(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	user := env.NewUser("management", "", "", "")
	client := connect(t, mgmt.Settings{ManagementURL: user.ManagementURL})
	for i, name := range []string{".", "..", "a/b", "../x", "%", "%2F", "a b+c", "q?x#y", "größe", "bindings"} {
		_, err := client.Queue(t.Context(), env.Vhost, name)
		wantCode(t, err, protocol.CodeQueueNotFound)
		_, err = client.Exchange(t.Context(), env.Vhost, name)
		wantCode(t, err, protocol.CodeExchangeNotFound)

		env.Declare(name, amqp.Table{"x-max-length": i})
		if err := env.Channel().ExchangeDeclare(name, "topic", true, false, false, false, nil); err != nil {
			t.Fatal(err)
		}
		env.Bind(name, name, "#", nil)
		if got, err := client.Queue(t.Context(), env.Vhost, name); err != nil || !got.PoliciesKnown || *got.MaxLength != int64(i) {
			t.Errorf("queue %q: %+v, %v", name, got, err)
		}
		if got, err := client.Exchange(t.Context(), env.Vhost, name); err != nil || got.Type != "topic" {
			t.Errorf("exchange %q: %+v, %v", name, got, err)
		}
		if got, err := client.Bindings(t.Context(), env.Vhost, name); err != nil || len(got) != 1 || got[0].Destination != name {
			t.Errorf("bindings of %q: %+v, %v", name, got, err)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	t.Parallel()
	env, other := testenv.New(t), testenv.New(t)
	for url, code := range map[string]protocol.Code{
		other.NewUser("management", ".*", ".*", ".*").ManagementURL: protocol.CodeForbidden,
		env.NewUser("", ".*", ".*", ".*").ManagementURL:             protocol.CodeManagementUnavailable,
		env.ManagementURL + "/wrong-prefix":                         protocol.CodeManagementUnavailable,
	} {
		_, err := connect(t, mgmt.Settings{ManagementURL: url}).Queue(t.Context(), env.Vhost, env.Queue())
		wantCode(t, err, code)
	}
}

func TestOnlyTheTagMakesAnImpersonator(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	user := env.NewUser("management,impersonator", "", "", "")
	for _, url := range []string{env.ManagementURL, user.ManagementURL} {
		client := connect(t, mgmt.Settings{ManagementURL: url})
		if !client.Impersonates(t.Context(), user.Name) || client.Impersonates(t.Context(), env.User) {
			t.Error("want only the tagged user to impersonate")
		}
	}
}
