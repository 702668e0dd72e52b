package capacity

import "time"

// Verdict says whether a queue has room for a message.
type Verdict int

// The verdicts, from best to worst. Only with Fits may the message be sent.
const (
	Fits     Verdict = iota
	Watching         // it fits if nobody else is publishing, which shows within moments
	Doubtful         // it does not fit by the bounds, which newer statistics may lower
	Untold           // nothing bounds what the queue holds
	Full             // it does not fit until the queue drains
)

const (
	// A queue is watched for other publishers for at least minWatch, and at most maxWatch, before its second half is used.
	minWatch = 250 * time.Millisecond
	maxWatch = 3 * time.Second
	// headroomTime is for how long other publishers can go on at their rate in the room that is left to them.
	headroomTime = 2 * time.Second
)

// verdict judges an addition to the queue.
func (r *room) verdict(extra amount) Verdict {
	switch {
	case r.queue.MaxLength == nil && r.queue.MaxLengthBytes == nil:
		return Fits
	case r.counted.IsZero():
		return Untold
	}
	headroom := r.headroom()
	// Where the ready messages alone leave no room, nothing is gained by learning about the others.
	exact := r.exactMessages || r.queue.MaxLength != nil && r.ready+extra.messages > *r.queue.MaxLength-headroom.messages
	return max(
		r.judge(r.queue.MaxLength, headroom.messages, r.most.messages, extra.messages, exact),
		r.judge(r.queue.MaxLengthBytes, headroom.bytes, r.most.bytes, extra.bytes, r.exactBytes))
}

// judge compares one of the two limits with the bound on what the queue holds.
func (r *room) judge(limit *int64, headroom, most, extra int64, exact bool) Verdict {
	switch {
	case limit == nil:
		return Fits
	case extra > *limit:
		return Full
	case most == unknown:
		return Untold
	case most+extra <= *limit/2:
		return Fits
	}
	// An empty queue keeps no headroom, which would shut a large message out for good.
	within := most == 0 || most+extra <= *limit-headroom
	switch {
	case within && r.watchedEnough():
		return Fits
	case within:
		return Watching
	case exact:
		return Full
	}
	return Doubtful
}

// watchedEnough reports whether another publisher would have shown by now.
// Where the statistics tell of a slow one, that takes a few of its intervals.
func (r *room) watchedEnough() bool {
	watched, rate := r.counted.Sub(r.watched), r.statistics.PublishRate
	return watched >= maxWatch || watched >= minWatch && (rate == 0 || watched.Seconds()*rate >= 3)
}

// headroom is the part of each limit that is left to others. It is at most half.
func (r *room) headroom() amount {
	var limit amount
	if r.queue.MaxLength != nil {
		limit.messages = *r.queue.MaxLength
	}
	if r.queue.MaxLengthBytes != nil {
		limit.bytes = *r.queue.MaxLengthBytes
	}
	tenth := amount{min((limit.messages-1)/10+1, limit.messages/2), limit.bytes / 10}
	switch {
	case r.othersPublish():
		oldest := r.history[0]
		expected := float64(r.foreign-oldest.foreign) * headroomTime.Seconds() / max(r.counted.Sub(oldest.at), minWatch).Seconds()
		// The size of others' messages is only a guess, so of the bytes they get the most.
		return amount{min(max(tenth.messages, int64(expected)), limit.messages/2), limit.bytes / 2}
	case r.consumers > 0 && r.usualRate > 0:
		return amount{tenth.messages, limit.bytes / 2} // Its consumers may hide its publishers from the counts.
	case r.consumers > 0:
		return tenth
	}
	return amount{}
}
