package ship

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/warrener/warrener/internal/testenv"
)

// newStoreRig makes no vhost, for tests that need only Redis.
func newStoreRig(t *testing.T, redisURL string) *rig { return newRigOn(t, &testenv.Env{}, redisURL) }

func (r *rig) claim(token string) {
	r.t.Helper()
	_, err := r.keys.claim(r.t.Context(), token, time.Minute)
	must(r.t, err)
}

func TestEveryStepIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	r := newStoreRig(t, testenv.Redis(t))
	r.push(numbered(0, 10)...)
	for range 2 {
		oldest, err := r.keys.claim(t.Context(), "me", time.Minute)
		if oldest != 0 || err != nil {
			t.Fatalf("claim gave %d, %v", oldest, err)
		}
		items, _, err := r.keys.step(t.Context(), "me", progress{}, 0, 5)
		must(t, err)
		wantItems(t, items, numbered(0, 5))
	}
	for range 2 {
		items, _, err := r.keys.step(t.Context(), "me", progress{3, []int64{1}}, 5, 2)
		must(t, err)
		wantItems(t, items, numbered(5, 7))
	}
	for range 2 {
		must(t, fault(r.keys.release(t.Context(), "me", progress{5, []int64{1, 4}}, nil)))
	}
	wantItems(t, r.inRedis(), numbered(5, 10))
	wantItems(t, r.list(r.keys.side()), []string{"1", "4"})
	if now, err := r.keys.look(t.Context()); err != nil || now.Shipped != 3 || now.Oversize != 2 {
		t.Errorf("got %+v, %v", now, err)
	}
}

func TestFormerOwnerCanChangeNothing(t *testing.T) {
	t.Parallel()
	r := newStoreRig(t, testenv.Redis(t))
	r.push(numbered(0, 10)...)
	_, err := r.keys.claim(t.Context(), "former", time.Millisecond)
	must(t, err)
	_, _, err = r.keys.step(t.Context(), "former", progress{}, 0, 5)
	must(t, err)
	testenv.Eventually(t, "the lease ends", func() bool {
		_, err := r.keys.claim(t.Context(), "heir", time.Minute)
		return err == nil
	})

	_, claimErr := r.keys.claim(t.Context(), "former", time.Minute)
	_, _, stepErr := r.keys.step(t.Context(), "former", progress{done: 5}, 5, 5)
	for _, err := range []error{
		claimErr, stepErr, r.keys.renew(t.Context(), "former", time.Minute, nil), r.keys.release(t.Context(), "former", progress{done: 5}, nil),
	} {
		if !errors.Is(err, errYield) {
			t.Errorf("got %v, want a refusal", err)
		}
	}
	items, _, err := r.keys.step(t.Context(), "heir", progress{}, 0, 7)
	must(t, err)
	wantItems(t, items, numbered(0, 7))
}

func TestOwnerThatIsAheadOfRedisRemovesOnlyWhatItShipped(t *testing.T) {
	t.Parallel()
	r := newStoreRig(t, testenv.Redis(t))
	r.push("a", "b", "pushed after the fail-over")
	r.claim("me")
	_, _, err := r.keys.step(t.Context(), "me", progress{}, 0, 2)
	must(t, err)

	// The owner went on to ship two more, which the new master never saw.
	_, _, err = r.keys.step(t.Context(), "me", progress{done: 4}, 4, 2)
	if !errors.Is(err, errYield) {
		t.Errorf("got %v, want a refusal", err)
	}
	must(t, r.keys.release(t.Context(), "me", progress{done: 4}, nil))
	wantItems(t, r.inRedis(), []string{"pushed after the fail-over"})
}

