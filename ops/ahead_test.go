package ops

import (
	"context"
	"testing"
	"time"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestNothingIsAskedAheadAboutAQueueThatMayGetNoMessage(t *testing.T) {
	r := oneType(t, testenv.Classic)
	o := r.messages.newOutlet(t.Context(), r.call(""), nil)
	defer o.close()

	for _, name := range []string{protocol.DefaultNames.Lock("x"), protocol.DefaultNames.Journal(), "a\nb", "orders"} {
		o.expect(t.Context(), name, "key")
	}

	if _, asked := o.lookups["orders"]; !asked || len(o.lookups) != 1 || len(o.shortcuts) != 1 {
		t.Errorf("it asked about %v and %v", o.lookups, o.shortcuts)
	}
}

// lockAfter is a Locker whose every wait lasts as long as the function runs.
type lockAfter func()

func (wait lockAfter) Lock(ctx context.Context, _, _ string) (context.Context, func(), error) {
	wait()
	return ctx, func() {}, nil
}

func TestWhatFailsOrChangesDuringTheWaitForALockDoesNotCount(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	proxy := testenv.NewProxy(t, env.AMQPURL)
	r, queue := newRig(t, env, proxy.URL), env.Name("late")
	proxy.Refuse(true)
	r.messages.config.Locks = lockAfter(func() {
		time.Sleep(2 * lookupAge)
		proxy.Refuse(false)
		r.Declare(queue, nil)
		r.Fill(queue, 3, 0)
	})

	if got := r.list(queue, 10); len(got) != 3 {
		t.Errorf("got %d of 3 messages", len(got))
	}
}
