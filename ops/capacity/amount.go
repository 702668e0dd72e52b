package capacity

import "math"

// unknown is the bound on a number about which nothing is known. It is above every limit, and two of them do not overflow.
const unknown = math.MaxInt64 / 4

// amount is some messages and their size.
type amount struct{ messages, bytes int64 }

var unknownAmount = amount{unknown, unknown}

func (a amount) plus(b amount) amount {
	return amount{min(a.messages+b.messages, unknown), min(a.bytes+b.bytes, unknown)}
}

func (a amount) minus(b amount) amount { return amount{a.messages - b.messages, a.bytes - b.bytes} }
