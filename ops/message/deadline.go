package message

import (
	"strconv"
	"strings"
	"time"

	"github.com/warrener/warrener/protocol"
)

// A republished message starts its time to live again. To prevent that, a rotation gives the copy an
// expiration of only the time that is left, and records this in protocol.HeaderDeadline as four words:
// the deadline in Unix milliseconds, the expiration given, the message's own expiration, and the queue.

// KeepDeadline makes the copy expire from queue at the deadline.
func (c *Copy) KeepDeadline(queue string, deadline time.Time) {
	given := strconv.FormatInt(max(time.Until(deadline).Milliseconds(), 1), 10)
	c.Headers[protocol.HeaderDeadline] = strings.Join([]string{strconv.FormatInt(deadline.UnixMilli(), 10), given, c.Expiration, queue}, " ")
	c.Expiration = given
}

// Deadline is when the message expires, if an earlier rotation has recorded that.
func (m *Message) Deadline() (deadline time.Time, known bool) {
	return m.deadline, !m.deadline.IsZero()
}

// undoKeepDeadline gives the message its own expiration back. The record no longer applies once the message
// has been dead-lettered, which removes the expiration, or has been published to another queue.
func (m *Message) undoKeepDeadline() {
	record, found := m.Headers[protocol.HeaderDeadline].(string)
	if !found {
		return
	}
	words := strings.SplitN(record, " ", 4)
	if len(words) < 4 || words[1] != m.Expiration || words[3] != m.Queue {
		return
	}
	if milliseconds, err := strconv.ParseInt(words[0], 10, 64); err == nil {
		m.deadline, m.Expiration = time.UnixMilli(milliseconds), words[2]
		delete(m.Headers, protocol.HeaderDeadline)
	}
}
