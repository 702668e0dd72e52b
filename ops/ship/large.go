package ship

import (
	"context"
	_ "embed"
	"math"

	"github.com/redis/go-redis/v9"
)

// largeItem is the size from which a transaction for each item is cheaper than Lua, which copies and hashes every byte.
const largeItem = 16 << 10

//go:embed large.lua
var guardSource string

// stepLarge is step for items of about that size. It keeps their bytes out of Lua where it can.
func (s store) stepLarge(ctx context.Context, token string, p progress, first int64, count, size int) (items []string, left int, err error) {
	_, left, err = s.step(ctx, token, p, first, 0)
	if err != nil || left == 0 {
		return nil, 0, err
	}
	items = s.move(ctx, token, first, min(count, left, batchBytes/size+1))
	if len(items) == 0 {
		return s.step(ctx, token, p, first, count)
	}
	return items, left - len(items), nil
}

// move takes up to count new items into flight, all in one pipeline. Nothing tells an item's size before it is read.
// So each has a transaction of its own, which large.lua cancels once the batch is full or the list is not the token's.
//
// move stops at whatever goes wrong, such as maxmemory or a user who may not run these commands. The next step
// then hands over any item that was moved and not returned, and meets a lasting fault itself.
func (s store) move(ctx context.Context, token string, first int64, count int) (items []string) {
	pipeline, keys := s.client().Pipeline(), []string{s.state(), s.flight()}
	guarded := func(number, memoryLimit int64, command ...any) transaction {
		pipeline.Do(ctx, "WATCH", keys[0], keys[1])
		guard := pipeline.Eval(ctx, guardSource, keys, token, number, memoryLimit)
		pipeline.Do(ctx, "MULTI")
		pipeline.Do(ctx, command...)
		return transaction{guard, pipeline.Do(ctx, "EXEC")}
	}
	// This also tries out the commands, since an LMOVE behind one that Redis refuses would run unguarded.
	measure := guarded(first, math.MaxInt64, "MEMORY", "USAGE", s.flight(), "SAMPLES", 0)
	if _, err := pipeline.Exec(ctx); err != nil {
		return nil
	}
	used, _ := measure.result().(int64) // There is no such key while nothing is in flight.

	moves := make([]transaction, count)
	for i := range moves {
		moves[i] = guarded(first+int64(i), used+batchBytes, "LMOVE", s.source(), s.flight(), "LEFT", "RIGHT")
	}
	_, _ = pipeline.Exec(ctx) // Each command has its own error.
	for _, move := range moves {
		item, moved := move.result().(string)
		if !moved {
			break
		}
		items = append(items, item)
	}
	return items
}

// transaction is one command behind the guard.
type transaction struct{ guard, exec *redis.Cmd }

// result is the command's reply, or nil unless it ran with the guard's consent.
func (t transaction) result() any {
	replies, _ := t.exec.Slice()
	if t.guard.Val() != "ok" || len(replies) != 1 {
		return nil
	}
	return replies[0]
}
