package filter

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// Work is counted in bytes handled. A larger body allows more of it.
const (
	baseWork        = 4 << 20
	workPerBodyByte = 256
	maxWork         = 128 << 20
	// stepWork is one operation, or one member of a list or map.
	stepWork = 16
)

// budget is the work that may be done on one message.
type budget struct{ allowed, spent int64 }

func (b *budget) allowFor(bodyBytes int) {
	b.allowed = max(b.allowed, min(baseWork+workPerBodyByte*int64(bodyBytes), maxWork))
}

func (b *budget) exhausted() bool { return b.spent > b.allowed }

// enforce ends the evaluation, in CEL's own way, once the budget is spent. An error value could be absorbed by || or orNull.
func (b *budget) enforce() {
	if b.exhausted() {
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: "too much work"})
	}
}

// A tariff spends what an operation will do with a value, times a factor.
type tariff func(b *budget, value ref.Val, times int64)

// spendWhole is for reading all of a value.
func (b *budget) spendWhole(value ref.Val, times int64) {
	b.spent += stepWork * times
	switch v := value.(type) {
	case types.String:
		b.spent += int64(len(v)) * times
	case types.Bytes:
		b.spent += int64(len(v)) * times
	case *jsonObject:
		b.spent += int64(len(v.raw)) * times
	case *types.Optional:
		b.spendWhole(orNull(v), times)
	case traits.Iterable:
		table, isMap := v.(traits.Mapper)
		for members := v.Iterator(); !b.exhausted() && members.HasNext() == types.True; {
			member := members.Next()
			b.spendWhole(member, times)
			if isMap {
				b.spendWhole(table.Get(member), times)
			}
		}
	}
}

// spendSearch is for in, which reads all of a list but only looks into a map.
func (b *budget) spendSearch(value ref.Val, times int64) {
	if _, isMap := value.(traits.Mapper); !isMap {
		b.spendWhole(value, times)
	}
}

// spendLength is for size, which has to count only a string's characters.
func (b *budget) spendLength(value ref.Val, times int64) {
	if _, isText := value.(types.String); isText {
		b.spendWhole(value, times)
	}
}

// spendLoop is for a macro's turn on each member.
func (b *budget) spendLoop(value ref.Val, times int64) {
	if members, ok := value.(traits.Sizer); ok {
		count, _ := members.Size().(types.Int)
		b.spent += int64(count) * times
	}
}
