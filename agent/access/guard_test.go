package access_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/access"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newGuard(t *testing.T, env *testenv.Env, settings access.Settings) *access.Guard {
	t.Helper()
	management := must(mgmt.New(mgmt.Settings{ManagementURL: env.ManagementURL}, must(broker.Settings{AmqpURL: env.AMQPURL}.Dialer())))
	t.Cleanup(management.Close)
	return must(access.New(settings, nil, named(env.User), env.Vhost, protocol.DefaultNames, management))
}

// brokerLets reports whether RabbitMQ takes a publish on this connection.
func brokerLets(conn *amqp.Connection, exchange, key string) bool {
	channel := must(conn.Channel())
	defer channel.Close()
	if channel.Confirm(false) != nil {
		return false
	}
	return must(channel.PublishWithDeferredConfirm(exchange, key, false, false, amqp.Publishing{})).Wait()
}

func TestMayPublishIsWhatTheBrokerDecides(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	guard := newGuard(t, env, access.Settings{})
	if err := env.Channel().ExchangeDeclare("é", "fanout", false, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ write, topic string }{
		{"", ".*"}, {"^$", ".*"}, {"topic", "^own"}, {`^amq\.default$`, ".*"}, {`^(?!amq\.d)`, ""}, {"^..$", ".*"}, {"^.$", ".*"},
		{"(?i)^AMQ[[:punct:]]", `^{username}\.`}, {".*", "^{vhost}$"}, {`(?<!amq\.)direct|topic`, "^(?!own)"},
	} {
		user := env.NewUser("", "", test.write, "")
		for _, exchange := range []string{"amq.topic", "amq.direct"} {
			env.API(http.MethodPut, mgmt.Path("topic-permissions", env.Vhost, user.Name),
				map[string]string{"exchange": exchange, "write": test.topic, "read": ""})
		}
		caller, conn := must(guard.Caller(t.Context(), user.Name)), must(amqp.Dial(user.AMQPURL))
		for _, to := range [][2]string{
			{"", "q"}, {"é", ""}, {"amq.direct", "other"},
			{"amq.topic", ""}, {"amq.topic", "own"}, {"amq.topic", user.Name + ".a"}, {"amq.topic", env.Vhost},
		} {
			if err := caller.MayPublish(env.Vhost, to[0], to[1]); (err == nil) != brokerLets(conn, to[0], to[1]) {
				t.Errorf("%+v, to %q: the broker disagrees with: %v", test, to, err)
			}
		}
		conn.Close()
	}
}

func TestARevokedPermissionStopsCounting(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	guard, user := newGuard(t, env, access.Settings{}), env.NewUser("", "", "", "^q$")
	mayList := func(vhost string) error {
		return must(guard.Caller(t.Context(), user.Name)).May(t.Context(), protocol.MessagesList.Spec, vhost, "q")
	}
	if here, elsewhere := mayList(env.Vhost), mayList("/"); here != nil || !errors.Is(elsewhere, protocol.CodeForbidden) {
		t.Fatalf("in the user's vhost: %v; in another: %v", here, elsewhere)
	}
	env.Permit(user.Name, "", "", "")
	testenv.Eventually(t, "the refusal", func() bool { return errors.Is(mayList(env.Vhost), protocol.CodeForbidden) })
}

func TestRepliesGoOnlyToTheCallersQueues(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	guard := newGuard(t, env, access.Settings{Grants: "granted:viewer"})
	user := env.NewUser("", "", `^written$|^warrener\.`, "^read$").Name
	for queue, allowed := range map[string][]string{
		"amq.rabbitmq.reply-to.x": {"", "unknown", "..", user, "granted", env.User},
		"amq.gen-x":               {"", "unknown", "..", user, "granted", env.User},
		"read":                    {user, "granted", env.User},
		"written":                 {user, "granted", env.User},
		"orders":                  {"granted", env.User},
		"warrener.commands":       nil,
		"warrener.journal":        nil,
	} {
		for _, caller := range []string{"", "unknown", "..", user, "granted", env.User} {
			if err := guard.MayReplyTo(t.Context(), caller, queue); (err == nil) != slices.Contains(allowed, caller) {
				t.Errorf("caller %q, reply_to %q: %v", caller, queue, err)
			}
		}
	}
}

func TestGrantsAreReadAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	guard := must(access.New(access.Settings{Grants: " ann : Operator ,\r\nsvc:a:ADMIN,,", AnonymousRole: " Viewer "}, nil, named("agent"), "/", "w", nil))
	for user, spec := range map[string]*protocol.Spec{"ann": protocol.MessagesMove.Spec, "svc:a": protocol.APIPut.Spec, "": protocol.MessagesList.Spec} {
		if err := must(guard.Caller(t.Context(), user)).May(t.Context(), spec, "/", "q"); err != nil {
			t.Errorf("%q: %v", user, err)
		}
	}
	for _, settings := range []access.Settings{
		{Grants: "ann"}, {Grants: "admin"}, {Grants: ":admin"}, {Grants: "ann:root"}, {Grants: "ann:viewer,ann:admin"}, {AnonymousRole: "root"},
	} {
		if _, err := access.New(settings, nil, named("agent"), "/", "w", nil); err == nil || !strings.HasPrefix(err.Error(), "WARRENER_") {
			t.Errorf("%+v: %v", settings, err)
		}
	}
}

func named(user string) func() string { return func() string { return user } }

func TestNoUserCanPassForARule(t *testing.T) {
	t.Parallel()
	name := protocol.RuleCaller("old")
	guard := must(access.New(access.Settings{Grants: name + ":admin"}, nil, named("agent"), "/", "w", nil))
	if _, err := guard.Caller(t.Context(), name); !errors.Is(err, protocol.CodeForbidden) {
		t.Errorf("a user with a rule's name: %v", err)
	}
	rule := guard.Internal(name, protocol.RoleOperator)
	if err := rule.May(t.Context(), protocol.MessagesMove.Spec, "any", "q"); err != nil || rule.IsAdmin() {
		t.Errorf("the rule itself: %v, admin: %v", err, rule.IsAdmin())
	}
}
