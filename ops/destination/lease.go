package destination

import (
	"context"
	"sync"
	"time"

	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/ops/mgmt"
)

// KeepAlive renews an expiring queue's lease until the Link is closed. Neither holding
// the queue's messages nor publishing to it does that, and it would expire with all that it has.
func (l *Link) KeepAlive(queue mgmt.Queue) {
	if queue.Expires != nil {
		l.renew(queue.Name, *queue.Expires, 0)
	}
}

// KeepNewAlive is KeepAlive for a queue that has just been declared, and so needs no renewal at once.
func (l *Link) KeepNewAlive(queue string, expires time.Duration) { l.renew(queue, expires, expires/4) }

func (l *Link) renew(queue string, expires, wait time.Duration) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(l.ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ; pause.For(ctx, wait) == nil; wait = max(expires/4, 10*time.Millisecond) {
			// This takes a connection of its own, which no alarm blocks. The operation meets any failure itself.
			if conn, err := l.Pool.Get(ctx, l.Vhost); err == nil {
				stop := conn.AbortAfter(ctx, SettleGrace)
				_, _ = conn.Count(queue)
				stop()
				l.Pool.Put(conn)
			}
		}
	})
	l.OnClose(func() {
		cancel()
		renewing.Wait()
	})
}
