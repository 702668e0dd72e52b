package ops

import (
	"context"
	"sync"
	"time"

	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/scan"
)

// keepAlive renews an expiring queue's lease until the operation ends. Neither
// holding its messages nor publishing to it does, and it would go with all that it has.
func (o *outlet) keepAlive(queue mgmt.Queue) {
	if queue.Expires == nil {
		return
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(o.ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ctx.Err() == nil {
			// On a connection of its own, which no alarm blocks. The operation meets any failure itself.
			if conn, err := o.config.Pool.Get(ctx, queue.Vhost); err == nil {
				stop := conn.AbortAfter(ctx, scan.SettleGrace)
				_, _ = conn.Count(queue.Name)
				stop()
				o.config.Pool.Put(conn)
			}
			_ = pause.For(ctx, max(*queue.Expires/4, 10*time.Millisecond))
		}
	})
	o.cleanups = append(o.cleanups, func() {
		cancel()
		renewing.Wait()
	})
}
