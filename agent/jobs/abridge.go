package jobs

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// What an entry keeps of the parts that a caller can make large.
const (
	maxChecksums    = 20
	maxWhere        = 4096
	maxErrorText    = 1024
	maxDestinations = 256
	// otherDestinations stands for those beyond maxDestinations.
	otherDestinations = "(others)"
)

// abridge returns job as it is recorded.
func abridge(job protocol.Job) protocol.Job {
	selection := &job.Selection
	job.ChecksumCount = max(job.ChecksumCount, len(selection.Checksums))
	selection.Checksums = slices.Clone(selection.Checksums[:min(len(selection.Checksums), maxChecksums)])
	for i, checksum := range selection.Checksums {
		selection.Checksums[i] = strings.Clone(strings.TrimSpace(checksum))
	}
	selection.First, selection.Where = strings.TrimSpace(selection.First), Clip(selection.Where, maxWhere)
	job.Error = ClipError(job.Error, maxErrorText)
	job.Result = abridgeCounts(job.Result)
	return job
}

func abridgeCounts(counts *protocol.Counts) *protocol.Counts {
	if counts == nil {
		return nil
	}
	all, short := counts.Destinations, *counts
	short.Edits = nil // they quote bodies
	if len(all) <= maxDestinations {
		return &short
	}
	short.Destinations = map[string]int{}
	largestFirst := func(a, b string) int { return cmp.Or(all[b]-all[a], cmp.Compare(a, b)) }
	for i, name := range slices.SortedFunc(maps.Keys(all), largestFirst) {
		if i < maxDestinations-1 {
			short.Destinations[name] += all[name]
		} else {
			short.Destinations[otherDestinations] += all[name]
		}
	}
	return &short
}

// Clip returns valid UTF-8 of about limit bytes at most, ending in an ellipsis if text was cut.
func Clip(text string, limit int) string {
	const ellipsis = "…"
	if len(text) <= limit {
		return strings.ToValidUTF8(text, "?")
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// ClipError returns a copy of err with its texts clipped, or nil for nil.
func ClipError(err *protocol.Error, limit int) *protocol.Error {
	if err == nil {
		return nil
	}
	clipped := *err
	clipped.Message, clipped.Hint = Clip(err.Message, limit), Clip(err.Hint, limit)
	return &clipped
}
