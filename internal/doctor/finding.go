package doctor

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// Level says how much a finding matters.
type Level string

// The levels. Only Failure stops Warrener from working.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failure Level = "error"
)

// Finding is the outcome of one check.
type Finding struct {
	Check string `json:"check"`
	Level Level  `json:"level"`
	// Vhost and Queue are set where the finding is about one.
	Vhost   string `json:"vhost,omitempty"`
	Queue   string `json:"queue,omitempty"`
	Message string `json:"message"`
	// Mend says what to do, and Commands do it, in their order.
	Mend     string    `json:"mend,omitempty"`
	Commands []Command `json:"-"`
	// Code is the kind of a Failure.
	Code protocol.Code `json:"-"`
}

// Command is a program's name and arguments, and what it is to read on its standard input.
type Command struct {
	Words []string
	Input string
}

// String is the command as a line to paste into a shell.
func (c Command) String() string {
	words := make([]string, len(c.Words))
	for i, word := range c.Words {
		words[i] = display.ShellWord(word)
	}
	if c.Input == "" {
		return strings.Join(words, " ")
	}
	return "printf %s " + display.ShellWord(c.Input) + " | " + strings.Join(words, " ")
}

func rabbitmqctl(words ...string) Command {
	return Command{Words: append([]string{"rabbitmqctl"}, words...)}
}

func passed(check, format string, args ...any) Finding {
	return Finding{Check: check, Level: OK, Message: fmt.Sprintf(format, args...)}
}

func failed(check string, err error) Finding {
	known := protocol.AsError(err)
	return Finding{Check: check, Level: Failure, Message: known.Message, Mend: known.Hint, Code: known.Code}
}

// someOf quotes the first few names, and counts the rest.
func someOf(names []string) string {
	const shown = 3
	var quoted []string
	for _, name := range names[:min(len(names), shown)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-shown)
	}
	return strings.Join(quoted, ", ")
}
