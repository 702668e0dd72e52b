package display

import (
	"slices"

	"github.com/warrener/warrener/protocol"
)

// Wanted is the most messages that a selection can pick, or 0 if only the queue's end bounds it.
// checksums is as Selection takes it.
func Wanted(selection protocol.Selection, checksums int) int {
	bounds := slices.DeleteFunc([]int{selection.Limit, max(checksums, len(selection.Checksums))}, func(n int) bool { return n == 0 })
	if len(bounds) == 0 {
		return 0
	}
	return slices.Min(bounds)
}

// Progress says how far an operation is. It ends with its queue or once it has
// the wanted number of messages, so the measure that is nearer its end counts.
func Progress(counts protocol.Counts, wanted int) (done, of int) {
	chosen := counts.Chosen()
	if wanted > 0 && wanted < counts.Total && chosen*counts.Total >= counts.Scanned*wanted {
		return min(chosen, wanted), wanted
	}
	return min(counts.Scanned, counts.Total), counts.Total
}
