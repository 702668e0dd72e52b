package agent

import (
	"os"
	"runtime/debug"
)

// baseMemory is about what the agent needs besides the messages that it holds.
const baseMemory = 96 << 20

// limitHeap has garbage collected harder near the hold budget. By default Go would let the heap grow to twice that and more.
func limitHeap(holdBytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(baseMemory + holdBytes)
	}
}
