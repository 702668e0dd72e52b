package ship

import (
	"slices"
	"strings"
	"unsafe"
)

// parcel is the items of one message. It keeps them only as the body, so that those in flight are in memory once.
type parcel struct {
	first int64 // the number of the first
	body  []byte
	ends  []int // of each item in the body
}

func newParcel(first int64, items []string) parcel {
	ends, end := make([]int, len(items)), -1
	for i, item := range items {
		end += 1 + len(item)
		ends[i] = end
	}
	// This way a single item is not copied at all. The cast is safe, because nothing writes to a body.
	body := strings.Join(items, "\n")
	return parcel{first, unsafe.Slice(unsafe.StringData(body), len(body)), ends}
}

func (p parcel) halves() []parcel {
	half := len(p.ends) / 2
	cut, later := p.ends[half-1], slices.Clone(p.ends[half:])
	for i := range later {
		later[i] -= cut + 1
	}
	return []parcel{{p.first, p.body[:cut], p.ends[:half]}, {p.first + int64(half), p.body[cut+1:], later}}
}
