package amqpserver

import (
	"bytes"
	"context"
	"errors"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// pagesAhead is how many replies may wait in a reply queue before the next page is held back.
const pagesAhead = 4

var (
	errReaderGone    = protocol.Errorf(protocol.CodeCancelled, "the export's reply queue is gone")
	errReaderStalled = protocol.Errorf(protocol.CodeCancelled, "nobody took a page from the export's reply queue for %v", replyPatience)
)

// pager sends an export's pages no faster than its caller takes them.
type pager struct {
	replies *replies
	to      address
	encoded bytes.Buffer
	used    bool
	opaque  bool // the reply queue's depth cannot be read, as with another connection's exclusive queue
	refused int  // the smallest page that was over the broker's limit
}

func (p *pager) send(ctx context.Context, messages []protocol.Message) error {
	p.used = true
	if err := p.to.codec.MarshalInto(&p.encoded, protocol.Page{Messages: messages}); err != nil {
		return err
	}
	body := p.encoded.Bytes()
	if p.refused == 0 || len(body) < p.refused {
		if fitted, err := p.publish(ctx, body); fitted || err != nil {
			return err
		}
		p.refused = len(body)
	}
	if len(messages) <= 1 {
		return protocol.Errorf(protocol.CodeTooLarge, "a page of one message would be %d bytes long, which is more than RabbitMQ accepts", len(body)).
			WithHint("msgpack is shorter than JSON; or leave the message out with a filter on size")
	}
	half := len(messages) / 2
	if err := p.send(ctx, messages[:half]); err != nil {
		return err
	}
	return p.send(ctx, messages[half:])
}

// publish does not repeat a page whose fate is unknown: the export would have its messages twice.
func (p *pager) publish(ctx context.Context, body []byte) (fitted bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, replyPatience, errReaderStalled)
	defer cancel()
	var sent broker.Outcome
	err = link.Poll(ctx, func() (bool, error) {
		if room, err := p.hasRoom(ctx); !room {
			return false, err
		}
		sent, err = p.replies.sendAlone(ctx, p.to.message(protocol.StatusPage, body))
		return sent != broker.Rejected, err
	})
	if err == nil && sent == broker.Returned && !direct(p.to.queue) {
		err = errReaderGone
	}
	return sent != broker.TooLarge, err
}

func (p *pager) hasRoom(ctx context.Context) (room bool, err error) {
	if p.opaque {
		return true, nil
	}
	queue, err := p.replies.inspect(ctx, p.to.queue)
	switch {
	case errors.Is(err, protocol.CodeQueueNotFound):
		return false, errReaderGone
	case isHidden(err):
		p.opaque = true
		return true, nil
	}
	return err == nil && queue.Messages < pagesAhead, err
}
