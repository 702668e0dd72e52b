// Package cli is the warrener command line. Its verbs and flags come from the
// method table, and it reaches the agent only through the client package.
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
	// Config says how to reach the agents. If nil, the environment does.
	Config *client.Config
}

// globals are the flags of every verb.
type globals struct {
	JSON    bool          `name:"json" help:"Print the reply's body, or the error, as one line of JSON."`
	Timeout time.Duration `placeholder:"45s" help:"Give up when the agent is silent for this long. A job may run longer."`
}

// session is one run of the command line.
type session struct {
	Options
	globals
	ctx       context.Context
	verb      *verb
	codec     protocol.Codec
	client    *client.Client
	replied   bool // the JSON output is written
	streaming bool // messages are going to the terminal, where a bar would garble them
	outErr    error
}

// Main runs the command line and returns its exit code. The end of ctx is Ctrl-C.
func Main(ctx context.Context, args []string, options Options) int {
	s := &session{Options: options, ctx: ctx, codec: protocol.JSON}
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

func (s *session) config() (config client.Config, err error) {
	if s.Config != nil {
		config = *s.Config
	} else {
		config, err = client.ConfigFromEnv()
	}
	config.Codec, config.Timeout = s.codec, s.Timeout
	return config, err
}

// connect dials on first need, so that a mistake in the command line is told without a broker.
func (s *session) connect() (*client.Client, error) {
	if s.client != nil {
		return s.client, nil
	}
	config, err := s.config()
	if err != nil {
		return nil, err
	}
	s.client, err = client.Dial(s.ctx, config)
	return s.client, err
}

// send runs a command with a progress bar. Ctrl-C cancels its job.
func (s *session) send(spec *protocol.Spec, target string, request any, options ...client.Option) (client.Reply, error) {
	c, err := s.connect()
	if err != nil {
		return client.Reply{}, err
	}
	bar := s.newProgress(spec, request)
	defer bar.clear()
	return c.Send(s.ctx, spec, target, request, append(options, client.CancelJob(), client.OnProgress(bar.report))...)
}

// count is send for the verbs that read only the counts of a reply.
func (s *session) count(spec *protocol.Spec, target string, request any, options ...client.Option) (protocol.Counts, error) {
	var counts protocol.Counts
	reply, err := s.send(spec, target, request, options...)
	if unread := reply.Decode(&counts); err == nil {
		err = unread
	}
	return counts, err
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
