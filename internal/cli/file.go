package cli

import (
	"iter"
	"os"

	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/internal/reading"
	"github.com/warrener/warrener/protocol"
)

type fileFlag struct {
	File given `sep:"none" placeholder:"EXPORT" help:"Ask this export, or another tool's dump, in place of a queue; - reads standard input. It needs no broker."`
}

func takesFile(spec *protocol.Spec) bool {
	return spec.Name == protocol.MessagesList.Name || spec.Name == protocol.MessagesSummary.Name
}

// path is the file that stands in for the queue, or empty if the queue is given.
func (f fileFlag) path(spec *protocol.Spec, queue string) (string, error) {
	path, err := f.File.one("file", "name")
	switch {
	case err != nil:
		return "", err
	case path != "" && queue != "":
		return "", usageError("give a queue or --file, not both")
	case path != "":
		return path, nil
	case queue == "" && takesFile(spec):
		return "", usageError("the queue's name is missing or empty").WithHint("name a queue, or an export with --file; see `warrener %s --help`", spec.Verb)
	}
	return "", checkTarget(spec, queue)
}

// askFile answers a list or a summary from the call's file, and prints that as it would a reply.
func (s *session) askFile(c call) error {
	if flag := s.flagForABroker(); flag != "" {
		return usageError("--%s does not go with --file, which reads the whole file and asks no broker", flag).WithHint("leave --%s out", flag)
	}
	setup, err := reading.LoadSetup()
	if err != nil {
		return usageError("%v", err)
	}
	pieces, done, err := s.openPieces(c.file)
	if err != nil {
		return err
	}
	defer done()
	file := reading.File{Setup: setup, Pieces: pieces}
	var result interface{ Tally() *protocol.Counts }
	switch request := c.request.(type) {
	case protocol.ListRequest:
		listed, failure := file.List(s.ctx, request)
		result, err = &listed, failure
	case protocol.SummaryRequest:
		summary, failure := file.Summary(s.ctx, request)
		result, err = &summary, failure
	}
	if err != nil {
		return err
	}
	if s.JSON {
		s.printValue(result)
	} else {
		s.show(c, result)
	}
	s.showNotices(*result.Tally())
	return shortfall(c, *result.Tally())
}

// flagForABroker names a given flag that says where or how to read a queue, if there is one.
func (s *session) flagForABroker() string {
	switch {
	case s.Broker != nil:
		return "broker"
	case s.Agent:
		return "agent"
	}
	for _, flag := range []string{"vhost", "rotate", "force", "protocol"} {
		if s.verb.parameters.isGiven(flag) {
			return flag
		}
	}
	return ""
}

// openPieces gives the messages of a folder, a file or a pipe. done lets go of it.
func (s *session) openPieces(path string) (pieces iter.Seq[*archive.Piece], done func(), err error) {
	if path == stdio {
		return archive.Pieces(s.untilCancelled(s.Stdin)), func() {}, nil
	}
	pieces, err = archive.Folder(path)
	if err != nil || pieces != nil {
		return pieces, func() {}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, ioError(err)
	}
	return archive.Pieces(file), func() { file.Close() }, nil
}