func TestStepsHandOverEachItemOnceInBoundedBatchesWhateverTheSizes(t *testing.T) {
	t.Parallel()
	r, random := newStoreRig(t, testenv.Redis(t)), rand.New(rand.NewPCG(1, 2))
	var items []string
	for range 6 {
		items = append(append(items, ""), numbered(len(items), len(items)+random.IntN(100))...)
		items = append(items, padded(numbered(len(items), len(items)+random.IntN(6)), batchBytes/2)...)
	}
	r.push(items...)
	r.claim("me")
	for done := 0; done < len(items); {
		count, first := 1+random.IntN(120), int64(done)
		got, left, err := r.keys.stepLarge(t.Context(), "me", progress{done: first}, first, count, largeItem)
		if random.IntN(3) == 0 { // The reply was lost.
			got, left, err = r.keys.stepLarge(t.Context(), "me", progress{done: first}, first, count, largeItem)
		}
		must(t, err)
		if len(got) == 0 || len(got) > count || len(strings.Join(got[:len(got)-1], "")) >= batchBytes {
			t.Fatalf("asking for %d items gave %d, of %d bytes", count, len(got), len(strings.Join(got, "")))
		}
		wantItems(t, got, items[done:done+len(got)])
		if now, err := r.keys.look(t.Context()); err != nil || now.Backlog != len(items)-done || left != now.Backlog-len(got) {
			t.Fatalf("after %d of %d items and %d more, %d are left: %+v, %v", done, len(items), len(got), left, now, err)
		}
		done += len(got)
	}
}

func TestOnlyTheOwnerMovesLargeItemsAndOnlyABatch(t *testing.T) {
	t.Parallel()
	r := newStoreRig(t, testenv.Redis(t))
	items := padded(numbered(0, 5), batchBytes/2)
	r.push(items...)
	r.claim("me")
	wantItems(t, r.keys.move(t.Context(), "former", 0, 5), nil)
	wantItems(t, r.keys.move(t.Context(), "me", 1, 5), nil) // Redis has gone back in time.
	must(t, r.keys.setPaused(t.Context(), true))
	wantItems(t, r.keys.move(t.Context(), "me", 0, 5), nil)
	wantItems(t, r.list(r.keys.flight()), nil)

	must(t, r.keys.setPaused(t.Context(), false))
	wantItems(t, r.keys.move(t.Context(), "me", 0, 5), items[:2])
	wantItems(t, r.list(r.keys.flight()), items[:2])

	r.redis.Del(t.Context(), r.keys.source())
	wantItems(t, r.keys.move(t.Context(), "me", 2, 3), nil)
}

func TestLargeItemsNeedNoMoreRightsThanScripts(t *testing.T) {
	t.Parallel()
	server, denied := testenv.StartRedis(t), []string{"watch", "multi", "exec", "memory", "eval"}
	admin := newStoreRig(t, server.URL).redis
	must(t, storeScript.Load(t.Context(), admin).Err())
	for _, command := range denied {
		must(t, admin.ACLSetUser(t.Context(), command, "on", ">pw", "~queue:*", "~warrener:ship:*", "+@all", "-"+command).Err())
		r := newStoreRig(t, strings.Replace(server.URL, "//", "//"+command+":pw@", 1))
		items := padded(numbered(0, 3), batchBytes/2)
		r.push(items...)
		r.claim("me")
		got, _, err := r.keys.stepLarge(t.Context(), "me", progress{}, 0, 3, largeItem)
		must(t, err)
		wantItems(t, got, items[:2])
		wantItems(t, r.list(r.keys.flight()), items[:2])
	}
}

// The keys are spelt out, because what one release leaves in Redis the next must open.
func TestFormatOneIsReadAndALaterOneLeftAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	state := "warrener:ship:state:" + r.queue
	r.redis.RPush(t.Context(), "warrener:ship:flight:"+r.queue, "a", "b")
	r.redis.RPush(t.Context(), "queue:"+r.queue, "c")
	r.redis.HSet(t.Context(), state, "version", 2, "position", 41, "shipped", 41, "owner", "X dead", "expires", 1)
	agent := r.start()
	agent.waitFailing("has format 2")
	wantItems(t, r.inRedis(), []string{"a", "b", "c"})

	r.redis.HSet(t.Context(), state, "version", 1)
	agent.waitShipped(44)
	r.WantBodies(r.queue, "a", "b", "c")
}
