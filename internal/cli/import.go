package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"slices"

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
	counts.Total, losses, err = checkAll(s.ctx, c, f.wanted(input))
	if err != nil {
		return err
	}
	for _, loss := range losses {
		s.note("note: %s", loss)
	}
	request := protocol.PublishRequest{Scope: scope.(protocol.Scope), ToQueue: f.Queue, DryRun: f.DryRun, Reason: f.Reason}
	err = f.publish(s, f.wanted(input), request, &counts)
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

// open gives a folder, a file or a pipe, to be read from its start each time. done lets go of it.
func (f *importFlags) open(s *session) (input iter.Seq[*archive.Piece], done func(), err error) {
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
	return func(yield func(*archive.Piece) bool) {
		archive.Pieces(io.NewSectionReader(file, 0, math.MaxInt64))(yield)
	}, done, err
}

// wanted gives the messages from where the import is to start.
func (f *importFlags) wanted(input iter.Seq[*archive.Piece]) iter.Seq[archive.Saved] {
	return func(yield func(archive.Saved) bool) {
		for saved := range archive.Messages(input) {
			early := saved.Number < f.FromMessage || saved.Line > 0 && saved.Line < f.FromLine
			if (!early || saved.Fatal) && !yield(saved) {
				return
			}
		}
	}
}

// checkAll reads every message before any is published. It counts them, and collects what their formats did not keep.
func checkAll(ctx context.Context, c *client.Client, input iter.Seq[archive.Saved]) (total int, losses []archive.Loss, err error) {
	for saved := range input {
		if err := checkSaved(ctx, c, saved); err != nil {
			return 0, nil, refuseEntry(saved.Place, err)
		}
		total++
		if saved.Loss != "" && !slices.Contains(losses, saved.Loss) {
			losses = append(losses, saved.Loss)
		}
	}
	return total, losses, nil
}

// checkSaved says why import could not publish a message.
func checkSaved(ctx context.Context, c *client.Client, saved archive.Saved) error {
	if saved.Err != nil {
		return saved.Err
	}
	return c.CheckMessage(ctx, toPublish(saved.Message))
}

// isLineFault tells an error in a line's content from one that befell its reading.
func isLineFault(err error) bool {
	return errors.Is(err, protocol.CodeBadRequest) || errors.Is(err, protocol.CodeTooLarge)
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
func (f *importFlags) publish(s *session, input iter.Seq[archive.Saved], request protocol.PublishRequest, total *protocol.Counts) error {
	bar := s.newProgress(&protocol.Spec{Verb: s.verb.words}, request)
	defer bar.clear()
	sent := 0
	sender := halver{publish: func(b batch) (protocol.Counts, error) {
		if b[0].Err != nil { // the file has changed since it was checked
			return protocol.Counts{}, b[0].Err
		}
		request.Messages = b.messages()
		counts, err := s.count(protocol.MessagesPublish.Spec, "", request)
		addCounts(total, counts)
		if err == nil && !f.DryRun && counts.Published < len(b) {
			err = protocol.Errorf(protocol.CodeInternal, "the agent published %d messages of a batch of %d", counts.Published, len(b))
		}
		return counts, err
	}}
	for next := range readAhead(batches(input)) {
		if failed, counts, err := sender.send(next); err != nil {
			return f.howFar(err, failed[0].Place, failed[len(failed)-1].Place, counts)
		}
		sent += len(next)
		bar.set(sent, total.Total)
	}
	if sent != total.Total {
		return protocol.Errorf(archive.CodeIO, "the file changed during the import: it had %s, and then %s", display.Messages(total.Total), display.Number(sent))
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

// howFar says which messages are in the queue, after the batch from start to end failed.
func (f *importFlags) howFar(cause error, start, end archive.Place, batch protocol.Counts) error {
	err := protocol.AsError(cause)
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
