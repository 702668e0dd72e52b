package ops

import (
	"context"
	"testing"
	"time"

	"github.com/warrener/warrener/internal/testenv"
)

// lockAfter is a Locker whose every wait lasts as long as the function runs.
type lockAfter struct {
	unrestricted
	wait func()
}

func (l lockAfter) LockSource(ctx context.Context, _, _ string) (context.Context, func(), error) {
	l.wait()
	return ctx, func() {}, nil
}

func TestWhatFailsOrChangesDuringTheWaitForALockDoesNotCount(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	proxy := testenv.NewProxy(t, env.AMQPURL)
	r, queue := newRig(t, env, proxy.URL), env.Name("late")
	proxy.Refuse(true)
	r.messages.config.Locks = lockAfter{wait: func() {
		time.Sleep(2 * slowLock)
		proxy.Refuse(false)
		r.Declare(queue, nil)
		r.Fill(queue, 3, 0)
	}}

	if got := r.list(queue, 10); len(got) != 3 {
		t.Errorf("got %d of 3 messages", len(got))
	}
}
