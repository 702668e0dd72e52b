package ship

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

var (
	//go:embed store.lua
	storeSource string
	storeScript = redis.NewScript(storeSource)
)

// errYield is no failure: the list is paused, another's, or no longer as this owner left it.
var errYield = errors.New("the list is not this replica's to ship")

// store is one transport's keys in Redis; store.lua has the logic.
type store struct {
	client func() *redis.Client
	queue  string
}

// The keys do not depend on WARRENER_NAME, because the list does not.
func (s store) source() string { return "queue:" + s.queue }
func (s store) flight() string { return "warrener:ship:flight:" + s.queue }
func (s store) state() string  { return "warrener:ship:state:" + s.queue }
func (s store) side() string   { return "warrener:ship:oversize:" + s.queue }

func (s store) call(ctx context.Context, args ...any) ([]string, error) {
	reply, err := storeScript.Run(ctx, s.client(), []string{s.source(), s.flight(), s.state(), s.side()}, args...).StringSlice()
	switch {
	case err != nil:
		return nil, redisFailed(err)
	case reply[0] == "yield":
		return nil, errYield
	case reply[0] == "wrongtype":
		return nil, fmt.Errorf("the Redis key %q has the wrong type: it is a %s, not a list", s.source(), reply[1])
	}
	return reply[1:], nil
}

func redisFailed(err error) error {
	return protocol.Errorf(protocol.CodeBrokerUnavailable, "Redis failed: %v", err).
		WithHint("check that it is running, and WARRENER_REDIS_URL")
}

func (s store) look(ctx context.Context) (now state, err error) {
	reply, err := s.call(ctx, "look")
	if err != nil {
		return now, err
	}
	err = json.Unmarshal([]byte(reply[0]), &now)
	return now, err
}

func (s store) setPaused(ctx context.Context, paused bool) error {
	operation := "resume"
	if paused {
		operation = "pause"
	}
	_, err := s.call(ctx, operation)
	return err
}

// swapMail sets the state's Mail to next if it is still seen.
func (s store) swapMail(ctx context.Context, seen, next string) error {
	_, err := s.call(ctx, "mail", seen, next)
	return err
}

// claim makes token the owner and returns the number of the oldest item.
func (s store) claim(ctx context.Context, token string, leaseTime time.Duration) (int64, error) {
	reply, err := s.call(ctx, "claim", token, leaseTime.Milliseconds())
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(reply[0], 10, 64)
}

func (s store) renew(ctx context.Context, token string, leaseTime time.Duration, problem error) error {
	_, err := s.call(ctx, "renew", token, leaseTime.Milliseconds(), text(problem))
	return err
}

// progress says which items Redis may let go of. It names them by number, so it can be applied twice.
type progress struct {
	done  int64   // all below this number
	aside []int64 // those of them that go to the side list, ascending
}

// release settles, records the problem if there is one, and frees the list.
func (s store) release(ctx context.Context, token string, p progress, problem error) error {
	_, err := s.call(ctx, "release", token, p.done, fmt.Sprint(p.aside), text(problem))
	return err
}

// step settles, then reads up to count items from the number first on. left is how many others wait.
func (s store) step(ctx context.Context, token string, p progress, first int64, count int) (items []string, left int, err error) {
	reply, err := s.call(ctx, "step", token, p.done, fmt.Sprint(p.aside), first, count, batchBytes)
	if err != nil {
		return nil, 0, err
	}
	left, err = strconv.Atoi(reply[0])
	return reply[1:], left, err
}

// await returns once the list has an item, or after timeout. Moving the head
// to the head blocks as a pop does and changes nothing, so it needs no fence.
func (s store) await(ctx context.Context, timeout time.Duration) error {
	err := s.client().BLMove(ctx, s.source(), s.source(), "LEFT", "LEFT", timeout).Err()
	switch {
	case err == nil, errors.Is(err, redis.Nil), redis.HasErrorPrefix(err, "WRONGTYPE"): // the next step names the type
	case redis.HasErrorPrefix(err, "OOM"): // nor can anyone push just now
		_ = pause.For(ctx, 100*time.Millisecond)
	default:
		return redisFailed(err)
	}
	return nil
}

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
