package console

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// mistake is what is wrong with a typed filter, and the ways on.
type mistake struct {
	// Before, At and After are the faulty line, split around the character at fault.
	Before, At, After string
	Complaint, Hint   string
	// Mended is the filter that was clearly meant, if there is one.
	Mended string
	// AsText is the filter that searches for what was typed.
	AsText string
}

var positioned = regexp.MustCompile(`(?s)^where: line (\d+), column (\d+): (.*)`)

// mistakeIn returns nil unless the refusal points at a place in what was typed.
func mistakeIn(typed string, refusal *protocol.Error) *mistake {
	parts := positioned.FindStringSubmatch(refusal.Message)
	if parts == nil || typed == "" {
		return nil
	}
	line, _ := strconv.Atoi(parts[1])
	column, _ := strconv.Atoi(parts[2])
	lines := strings.Split(typed, "\n")
	runes := []rune(lines[min(max(line, 1), len(lines))-1] + " ") // the space stands for the filter's end
	at := min(max(column, 1), len(runes)) - 1
	found := &mistake{
		Before: string(runes[:at]), At: string(runes[at]), After: string(runes[at+1:]),
		Complaint: parts[3], Hint: refusal.Hint, AsText: "search(" + strconv.Quote(typed) + ")",
	}
	if strings.HasPrefix(found.Complaint, "Syntax error") { // the rest is in the parser's terms
		found.Complaint = "it cannot be read from the marked place on"
	}
	if mended, isClear := strings.CutPrefix(refusal.Hint, "write: "); isClear {
		found.Mended, found.Hint = mended, ""
	}
	return found
}
