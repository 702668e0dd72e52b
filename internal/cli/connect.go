package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/client/direct"
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// config says how to reach the broker that --broker or the environment names.
func (s *session) config() (chosen client.Config, err error) {
	switch {
	case s.Broker != nil:
		chosen, err = namedBroker(s.Broker)
	case s.Config != nil:
		chosen = *s.Config
	default:
		chosen, err = client.ConfigFromEnv()
	}
	chosen.Codec, chosen.Timeout = s.codec, s.Timeout
	return chosen, err
}

// namedBroker takes no address or login from the environment, since those are another broker's.
func namedBroker(flag given) (client.Config, error) {
	name, err := flag.one("broker", "name")
	if err != nil {
		return client.Config{}, err
	}
	file, err := config.Load(config.UserFile())
	if err != nil {
		return client.Config{}, usageError("%v", err)
	}
	entry, err := file.Broker(name)
	return client.Config{
		Label: strings.TrimSpace(name), Name: os.Getenv("WARRENER_NAME"),
		URL: entry.AmqpURL, URLFile: entry.AmqpURLFile, ManagementURL: entry.ManagementURL, ManagementURLFile: entry.ManagementURLFile,
		CAFile: entry.TLSCaFile, CertFile: entry.TLSCertFile, KeyFile: entry.TLSKeyFile,
	}, err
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
	if s.Direct && s.verb.agentOnly {
		s.note("note: `warrener %s` always asks an agent, so --direct has no effect", s.verb.words)
	}
	dial := direct.DialUnlessAgent
	switch {
	case s.Agent || s.verb.agentOnly:
		dial = client.Dial
	case s.Direct:
		dial = direct.Dial
	}
	s.client, err = dial(s.ctx, config)
	if err == nil && !s.client.UsesAgent() {
		s.cancelOnHangup()
	}
	return s.client, err
}

// cancelOnHangup makes a closed terminal or a lost SSH session count as Ctrl-C. Its usual
// effect, to end the process at once, would duplicate the messages that are in flight here.
func (s *session) cancelOnHangup() {
	if signal.Ignored(syscall.SIGHUP) { // as under nohup
		return
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		select {
		case <-hangups:
			s.cancel()
		case <-s.ctx.Done():
		}
	}()
}

// checkDetached refuses --no-wait where the job would end with this process.
func (s *session) checkDetached(c call) error {
	if wait := c.run().Wait; wait == nil || *wait {
		return nil
	}
	connected, err := s.connect()
	if err != nil || connected.UsesAgent() {
		return err
	}
	return usageError("--no-wait needs an agent: without one, the job runs in this process and ends with it").
		WithHint("leave --no-wait out; nohup or tmux keeps a long command running")
}

// routeHint explains an error by whether an agent was involved, where the user may have expected otherwise.
func (s *session) routeHint(err error) string {
	if s.client == nil {
		return ""
	}
	refusedOwnLogin := errors.Is(err, protocol.CodeForbidden) || errors.Is(err, protocol.CodeManagementUnavailable)
	switch {
	case strings.HasPrefix(protocol.AsError(err).Message, "on broker "): // That login is the configuration file's.
	case s.verb.agentOnly && errors.Is(err, client.CodeNoAgent):
		return fmt.Sprintf("only an agent answers `warrener %s`; the verbs on queues also work without one, and then leave no job behind", s.verb.words)
	case refusedOwnLogin && !s.client.UsesAgent() && !s.Direct:
		return fmt.Sprintf("no agent is set up in vhost %s, so this ran under your own login; if an agent runs in another vhost, "+
			"put that vhost in WARRENER_AMQP_URL and add --vhost %s", s.client.Vhost(), display.ShellWord(s.client.Vhost()))
	}
	return ""
}

// nextCommand is a command to paste, which reaches the same broker in the same way as this one.
func (s *session) nextCommand(words, target string, flags ...string) string {
	if s.Broker != nil {
		flags = append([]string{"broker", s.Broker[0]}, flags...)
	}
	switch {
	case s.Direct:
		words += " --direct"
	case s.Agent:
		words += " --agent"
	}
	return commandLine(words, target, flags...)
}
