package agent

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// heapHeadroom is how much more the agent may allocate between two collections than the runtime would let it.
	heapHeadroom = 16 << 20
	// baseMemory is about what the agent needs besides the messages that it holds.
	baseMemory = 96 << 20
)

// tuneCollector sets how much garbage the heap may have, until done is called.
//
// A move keeps only a window of messages alive, so by default it would pay for a collection every
// few hundred. A block that is never touched, and so never resident, puts those off. With large
// messages the default is too lax instead: it lets the heap grow to twice the hold budget and more.
func tuneCollector(holdBytes int64) (done func()) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(baseMemory + holdBytes)
	}
	ballast := make([]byte, heapHeadroom)
	return func() { runtime.KeepAlive(ballast) }
}
