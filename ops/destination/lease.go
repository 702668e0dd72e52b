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
	if queue.Expires == nil {
		return
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(l.ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ctx.Err() == nil {
			// This takes a connection of its own, which no alarm blocks. The operation meets any failure itself.
			if conn, err := l.Pool.Get(ctx, queue.Vhost); err == nil {
				stop := conn.AbortAfter(ctx, SettleGrace)
				_, _ = conn.Count(queue.Name)
				stop()
				l.Pool.Put(conn)
			}
			_ = pause.For(ctx, max(*queue.Expires/4, 10*time.Millisecond))
		}
	})
	l.OnClose(func() {
		cancel()
		renewing.Wait()
	})
}
