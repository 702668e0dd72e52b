package plan

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/warrener/warrener/protocol"
)

// headBytes is the part of a checksum that even the shortest prefix has.
const headBytes = protocol.MinChecksumDigits / 2

// Wanted is the messages that an operation still looks for by checksum. A checksum that was
// given twice stands for two identical messages. A nil Wanted has none.
type Wanted struct {
	// prefixes are sorted and shared between clones. For a million of them a map would take twice the memory.
	prefixes []protocol.ChecksumPrefix
	counts   []int32
	left     int
}

// Want takes over the slice of prefixes.
func Want(prefixes []protocol.ChecksumPrefix) *Wanted {
	// Where a long and a short prefix fit the same message, the long one must be used up first.
	slices.SortFunc(prefixes, func(a, b protocol.ChecksumPrefix) int {
		if order := compareHeads(a, b.Start); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(b.Digits, a.Digits), bytes.Compare(a.Start[:], b.Start[:]))
	})
	w := &Wanted{prefixes: prefixes[:0], left: len(prefixes)}
	for _, prefix := range prefixes {
		if last := len(w.prefixes) - 1; last >= 0 && w.prefixes[last] == prefix {
			w.counts[last]++
			continue
		}
		w.prefixes, w.counts = append(w.prefixes, prefix), append(w.counts, 1)
	}
	return w
}

// Wanted is the messages that the plan names.
func (p *Plan) Wanted() *Wanted {
	prefixes := make([]protocol.ChecksumPrefix, len(p.IDs))
	for i, id := range p.IDs {
		prefixes[i].Digits = uint8(2 * copy(prefixes[i].Start[:], id[:]))
	}
	return Want(prefixes)
}

func compareHeads(prefix protocol.ChecksumPrefix, checksum protocol.Checksum) int {
	return bytes.Compare(prefix.Start[:headBytes], checksum[:headBytes])
}

// Left is how many messages have not been taken.
func (w *Wanted) Left() int {
	if w == nil {
		return 0
	}
	return w.left
}

// Has reports whether a message with that checksum is still wanted.
func (w *Wanted) Has(checksum protocol.Checksum) bool { return w.find(checksum) >= 0 }

// HasTwins reports whether several identical messages with that checksum are still wanted.
func (w *Wanted) HasTwins(checksum protocol.Checksum) bool {
	i := w.find(checksum)
	return i >= 0 && w.counts[i] > 1
}

// Take crosses off one message with that checksum, and reports whether there was one.
func (w *Wanted) Take(checksum protocol.Checksum) bool {
	i := w.find(checksum)
	if i >= 0 {
		w.counts[i]--
		w.left--
	}
	return i >= 0
}

func (w *Wanted) find(checksum protocol.Checksum) int {
	if w.Left() == 0 {
		return -1
	}
	i, _ := slices.BinarySearchFunc(w.prefixes, checksum, compareHeads)
	for ; i < len(w.prefixes) && compareHeads(w.prefixes[i], checksum) == 0; i++ {
		if w.counts[i] > 0 && w.prefixes[i].Matches(checksum) {
			return i
		}
	}
	return -1
}

// Clone returns a copy from which messages can be taken without changing w.
func (w *Wanted) Clone() *Wanted {
	if w == nil {
		return nil
	}
	return &Wanted{prefixes: w.prefixes, counts: slices.Clone(w.counts), left: w.left}
}
