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
	groupJobs   = "Jobs, trash, rules and transports:"
	groupSystem = "Run and check:"
)

// verbs builds those whose first word is first, since each costs start-up time. If there are none, it builds all.
func (s *session) verbs(first string) []*verb {
	var built []*verb
	offer := func(words string, build func() *verb) {
		if word, _, _ := strings.Cut(words, " "); first == "" || first == word {
			built = append(built, build())
		}
	}
	// These verbs need more than a row's flags: a file, standard input, or a method to choose.
	handWritten := map[string]func() *verb{"export": exportVerb, "publish": publishVerb, "api": apiVerb}
	offered := map[string]bool{}
	for _, spec := range protocol.Methods() {
		build := handWritten[spec.Verb]
		if build == nil {
			build = func() *verb { return methodVerb(spec) }
		}
		if !offered[spec.Verb] {
			offer(spec.Verb, build)
		}
		offered[spec.Verb] = true
	}
	offer("import", importVerb)
	offer("serve", s.serveVerb)
	offer("console", consoleVerb)
	offer("doctor", doctorVerb)
	offer("uninstall", uninstallVerb)
	offer("config check", configCheckVerb)
	offer("completion", completionVerb)
	offer("version", versionVerb)
	if len(built) == 0 {
		return s.verbs("")
	}
	groups := []string{groupLook, groupAct, groupJobs, groupSystem}
	slices.SortStableFunc(built, func(a, b *verb) int { return slices.Index(groups, a.group) - slices.Index(groups, b.group) })
	return built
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
			s.codec = protocol.Msgpack // a reading is an export, and JSON would slow it
			connected, err := s.connect()
			if err != nil {
				return err
			}
			site, _ := s.openSite() // it needs the management API, which a console with an agent can do without
			return console.Run(s.ctx, connected, site, flags.Listen, func(address string) {
				s.say("%s", address)
				s.note("Open this address in a browser. Ctrl-C stops the console.")
			})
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
