package cli

import (
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// completeVerb is how the scripts ask for candidates. Its arguments are the words so far, the last one unfinished.
const completeVerb = "__complete"

// Where there is no candidate, each script falls back on file names.
var completionScripts = map[string]string{
	"bash": `_warrener() {
	local IFS=$'\n'
	COMPREPLY=($("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" | cut -f1))
}
complete -o default -F _warrener warrener
`,
	"zsh": `#compdef warrener
_warrener() {
	local -a found
	found=(${(f)"$(${words[1]} __complete "${(@)words[2,CURRENT]}")"})
	found=("${(@)found/$'\t'/:}")
	if (( ${#found} )); then _describe warrener found; else _files; fi
}
if [[ ${funcstack[1]} == _warrener ]]; then _warrener "$@"; else compdef _warrener warrener; fi
`,
	"fish": `function __warrener_complete
	set -l words (commandline -opc)
	set -l last (commandline -ct)
	set -l found (warrener __complete $words[2..-1] "$last")
	if set -q found[1]; printf '%s\n' $found; else; __fish_complete_path "$last"; end
end
complete -c warrener -f -a '(__warrener_complete)'
`,
}

func completionVerb() *verb {
	var flags struct {
		Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
	}
	return &verb{
		words: "completion", group: groupSystem, summary: "Print the script that completes verbs and flags in a shell.",
		example: "source <(warrener completion bash)", flags: kong.Plugins{&flags},
		run: func(s *session) error {
			_, err := io.WriteString(s, completionScripts[flags.Shell])
			return ioError(err)
		},
	}
}

// complete prints each verb, flag or value that the last word could become, with its help after a tab.
func (s *session) complete(args []string) error {
	parser, err := s.newParser("")
	if err != nil || len(args) == 0 {
		return err
	}
	at, last := parser.Model.Node, args[len(args)-1]
	for _, word := range args[:len(args)-1] {
		if i := slices.IndexFunc(at.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
			at = at.Children[i]
		}
	}
	offer := func(word, help string) {
		if strings.HasPrefix(word, last) {
			_, _ = io.WriteString(s, word+"\t"+help+"\n") // Write keeps the error
		}
	}
	if strings.HasPrefix(last, "-") {
		for _, flag := range slices.Concat(at.AllFlags(true)...) {
			offer("--"+flag.Name, flag.Help)
		}
		return nil
	}
	for _, child := range at.Children {
		offer(child.Name, child.Help)
	}
	if len(at.Positional) > 0 && at.Positional[0].Enum != "" {
		for _, value := range at.Positional[0].EnumSlice() {
			offer(value, "")
		}
	}
	return nil
}
