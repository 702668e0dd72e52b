package console

import (
	"testing"

	"github.com/warrener/warrener/protocol"
)

func TestAStreamWhoseCountLagsIsNotSaidToHaveShrunk(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		stream        bool
		depth, growth int
	}{{true, 0, 0}, {true, 35, 5}, {false, 0, -30}} {
		counts := protocol.Counts{Total: 30, Stream: test.stream}
		last := &saved{Counts: counts, since: survey{}.asStart(counts)}
		last.noteDepth(test.depth)
		if got := last.Growth(); got != test.growth {
			t.Errorf("%+v: the growth is %d", test, got)
		}
	}
}
