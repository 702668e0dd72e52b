package cli

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/warrener/warrener/internal/display"
)

// lines splits text for printing line by line.
func lines(text string) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(strings.TrimRight(text, "\r\n")), "\n")
}

// cut makes text one line of at most width characters.
func cut(text string, width int) string {
	enough := text[:min(len(text), (width+1)*utf8.UTFMax)]
	if chars := []rune(display.OneLine(enough)); len(chars) > width {
		return string(chars[:width-1]) + "…"
	}
	return display.OneLine(text)
}

// commandLine is a command to paste. flags are names and values in turn; one with an empty value is left out.
func commandLine(words, target string, flags ...string) string {
	var rest strings.Builder
	for i := 0; i < len(flags); i += 2 {
		switch name, value := flags[i], flags[i+1]; {
		case strings.HasPrefix(value, "-"):
			fmt.Fprintf(&rest, " --%s=%s", name, display.ShellWord(value))
		case value != "":
			fmt.Fprintf(&rest, " --%s %s", name, display.ShellWord(value))
		}
	}
	if target == "" {
		return "warrener " + words + rest.String()
	}
	if strings.HasPrefix(target, "-") {
		return "warrener " + words + rest.String() + " -- " + display.ShellWord(target)
	}
	return "warrener " + words + " " + display.ShellWord(target) + rest.String()
}
