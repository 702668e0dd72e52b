package reading

import (
	"math"
	"math/bits"
)

// positions is a set of messages, at one bit for each message of the reading.
type positions []uint64

func (p positions) has(position int) bool {
	return position/64 < len(p) && p[position/64]>>(position%64)&1 == 1
}

func (p *positions) add(position int) {
	for len(*p) <= position/64 {
		*p = append(*p, 0)
	}
	(*p)[position/64] |= 1 << (position % 64)
}

func (p positions) remove(others positions) {
	for i := range min(len(p), len(others)) {
		p[i] &^= others[i]
	}
}

func (p positions) count() (count int) {
	for _, word := range p {
		count += bits.OnesCount64(word)
	}
	return count
}

// none is past every position.
const none = math.MaxInt

// next is the first member from that position on, or none.
func (p positions) next(position int) int {
	for ; position/64 < len(p); position = (position/64 + 1) * 64 {
		if rest := p[position/64] >> (position % 64); rest != 0 {
			return position + bits.TrailingZeros64(rest)
		}
	}
	return none
}

// page is count of the members, after the first offset.
func (p positions) page(offset, count int) (page positions) {
	for position := p.next(0); position != none && count > 0; position = p.next(position + 1) {
		if offset > 0 {
			offset--
			continue
		}
		page.add(position)
		count--
	}
	return page
}
