package cli

import (
	"runtime"
	"slices"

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

// ownVerbs are for the methods that need more than their flags: a file or standard input.
var ownVerbs = map[*protocol.Spec]func() []*verb{
	protocol.MessagesExport.Spec:  func() []*verb { return []*verb{exportVerb(), importVerb()} },
	protocol.MessagesPublish.Spec: func() []*verb { return []*verb{publishVerb()} },
}

func verbs() []*verb {
	var all []*verb
	for _, spec := range protocol.Methods() {
		if own := ownVerbs[spec]; own != nil {
			all = append(all, own()...)
		} else if spec.Target != protocol.TargetPath {
			all = append(all, methodVerb(spec))
		}
	}
	all = append(all, apiVerb(), serveVerb(), consoleVerb(), completionVerb(), versionVerb())
	groups := []string{groupLook, groupAct, groupJobs, groupSystem}
	slices.SortStableFunc(all, func(a, b *verb) int { return slices.Index(groups, a.group) - slices.Index(groups, b.group) })
	return all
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
