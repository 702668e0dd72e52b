package cli

import (
	"bufio"
	"cmp"
	"io"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

type exportFlags struct {
	Queue     string `arg:"" help:"Which queue."`
	File      string `arg:"" default:"-" help:"The file to write; without it, standard output."`
	Overwrite bool   `help:"Replace the file if it exists."`
	Remove    bool   `help:"Once the file is safely on disk, delete its messages from the queue."`
	Permanent bool   `help:"With --remove: delete them for good, and not to the trash."`
	yesFlag
}

func exportVerb() *verb {
	spec, flags := protocol.MessagesExport.Spec, &exportFlags{}
	v := &verb{
		words: spec.Verb, group: groupAct, summary: "Save whole messages as JSON Lines.",
		example: "warrener export orders.dlq orders.jsonl", parameters: parametersOf(spec), run: flags.run,
	}
	v.flags = kong.Plugins{flags, v.parameters.values.Interface()}
	return v
}

func (f *exportFlags) run(s *session) error {
	s.unattended = f.Yes
	request, err := s.verb.parameters.decode(nil)
	if err := cmp.Or(checkTarget(protocol.MessagesExport.Spec, f.Queue), err, f.check(s)); err != nil {
		return err
	}
	s.codec = protocol.Msgpack
	c := call{spec: protocol.MessagesExport.Spec, target: f.Queue, request: request}
	if f.File == stdio {
		s.streaming, s.replied = isTerminal(s.Stdout), true // standard output holds messages and nothing else
		// A reader that leaves early, as head does, must fail the write and not end
		// the process, which without an agent has the queue's messages to give back.
		signal.Ignore(syscall.SIGPIPE)
		counts, err := s.export(&c, s)
		if err == nil {
			showCounts(s.note, c, counts)
		}
		return err
	}
	counts, err := f.toFile(s, c)
	if s.JSON {
		s.printCounts(counts, err)
	}
	return err
}

func (f *exportFlags) check(s *session) error {
	switch {
	case f.File == "":
		return usageError("the file's name is empty")
	case f.Permanent && !f.Remove:
		return usageError("--permanent goes with --remove")
	case f.Remove && f.File == stdio:
		return usageError("--remove needs a file, to be sure that the messages are on disk")
	case f.Remove && f.Overwrite:
		return usageError("--remove and --overwrite exclude each other: the old file may be the only copy of removed messages").
			WithHint("export to a new name")
	case f.Remove && !f.Yes:
		return s.requireTerminal("--remove")
	}
	return nil
}

func (f *exportFlags) toFile(s *session, c call) (protocol.Counts, error) {
	file, err := newDraft(f.File, f.Overwrite)
	if err != nil {
		return protocol.Counts{}, err
	}
	defer file.discard()
	counts, err := s.export(&c, file)
	if err != nil {
		known := *protocol.AsError(err)
		known.Message += "; no file was written"
		return counts, &known
	}
	if err := file.commit(); err != nil {
		return counts, err
	}
	if !s.JSON {
		s.say("Exported %s of %s in %s to %s.", display.Number(counts.Matched), display.Messages(counts.Total), c.place(), f.File)
	}
	if f.Remove && counts.Matched > 0 {
		err = f.remove(s, c, &counts)
	}
	return counts, err
}

// export writes every selected message, or fails.
func (s *session) export(c *call, to io.Writer) (protocol.Counts, error) {
	buffered, written := bufio.NewWriterSize(to, 256<<10), 0
	counts, err := countsOf(s.sendOfferingForce(c, client.OnPage(func(page protocol.Page) error {
		for _, m := range page.Messages {
			if err := archive.Write(buffered, m); err != nil {
				return err
			}
			if !m.Truncated {
				written++
			}
		}
		return ioError(buffered.Flush())
	})))
	s.showNotices(counts)
	if err != nil {
		return counts, err
	}
	if err := shortfall(*c, counts); err != nil {
		known := protocol.AsError(err)
		return counts, protocol.Errorf(codeShortExport, "the export is short: %s", known.Message).
			WithHint("%s", cmp.Or(known.Hint, "leave those messages out with --where"))
	}
	if written != counts.Matched {
		return counts, protocol.Errorf(codeShortExport, "the export is short: %s of %s arrived whole", display.Number(written), display.Messages(counts.Matched)).
			WithHint("run it again")
	}
	return counts, nil
}
