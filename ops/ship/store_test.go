package ship

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/warrener/warrener/internal/testenv"
)

func TestEveryStepIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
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
	r := newRig(t, testenv.New(t))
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
	r := newRig(t, testenv.New(t))
	r.push("a", "b", "pushed after the fail-over")
	_, err := r.keys.claim(t.Context(), "me", time.Minute)
	must(t, err)
	_, _, err = r.keys.step(t.Context(), "me", progress{}, 0, 2)
	must(t, err)

	// The owner went on to ship two more, which the new master never saw.
	_, _, err = r.keys.step(t.Context(), "me", progress{done: 4}, 4, 2)
	if !errors.Is(err, errYield) {
		t.Errorf("got %v, want a refusal", err)
	}
	must(t, r.keys.release(t.Context(), "me", progress{done: 4}, nil))
	wantItems(t, r.inRedis(), []string{"pushed after the fail-over"})
}

func TestBatchIsBoundedInBytes(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.New(t))
	item := strings.Repeat("x", batchBytes/2)
	r.push(item, item, item)
	_, err := r.keys.claim(t.Context(), "me", time.Minute)
	must(t, err)
	for range 2 { // from the list, then from those in flight
		if items, more, err := r.keys.step(t.Context(), "me", progress{}, 0, batchItems); len(items) != 2 || !more || err != nil {
			t.Fatalf("got %d items, more %v, %v", len(items), more, err)
		}
	}
}

func TestStepsHandOverEachItemOnceWhateverTheSizes(t *testing.T) {
	t.Parallel()
	r, random := newRig(t, testenv.New(t)), rand.New(rand.NewPCG(1, 2))
	var items []string
	for range 8 {
		items = append(items, numbered(len(items), len(items)+random.IntN(100))...)
		for range random.IntN(5) {
			items = append(items, strconv.Itoa(len(items))+strings.Repeat("x", batchBytes/2))
		}
	}
	r.push(items...)
	_, err := r.keys.claim(t.Context(), "me", time.Minute)
	must(t, err)
	for done := 0; done < len(items); {
		count := 1 + random.IntN(120)
		got, more, err := r.keys.step(t.Context(), "me", progress{done: int64(done)}, int64(done), count)
		must(t, err)
		if len(got) == 0 || len(got) > count || len(strings.Join(got[:len(got)-1], "")) >= batchBytes {
			t.Fatalf("asking for %d items gave %d, of %d bytes", count, len(got), len(strings.Join(got, "")))
		}
		wantItems(t, got, items[done:done+len(got)])
		wantItems(t, r.inRedis(), items[done:])
		done += len(got)
		if more != (done < len(items)) {
			t.Fatalf("more is %v after %d of %d items", more, done, len(items))
		}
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
