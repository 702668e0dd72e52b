package cli

import (
	"runtime"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/warrener/warrener/internal/console"
	"github.com/warrener/warrener/protocol"
)

// The headings in the list of verbs, in their order.
const (
	groupLook   = "Look:"
	groupAct    = "Act:"
	groupJobs   = "Jobs and transports:"
	groupSystem = "Run:"
)

// verbs builds those whose first word is first, since each costs start-up time. If there are none, it builds all.
func verbs(first string) []*verb {
	var built []*verb
	offer := func(words string, build func() *verb) {
		if word, _, _ := strings.Cut(words, " "); first == "" || first == word {
			built = append(built, build())
		}
	}
	for _, spec := range protocol.Methods() {
		// Export and publish need more than their flags: a file or standard input.
		switch {
		case spec == protocol.MessagesExport.Spec:
			offer(spec.Verb, exportVerb)
			offer("import", importVerb)
		case spec == protocol.MessagesPublish.Spec:
			offer(spec.Verb, publishVerb)
		case spec.Target != protocol.TargetPath:
			offer(spec.Verb, func() *verb { return methodVerb(spec) })
		}
	}
	offer("api", apiVerb)
	offer("serve", serveVerb)
	offer("console", consoleVerb)
	offer("config check", configCheckVerb)
	offer("completion", completionVerb)
	offer("version", versionVerb)
	if len(built) == 0 {
		return verbs("")
	}
	groups := []string{groupLook, groupAct, groupJobs, groupSystem}
	slices.SortStableFunc(built, func(a, b *verb) int { return slices.Index(groups, a.group) - slices.Index(groups, b.group) })
	return built
}

func serveVerb() *verb {
	return &verb{
		words: "serve", group: groupSystem, summary: "Run the agent. WARRENER_ variables hold its settings.",
		run: func(s *session) error {
			if err := s.Serve(s.ctx); err != nil {
				return &protocol.Error{Code: codeServe, Message: err.Error(), Hint: protocol.AsError(err).Hint}
			}
			return nil
		},
	}
}

func consoleVerb() *verb {
	var flags struct {
		Listen string `default:"127.0.0.1:8780" help:"The address to listen on."`
	}
	return &verb{
		words: "console", group: groupSystem, summary: "Serve the web console under your own login.", flags: kong.Plugins{&flags},
		run: func(s *session) error {
			if flags.Listen == "" {
				return usageError("--listen must not be empty")
			}
			config, err := s.config()
			if err != nil {
				return err
			}
			return console.Run(s.ctx, config, flags.Listen, s.Stdout)
		},
	}
}

func versionVerb() *verb {
	return &verb{
		words: "version", group: groupSystem, summary: "Print this program's version; ping gives the agent's.",
		run: func(s *session) error {
			if s.JSON {
				s.printValue(map[string]string{"version": protocol.Version})
			} else {
				s.say("warrener %s (%s, %s/%s)", protocol.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			}
			return nil
		},
	}
}
