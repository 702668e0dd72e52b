package agent

import "runtime"

// heapHeadroom is how much more the agent may allocate between two collections than the runtime would let it.
const heapHeadroom = 16 << 20

// spareCollector gives the heap that headroom until done is called. A walk keeps only a
// window of messages alive, so by default it would pay for a collection every few hundred.
// A higher GOGC would multiply the peak with large messages too. This block is never
// touched and so never resident, but the collector counts it as live.
func spareCollector() (done func()) {
	ballast := make([]byte, heapHeadroom)
	return func() { runtime.KeepAlive(ballast) }
}
