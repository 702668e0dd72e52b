package capacity

import (
	"context"
	"errors"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

var errNoLeader = errors.New("the queue has no leader")

// look takes a reading. short says that room is short, so that the exact length is worth a question.
// If the management API fails, the model goes on from the bounds that it has.
func (g *Gauge) look(ctx context.Context, short bool, settle func()) error {
	settle()
	conn, err := g.conn(ctx)
	if err != nil {
		return err
	}
	g.from43 = conn.AtLeast(4, 3)
	now, err := g.count(conn)
	if err != nil {
		return err
	}
	// A quorum queue without a leader answers that it is empty and has no consumers.
	doubted := g.queue.Type == mgmt.Quorum && g.queue.DropsHead() && now.ready == 0 && now.consumers == 0
	// A quorum queue's consumers bound what it holds only at the moment when their list is read.
	needsList := short && g.queue.Type == mgmt.Quorum && g.queue.DropsHead() && now.consumers > 0
	due := now.at.Sub(g.asked) > statisticsAge || needsList && now.at.Sub(g.asked) > countAge
	if g.Limited() && (due || short || doubted) && now.at.After(g.backOff) {
		g.trouble = g.complete(ctx, &now, due, doubted)
		if errors.Is(g.trouble, protocol.CodeQueueNotFound) {
			return g.trouble
		}
		if g.trouble != nil {
			g.backOff = time.Now().Add(statisticsAge + 4*time.Since(now.at))
		}
	}
	if doubted && g.trouble == nil {
		// The leader may have been elected since the first count.
		again, err := g.count(conn)
		if err != nil {
			return err
		}
		now.at, now.ready, now.consumers = again.at, again.ready, again.consumers
	}
	if !doubted || g.trouble == nil {
		now.unanswered = g.trouble != nil
		g.observe(now)
	} else if time.Since(g.looked) > maxGap {
		g.counted = time.Time{} // Others may have filled the queue since the last count.
	}
	g.looked = time.Now()
	return nil
}

func (g *Gauge) count(conn *broker.Conn) (reading, error) {
	state, err := conn.Count(g.queue.Name)
	return reading{at: time.Now(), ready: int64(state.Messages), consumers: state.Consumers}, err
}

// complete adds to a reading what only the management API can tell.
func (g *Gauge) complete(ctx context.Context, now *reading, statistics, doubted bool) error {
	ctx, cancel := context.WithTimeout(ctx, managementTime)
	defer cancel()
	vhost, name := g.queue.Vhost, g.queue.Name
	if statistics {
		backlog, err := g.management.Backlog(ctx, vhost, name)
		if err != nil {
			return err
		}
		now.statistics = &backlog
	}
	switch {
	case doubted:
		led, err := g.management.HasLeader(ctx, vhost, name)
		if err == nil && !led {
			return errNoLeader
		}
		return err
	case g.queue.Type != mgmt.Quorum && g.queue.DropsHead():
		total, err := g.management.Total(ctx, vhost, name)
		if err != nil {
			return err
		}
		now.total = &total
	}
	return nil
}
