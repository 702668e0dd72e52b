package console

import (
	"regexp"
	"strings"

	"github.com/warrener/warrener/internal/display"
)

// onThePage is what the console calls the parameters and methods that an error can name.
var onThePage = map[string]string{
	"where": "the filter", "search": "the search", "group_by": "the grouping", "limit": "“At most”", "checksums": "the selection",
	"to_queue": "the destination queue", "to_exchange": "the destination exchange", "to_routing_key": "the routing key",
	"to_vhost": "the vhost", "to_broker": "the broker", "keep_routing_key": "“Keep each message's routing key”",
	"patch": "the patch", "body": "the body", "reason": "the reason", "permanent": "“Delete for good”",
	"rate": "“Messages a second”", "max_destination_depth": "“Wait while a destination holds”", "canary": "a trial",
	"jobs.list": "the Jobs page", "jobs.get": "the job's page", "jobs.cancel": "its “Cancel job” button", "jobs.undo": "the job's “Undo” button",
	"queues.list": "the Queues page", "trash.list": "the Trash page", "rules.list": "the Rules page", "since": "“Since”", "until": "“Until”",
}

var (
	protocolName = regexp.MustCompile("`[a-z_.]+`")
	// asConsoleSays rewords the phrases that are about a command, which nobody sends from a page.
	asConsoleSays = strings.NewReplacer(
		"add `force` to accept that", "you can accept that with the button below",
		"add `force` to look all the same", "look all the same with the button below",
		"send the command with `dry_run` for a new plan", "press “Preview again”",
		"send a new command for the rest", "go back to the queue for the rest",
		"the plan is", "the preview is", "group_by[0]", "the grouping",
	)
)

// plain rewords an error's message for a page.
func plain(text string) string {
	return protocolName.ReplaceAllStringFunc(asConsoleSays.Replace(text), func(quoted string) string {
		if name, known := onThePage[strings.Trim(quoted, "`")]; known {
			return name
		}
		return quoted
	})
}

// advice is plain for a hint. It leaves out the clauses that name something which the console does not have.
func advice(hint string) string {
	var kept []string
	for clause := range strings.SplitSeq(plain(hint), "; ") {
		if !protocolName.MatchString(clause) {
			kept = append(kept, clause)
		}
	}
	return sentence(strings.Join(kept, "; "))
}

var ordinaryWord = regexp.MustCompile(`^([a-z]+|dead-letter)[ ,:;]`)

// sentence capitalises a text, unless that would change a name at its start.
func sentence(text string) string {
	if ordinaryWord.MatchString(text) {
		return display.Capitalise(text)
	}
	return text
}
