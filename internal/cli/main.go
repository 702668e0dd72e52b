// Package cli is the warrener command line. Its verbs and flags come from the
// method table, and it reaches the service only through the client package.
//
// Nothing from a message, a name or an error is written out with its control
// characters: every path to the terminal goes through display.Escape.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// Options are what the command line needs from its process.
type Options struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Serve runs the agent until ctx ends.
	Serve func(ctx context.Context) error
	// ServeSettings points to the struct whose tags describe the agent's settings to envconfig.
	ServeSettings any
	// Config says how to reach the broker. If nil, the environment does.
	Config *client.Config
}

// globals are the flags of every verb.
type globals struct {
	JSON    bool          `name:"json" help:"Print the reply's body, or the error, as one line of JSON."`
	Direct  bool          `xor:"route" help:"Do the work in this process, under your own login, even where an agent is set up."`
	Agent   bool          `xor:"route" help:"Have an agent do the work, or fail."`
	Broker  given         `sep:"none" placeholder:"NAME" help:"Use this broker from the configuration file, not the one in WARRENER_AMQP_URL."`
	Timeout time.Duration `placeholder:"45s" help:"Give up when the agent is silent for this long. A job may run longer."`
}

// session is one run of the command line.
type session struct {
	Options
	globals
	ctx        context.Context
	cancel     func()
	verb       *verb
	codec      protocol.Codec
	client     *client.Client
	replied    bool // the JSON output is written
	streaming  bool // messages are going to the terminal, where a bar would garble them
	unattended bool // --yes was given, so nothing is asked
	full       bool // --full was given
	outErr     error
}

// Main runs the command line and returns its exit code. The end of ctx is Ctrl-C.
func Main(ctx context.Context, args []string, options Options) int {
	s := &session{Options: options, codec: protocol.JSON}
	s.ctx, s.cancel = context.WithCancel(ctx)
	defer s.cancel()
	err := s.parse(args)
	if err == nil && s.verb != nil {
		err = s.verb.run(s)
	}
	if s.client != nil {
		s.client.Close()
	}
	if err == nil && s.outErr != nil {
		err = ioError(s.outErr)
	}
	if err != nil {
		return s.fail(protocol.AsError(err))
	}
	return exitOK
}

// Write sends to standard output what is already safe, and remembers a failure.
func (s *session) Write(safe []byte) (int, error) {
	n, err := s.Stdout.Write(safe)
	if err != nil {
		s.outErr = err
	}
	return n, err
}

// say prints a line of the result.
func (s *session) say(format string, args ...any) {
	fmt.Fprintln(s, display.OneLine(fmt.Sprintf(format, args...)))
}

// note prints a line that is not part of the result.
func (s *session) note(format string, args ...any) {
	fmt.Fprintln(s.Stderr, display.OneLine(fmt.Sprintf(format, args...)))
}

// terminalWidth is the columns of a stream that is a terminal, and 0 for any other.
func terminalWidth(stream any) int {
	file, ok := stream.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

func isTerminal(stream any) bool { return terminalWidth(stream) > 0 }
