package console

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/internal/reading"
	"github.com/warrener/warrener/protocol"
)

const (
	messagesOnAPage = 50
	// shortReading is how long a page waits for its reading before it shows a progress bar instead.
	shortReading = 700 * time.Millisecond
)

var queueTemplate = parse("status.html", "warnings.html", "queue.html")

type queuePage struct {
	question
	Saved   *saved
	Attempt *attempt
	Answer  *reading.Answer
	// Refusal is why the question has no answer, and Mistake is set if that lies in what was typed.
	Refusal *protocol.Error
	Mistake *mistake
	Page    int
}

// InProgress reports whether the queue is being read.
func (p queuePage) InProgress() bool { return p.Attempt != nil && p.Attempt.Failure == nil }

// Superseded reports whether the page that asks for the status shows an earlier reading than the latest.
func (p queuePage) Superseded() bool {
	return p.Saved != nil && p.Reading != "" && p.Reading != p.Saved.ID
}

// Force offers to read the queue at the cost for which that was refused.
func (p queuePage) Force() *offer { return offerToForce(p.Attempt.Accepted, p.Attempt.Failure) }

// ReadOn offers to read the whole queue, if the reading stopped where rotation would go on.
func (p queuePage) ReadOn() *offer { return offerToReadOn(p.Saved.Accepted, p.Saved.Counts) }

// Pages is how many the matches fill.
func (p queuePage) Pages() int { return max(1, (p.Answer.Matched+messagesOnAPage-1)/messagesOnAPage) }

// Turn is the address of the page that many further on.
func (p queuePage) Turn(pages int) string { return p.OnPage(p.Page + pages) }

// OnPage is the address of a page of the matches.
func (p queuePage) OnPage(page int) string {
	return p.At("/queue", "page", strconv.Itoa(page)) + "#messages"
}

// Rows are this page's messages.
func (p queuePage) Rows() []messageRow {
	return rowsOf(p.question, p.Answer.Messages, (p.Page-1)*messagesOnAPage)
}

// Range says which of the matches this page has.
func (p queuePage) Range() string {
	before := (p.Page - 1) * messagesOnAPage
	return display.Number(before+1) + " to " + display.Number(before+len(p.Answer.Messages)) + " of " + display.Number(p.Answer.Matched)
}

// Doubts has what the messages showed to be wrong with the filter.
func (p queuePage) Doubts() protocol.Counts {
	return protocol.Counts{FilterErrors: p.Answer.FilterErrors, Hint: p.Answer.Hint}
}

// Chart is the matches over time.
func (p queuePage) Chart() *chart { return newChart(p.question, p.Answer.Histogram) }

// CanRequeue reports whether any of the matches may have a place to go back to.
func (p queuePage) CanRequeue() bool {
	return p.Answer.Summary.Other > 0 || slices.ContainsFunc(p.Answer.Summary.Groups, display.CanRequeue)
}

// Requeue is what the buttons that send messages back are called.
func (s *saved) Requeue() string {
	return display.Capitalise(display.Verb(protocol.MessagesRequeue.Spec, s.Counts))
}

// ReplayNote explains what a stream has in place of a requeue.
func (s *saved) ReplayNote() string { return display.ReplayNote }

// showQueue answers from the queue's reading, which it takes only if there is none or the user's own job has outdated it.
func (c *console) showQueue(ctx context.Context, query url.Values) (view, error) {
	page := queuePage{question: c.questionOf(query)}
	wanted, _ := strconv.Atoi(strings.TrimSpace(query.Get("page")))
	if err := protocol.MessagesExport.CheckTarget(page.Queue); err != nil {
		return view{redirect: "/"}, nil
	}
	queue := c.readings.open(page.location)
	queue.catchUp(ctx, page.Reading == "")
	if last, latest := queue.state(); latest == nil && (last == nil || last.outdated) {
		queue.read(protocol.Run{})
	}
	page.Saved, page.Attempt = queue.await(ctx, shortReading)
	shown := view{template: queueTemplate, data: &page}
	if page.Attempt != nil {
		shown.failure = page.Attempt.Failure
	}
	if page.Saved == nil || page.InProgress() {
		return shown, nil
	}
	page.Reading = page.Saved.ID
	page.Refusal = failureOf(page.answer(ctx, wanted))
	if page.Refusal != nil {
		shown.failure = page.Refusal
		page.Mistake = mistakeIn(page.Typed, page.Refusal)
	}
	return shown, nil
}

// answer fills in the page of matches that is nearest to the wanted one.
func (p *queuePage) answer(ctx context.Context, wanted int) error {
	p.Page = min(max(wanted, 1), p.Saved.Len()/messagesOnAPage+1)
	answer, err := p.ask(ctx, p.Saved, (p.Page-1)*messagesOnAPage, messagesOnAPage)
	if err != nil {
		return err
	}
	p.Answer = &answer
	if p.Page > p.Pages() {
		return p.answer(ctx, p.Pages())
	}
	return nil
}

// readAgain takes a new reading, at the costs that the form accepts.
func (c *console) readAgain(_ context.Context, form url.Values) (view, error) {
	asked := c.questionOf(form)
	c.readings.open(asked.location).read(acceptedCosts(form, protocol.Run{}))
	return view{redirect: asked.URL()}, nil
}

var statusTemplate = parse("status.html")

// showStatus gives a page's script the progress of a reading, or the news since. It never reads the queue.
func (c *console) showStatus(ctx context.Context, query url.Values) (view, error) {
	page := queuePage{question: c.questionOf(query)}
	queue := c.readings.find(page.location)
	queue.catchUp(ctx, true)
	page.Saved, page.Attempt = queue.state()
	return view{template: statusTemplate, data: page}, nil
}
