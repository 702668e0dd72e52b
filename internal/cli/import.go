package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/alecthomas/kong"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

type importFlags struct {
	Queue       string `arg:"" help:"The queue to fill. It must exist."`
	File        string `arg:"" help:"An export, or a file or folder from the management API, rabbitmqadmin, rabtap or rabbitmq-dump-queue; - reads standard input."`
	FromLine    int    `default:"1" placeholder:"N" help:"Start at this line, to go on after a failure."`
	FromMessage int    `default:"1" placeholder:"N" help:"Start at this message, where lines do not tell messages apart."`
	DryRun      bool   `help:"Check the file and publish nothing."`
	Reason      string `placeholder:"TEXT" help:"Why you do this, for the jobs' records and the audit log."`
	Yes         bool   `short:"y" hidden:""` // scripts pass it to every verb that acts
}

func importVerb() *verb {
	flags := &importFlags{}
	v := &verb{
		words: "import", group: groupAct, summary: "Put the messages of an export, or of another tool's dump, into a queue.",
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
	if min(f.FromLine, f.FromMessage) < 1 {
		return usageError("--from-line and --from-message must be at least 1")
	}
	input, done, err := f.open(s)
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
	var losses []archive.Loss
	counts.Total, losses, err = f.check(s.ctx, c, input)
	if err != nil {
		return err
	}
	for _, loss := range losses {
		s.note("note: %s", loss)
	}
	request := protocol.PublishRequest{Scope: scope.(protocol.Scope), ToQueue: f.Queue, DryRun: f.DryRun, Reason: f.Reason}
	err = f.publish(s, input, request, &counts)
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

// open gives the messages of a folder, a file or a pipe. done lets go of it.
func (f *importFlags) open(s *session) (input entries, done func(), err error) {
	if f.File != stdio {
		input, err = archive.Folder(f.File)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case input != nil && f.FromLine > 1:
		return nil, nil, usageError("a folder has no lines").WithHint("use --from-message")
	case input != nil:
		return input, func() {}, nil
	}
	file, done, err := s.openSeekable(f.File)
	return archive.Entries(file), done, err
}

// check reads every message before any is published. It counts them, and collects what their formats did not keep.
func (f *importFlags) check(ctx context.Context, c *client.Client, input entries) (total int, losses []archive.Loss, err error) {
	for batch := range readAhead(f.batches(input)) {
		if batch.err != nil {
			return 0, nil, refuseEntry(batch.places[0], batch.err)
		}
		for i, m := range batch.messages {
			if err := c.CheckMessage(ctx, m); err != nil {
				return 0, nil, refuseEntry(batch.places[i], err)
			}
		}
		total, losses = total+len(batch.messages), withLosses(losses, batch.losses...)
	}
	return total, losses, nil
}

func refuseEntry(place archive.Place, err error) error {
	if !isLineFault(err) {
		return err
	}
	known := protocol.AsError(err)
	return protocol.Errorf(known.Code, "%s: %s; nothing was published", place, known.Message).
		WithHint("%s", cmp.Or(known.Hint, "correct or remove that message"))
}

// publish sends one batch at a time, which keeps the order, and reads the next meanwhile.
func (f *importFlags) publish(s *session, input entries, request protocol.PublishRequest, total *protocol.Counts) error {
	bar := s.newProgress(&protocol.Spec{Verb: s.verb.words}, request)
	defer bar.clear()
	sent := 0
	for batch := range readAhead(f.batches(input)) {
		if batch.err != nil {
			return f.howFar(batch.err, batch.places, protocol.Counts{})
		}
		request.Messages = batch.messages
		counts, err := s.count(protocol.MessagesPublish.Spec, "", request)
		addCounts(total, counts)
		if err == nil && !f.DryRun && counts.Published < len(batch.messages) {
			err = protocol.Errorf(protocol.CodeInternal, "the agent published %d messages of a batch of %d", counts.Published, len(batch.messages))
		}
		if err != nil {
			return f.howFar(err, batch.places, counts)
		}
		sent += len(batch.messages)
		bar.set(sent, total.Total)
	}
	return nil
}

// addCounts folds the counts of one more command into total.
func addCounts(total *protocol.Counts, more protocol.Counts) {
	total.Matched += more.Matched
	total.Published += more.Published
	total.InDoubt += more.InDoubt
	for reason, count := range more.Skipped {
		total.Skipped[reason] += count
	}
	for queue, count := range more.Destinations {
		total.Destinations[queue] += count
	}
}

// howFar says which messages are in the queue, after the batch from these places failed.
func (f *importFlags) howFar(cause error, places []archive.Place, batch protocol.Counts) error {
	err, start, end := protocol.AsError(cause), places[0], places[len(places)-1]
	unit, first, last := "message", start.Number, end.Number
	if start.OwnLine && end.OwnLine {
		unit, first, last = "line", start.Line, end.Line
	}
	if f.DryRun {
		return err
	}
	state, risk := fmt.Sprintf("nothing from %s %d on was published", unit, first), ""
	switch {
	case exitByCode[err.Code] == exitUnknown:
		state = fmt.Sprintf("%ss %d to %d may have been published, and none after them", unit, first, last)
		risk = ", and may repeat those"
	case batch.Published+batch.InDoubt > 0:
		state = fmt.Sprintf("of %ss %d to %d, %s published and %d in doubt, and none after them was sent",
			unit, first, last, display.Messages(batch.Published), batch.InDoubt)
		risk = ", and repeats those"
	}
	hint := fmt.Sprintf("--from-%s %d goes on from there%s", unit, first, risk)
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
	file, err = os.CreateTemp("", "warrener-import-*")
	if err != nil {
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
