package origin_test

import (
	"testing"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/origin"
)

// BenchmarkRetry is what a requeue spends on the origin of one plain dead letter, the copy of its headers included.
func BenchmarkRetry(b *testing.B) {
	for _, reason := range []string{"rejected", "expired"} {
		b.Run(reason, func(b *testing.B) {
			headers := deaths(died("work", reason, "shop", "k"))
			for _, which := range []string{"x-first-death-", "x-last-death-"} {
				headers[which+"queue"], headers[which+"reason"], headers[which+"exchange"] = "work", reason, "shop"
			}
			dead := message.Received(*found{"holding", "dlx", "k", headers}.delivery(), "holding")
			dead.Finder = &origin.Finder{Topology: shop()}
			for b.Loop() {
				dead.Retry()
			}
		})
	}
}
