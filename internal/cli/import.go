package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/alecthomas/kong"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

type importFlags struct {
	Queue    string `arg:"" help:"The queue to fill. It must exist."`
	File     string `arg:"" help:"An export; - reads standard input."`
	FromLine int    `default:"1" placeholder:"N" help:"Start at this line, to go on after a failure."`
	DryRun   bool   `help:"Check the file and publish nothing."`
	Yes      bool   `short:"y" hidden:""` // scripts pass it to every verb that acts
}

func importVerb() *verb {
	flags := &importFlags{}
	v := &verb{
		words: "import", group: groupAct, summary: "Put the messages of an export into a queue.",
		example: "warrener import orders.dlq orders.jsonl", parameters: newParameters(protocol.Ping.Request), run: flags.run,
	}
	v.flags = kong.Plugins{flags, v.parameters.values.Interface()}
	return v
}

func (f *importFlags) run(s *session) error {
	scope, err := s.verb.parameters.decode(nil)
	if err := cmp.Or(checkTarget(protocol.MessagesExport.Spec, f.Queue), err); err != nil {
		return err
	}
	if f.FromLine < 1 {
		return usageError("--from-line must be at least 1")
	}
	file, done, err := s.openSeekable(f.File)
	if err != nil {
		return err
	}
	defer done()
	s.codec = protocol.Msgpack
	c, err := s.connect()
	if err != nil {
		return err
	}
	counts := protocol.NewCounts()
	if counts.Total, err = f.check(s.ctx, c, file); err != nil {
		return err
	}
	request := protocol.PublishRequest{Scope: scope.(protocol.Scope), ToQueue: f.Queue, DryRun: f.DryRun}
	err = f.publish(s, file, request, &counts)
	counts.DryRun, counts.Complete = f.DryRun, err == nil
	switch place := (call{target: f.Queue, request: request}).place(); {
	case s.JSON:
		s.printCounts(counts, err)
	case !f.DryRun:
		s.say("Imported %s of %s into %s.", display.Number(counts.Published), display.Messages(counts.Total), place)
	case err == nil:
		s.say("Would import %s into %s.", display.Messages(counts.Total), place)
	}
	return err
}

// check reads every line before any is published, and counts the messages.
func (f *importFlags) check(ctx context.Context, c *client.Client, file *os.File) (total int, err error) {
	for batch := range f.batches(file) {
		if batch.err != nil {
			return 0, refuseLine(batch.numbers[0], batch.err)
		}
		for i, m := range batch.messages {
			if err := c.CheckMessage(ctx, m); err != nil {
				return 0, refuseLine(batch.numbers[i], err)
			}
		}
		total += len(batch.messages)
	}
	return total, nil
}

func refuseLine(number int, err error) error {
	if !isLineFault(err) {
		return err
	}
	known := protocol.AsError(err)
	return protocol.Errorf(known.Code, "line %d: %s; nothing was published", number, known.Message).
		WithHint("%s", cmp.Or(known.Hint, "correct or remove that line"))
}

// publish sends one batch at a time, which keeps the order, and reads the next meanwhile.
func (f *importFlags) publish(s *session, file *os.File, request protocol.PublishRequest, total *protocol.Counts) error {
	bar := s.newProgress(&protocol.Spec{Verb: s.verb.words}, request)
	defer bar.clear()
	sent := 0
	for batch := range readAhead(f.batches(file)) {
		if batch.err != nil {
			return f.howFar(batch.err, batch.numbers, protocol.Counts{})
		}
		request.Messages = batch.messages
		counts, err := s.count(protocol.MessagesPublish.Spec, "", request)
		add(total, counts)
		if err == nil && !f.DryRun && counts.Published < len(batch.messages) {
			err = protocol.Errorf(protocol.CodeInternal, "the agent published %d messages of a batch of %d", counts.Published, len(batch.messages))
		}
		if err != nil {
			return f.howFar(err, batch.numbers, counts)
		}
		sent += len(batch.messages)
		bar.set(sent, total.Total)
	}
	return nil
}

// howFar says which lines are in the queue, after the batch with these line numbers failed.
func (f *importFlags) howFar(cause error, numbers []int, batch protocol.Counts) error {
	err, first, last := protocol.AsError(cause), numbers[0], numbers[len(numbers)-1]
	if f.DryRun {
		return err
	}
	state, risk := fmt.Sprintf("nothing from line %d on was published", first), ""
	switch {
	case exitByCode[err.Code] == exitUnknown:
		state = fmt.Sprintf("lines %d to %d may have been published, and none after them", first, last)
		risk = ", and may repeat those"
	case batch.Published+batch.InDoubt > 0:
		state = fmt.Sprintf("of lines %d to %d, %s published and %d in doubt, and none after them was sent",
			first, last, display.Messages(batch.Published), batch.InDoubt)
		risk = ", and repeats those"
	}
	hint := fmt.Sprintf("--from-line %d goes on from there%s", first, risk)
	if err.Hint != "" {
		hint = err.Hint + "\n" + hint
	}
	return protocol.Errorf(err.Code, "%s\n%s", err.Message, state).WithHint("%s", hint)
}

// openSeekable opens a file that can be read twice. A pipe is first copied to a private one, which done removes.
func (s *session) openSeekable(path string) (file *os.File, done func(), err error) {
	from := s.Stdin
	if path != stdio {
		named, err := os.Open(path)
		if err != nil {
			return nil, nil, ioError(err)
		}
		if info, err := named.Stat(); err == nil && info.Mode().IsRegular() {
			return named, func() { named.Close() }, nil
		}
		defer named.Close()
		from = named
	}
	if file, err = os.CreateTemp("", "warrener-import-*"); err != nil {
		return nil, nil, ioError(err)
	}
	os.Remove(file.Name()) // where an open file can be removed, not even a kill leaves it behind
	spool := &draft{File: file}
	if _, err := io.Copy(file, s.untilCancelled(from)); err != nil {
		spool.discard()
		return nil, nil, s.readError(err)
	}
	return file, spool.discard, nil
}
