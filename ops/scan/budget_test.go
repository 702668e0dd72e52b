package scan

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrener/warrener/protocol"
)

func TestAllWalksTogetherHoldAtMostTwiceTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newBudget(amount{100, 1000})
		first, _ := budget.reserve(t.Context(), 5000)
		second, _ := budget.reserve(t.Context(), 60)
		third, _ := budget.reserve(t.Context(), 10)

		if got := second.grow(amount{100, 1000}); first.reserved != (amount{100, 1000}) || got != (amount{60, 600}) {
			t.Errorf("the shares are %+v and %+v", first.reserved, got)
		}
		if _, err := budget.reserve(t.Context(), 50); !errors.Is(err, protocol.CodeOverloaded) {
			t.Errorf("got %v, want overloaded", err)
		}
		time.AfterFunc(budgetWait/2, first.release)
		if _, err := budget.reserve(t.Context(), 50); err != nil {
			t.Errorf("room was made in time, yet: %v", err)
		}
		if got := third.grow(amount{40, 400}); got != (amount{40, 400}) {
			t.Errorf("a share grew to %+v", got)
		}
	})
}
