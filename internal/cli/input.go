package cli

import (
	"context"
	"io"
	"os"

	"github.com/warrener/warrener/protocol"
)

// stdio stands for standard input or output in place of a file's name.
const stdio = "-"

// readBody reads a file, or standard input, that must fit in one command.
func (s *session) readBody(path string) ([]byte, error) {
	from := s.Stdin
	if path != stdio {
		file, err := os.Open(path)
		if err != nil {
			return nil, ioError(err)
		}
		defer file.Close()
		from = file
	}
	body, err := io.ReadAll(io.LimitReader(s.untilCancelled(from), protocol.MaxCommandBytes+1))
	if len(body) > protocol.MaxCommandBytes {
		return nil, protocol.Errorf(protocol.CodeTooLarge, "the body is over the limit of %d bytes", protocol.MaxCommandBytes)
	}
	return body, s.readError(err)
}

// untilCancelled lets Ctrl-C end a read that waits on a pipe or a terminal.
func (s *session) untilCancelled(from io.Reader) io.Reader {
	reader, writer := io.Pipe()
	stop := context.AfterFunc(s.ctx, func() { writer.CloseWithError(s.ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(writer, from)
		writer.CloseWithError(err)
	}()
	return reader
}

func (s *session) readError(err error) error {
	if err != nil && s.ctx.Err() != nil {
		return protocol.Errorf(protocol.CodeCancelled, "cancelled")
	}
	return ioError(err)
}
