package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// The exit codes. Scripts rely on them; docs/cli.md lists them.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitUnavailable = 3
	exitNotFound    = 4
	exitDenied      = 5
	exitConflict    = 6
	exitUnsafe      = 7
	exitPartial     = 8
	exitUnknown     = 9
	exitUnconfirmed = 10
	exitCancelled   = 130
)

// Codes of failures that arise in the command line.
const (
	codePartial     protocol.Code = "partial"
	codeUnconfirmed protocol.Code = "not_confirmed"
	codeShortExport protocol.Code = "short_export"
	codeServe       protocol.Code = "serve"
)

var (
	exitByCode = map[protocol.Code]int{
		client.CodeNoAgent: exitUnavailable, client.CodeNoReply: exitUnknown, protocol.CodeCancelled: exitCancelled,
		codePartial: exitPartial, codeShortExport: exitPartial, codeUnconfirmed: exitUnconfirmed,
	}
	exitByStatus = map[int]int{
		http.StatusBadRequest: exitUsage, http.StatusMethodNotAllowed: exitUsage, http.StatusRequestEntityTooLarge: exitUsage,
		http.StatusUnauthorized: exitDenied, http.StatusForbidden: exitDenied,
		http.StatusNotFound: exitNotFound, http.StatusConflict: exitConflict, http.StatusUnprocessableEntity: exitUnsafe,
		http.StatusTooManyRequests: exitUnavailable, http.StatusBadGateway: exitUnavailable, http.StatusServiceUnavailable: exitUnavailable,
	}
)

func usageError(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.CodeBadRequest, format, args...)
}

func ioError(err error) error {
	if err == nil {
		return nil
	}
	if _, aboutAFile := errors.AsType[*fs.PathError](err); aboutAFile {
		return protocol.Errorf(archive.CodeIO, "cannot %v", err) // Its text begins with the verb, as in "open".
	}
	return protocol.Errorf(archive.CodeIO, "%v", err)
}

// fail reports err and returns its exit code.
func (s *session) fail(err *protocol.Error) int {
	if s.JSON && !s.replied {
		s.printValue(protocol.Failure[protocol.Counts]{Error: err})
	}
	message, hint := err.Message, strings.TrimSpace(err.Hint+"\n"+s.routeHint(err))
	// A filter's error may quote the filter, whose names are not parameters. The hint about plain text is no filter.
	if s.verb != nil && (err.Code != protocol.CodeBadFilter || strings.HasPrefix(hint, "`where`")) {
		spelling := s.verb.spelling()
		message, hint = spelling.Replace(message), spelling.Replace(hint)
	}
	if s.Broker != nil {
		message, hint = config.InKeys(message), config.InKeys(hint)
	}
	label := "error"
	if err.Code == codePartial {
		label = "warning"
	}
	s.label(label, message)
	if hint != "" {
		s.label("hint", hint)
	}
	return cmp.Or(exitByCode[err.Code], exitByAPICode(err.Code), exitByStatus[err.Code.Status()], exitFailed)
}

// label indents the further lines of text, so that none can pass for a line of ours.
func (s *session) label(label, text string) {
	for i, line := range lines(text) {
		if i == 0 {
			s.note("%s: %s", label, line)
		} else {
			s.note("  %s", line)
		}
	}
}

func (s *session) printJSON(compact []byte) {
	s.replied = true
	_, _ = fmt.Fprintf(s, "%s\n", display.SafeJSON(compact)) // Write keeps the error
}

// printValue gives as JSON what no single reply holds.
func (s *session) printValue(value any) {
	compact, err := protocol.JSON.Marshal(value)
	if err != nil {
		s.outErr = err
		return
	}
	s.printJSON(compact)
}

// printCounts is the JSON output of a verb that is made of several commands, in the shape of one reply.
func (s *session) printCounts(counts protocol.Counts, err error) {
	switch {
	case err == nil:
		s.printValue(counts)
	case counts.Begun():
		s.printValue(protocol.Failure[protocol.Counts]{Error: protocol.AsError(err), Result: &counts})
	}
}
