package cli

import (
	"strings"

	"github.com/kelseyhightower/envconfig"

	"github.com/warrener/warrener/protocol"
)

// settingsHelp gives each setting a paragraph, which kong wraps to the terminal's width.
const settingsHelp = `{{range .}}{{usage_key .}}{{with usage_default .}} (default {{.}}){{end}}: {{usage_description .}}

{{end}}`

func (s *session) serveVerb() *verb {
	return &verb{
		words: "serve", group: groupSystem, summary: "Run the agent, for automation, teams and metrics.", moreHelp: s.listSettings,
		run: func(s *session) error {
			if s.Broker != nil {
				return usageError("the agent takes its broker from the environment, not from --broker").WithHint("see `warrener serve --help`")
			}
			if err := s.Serve(s.ctx); err != nil {
				return &protocol.Error{Code: codeServe, Message: err.Error(), Hint: protocol.AsError(err).Hint}
			}
			return nil
		},
	}
}

// listSettings has envconfig name the settings, so that they are the ones it reads.
func (s *session) listSettings() string {
	var list strings.Builder
	if err := envconfig.Usagef("WARRENER", s.ServeSettings, &list, settingsHelp); err != nil {
		return err.Error()
	}
	return "It reads its settings from the environment:\n\n" + strings.TrimSpace(list.String())
}
