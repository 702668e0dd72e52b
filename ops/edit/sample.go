package edit

import (
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

const (
	maxSamples = 3
	// maxPatchSample bounds each text of a patch's samples. A new body has one sample, which may be larger.
	maxPatchSample = 16 << 10
	// leadIn is how much of a text that is cut is shown before its first change.
	leadIn = 200
)

// Sample notes the before and after of the first few messages whose bodies are edited. out is what Apply has just made of taken.
func (e *Editor) Sample(taken *message.Message, out *message.Copy) {
	if !e.ChangesBody() || len(e.samples) == maxSamples {
		return
	}
	limit := protocol.MaxEditSample
	if e.patch != nil {
		limit = maxPatchSample
	}
	sample := protocol.EditSample{Checksum: taken.Checksum().String()}
	before, beforeErr := e.before.Text()
	after, afterErr := e.bodies.Outgoing((*amqp.Publishing)(out)).Text()
	sample.Truncated = max(len(before), len(after)) > limit
	if sample.Truncated {
		start := max(commonPrefix(before, after)-leadIn, 0)
		for start > 0 && !utf8.RuneStart(before[start]) {
			start--
		}
		before, after = before[start:], after[start:]
	}
	if beforeErr == nil {
		sample.Before = new(body.Cut(before, limit))
	}
	if afterErr == nil {
		sample.After = new(body.Cut(after, limit))
	}
	e.samples = append(e.samples, sample)
}

// Samples are those noted so far.
func (e *Editor) Samples() []protocol.EditSample { return e.samples }

func commonPrefix(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
