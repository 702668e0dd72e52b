package protocol

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
)

// MaxName is the most bytes that AMQP allows in a name, a routing key or a header's key.
const MaxName = 255

// Headers that the agent adds to copies.
const (
	HeaderJob              = "x-warrener-job"
	HeaderOriginalExchange = "x-warrener-original-exchange"
	HeaderOriginalDeath    = "x-warrener-original-death"
	HeaderOriginalCC       = "x-warrener-original-cc"
	HeaderOriginalUserID   = "x-warrener-original-user-id"
	HeaderDeadline         = "x-warrener-deadline"
	HeaderAside            = "x-warrener-aside"
	HeaderMoved            = "x-warrener-moved"
	HeaderRequeuedHops     = "x-warrener-requeued-hops"
	HeaderMoveCount        = "x-rmqmgmt-move-count"
	HeaderRequeueCount     = "x-rmqmgmt-requeue-count"
)

// HeaderPath carries a command's API path when that is too long for a routing key.
const HeaderPath = "x-warrener-path"

// HeaderValidUntil carries the time, by the agent's clock, after which a command must change nothing.
const HeaderValidUntil = "x-warrener-valid-until"

// Names is the prefix of everything that one deployment declares.
type Names string

// DefaultNames is the prefix unless WARRENER_NAME gives another.
const DefaultNames Names = "warrener"

// Pattern is the regular expression with which a RabbitMQ permission covers all these names.
func (n Names) Pattern() string { return "^" + regexp.QuoteMeta(string(n)+".") }

// Control is the exchange that takes commands.
func (n Names) Control() string { return string(n) + ".control" }

// Commands is the queue that the replicas share.
func (n Names) Commands() string { return string(n) + ".commands" }

// Events is the exchange that announces jobs.
func (n Names) Events() string { return string(n) + ".events" }

// Journal is the stream that records jobs.
func (n Names) Journal() string { return string(n) + ".journal" }

// Plans is the stream that keeps the plans of dry runs.
func (n Names) Plans() string { return string(n) + ".plans" }

// Rules is the stream in which rules keep their pauses and what they know of each message.
func (n Names) Rules() string { return string(n) + ".rules" }

// Kinds is the queue that remembers the kinds of dead letter that watched queues have had.
func (n Names) Kinds() string { return string(n) + ".kinds" }

// Lock is the exclusive queue whose owner holds the lock called key.
func (n Names) Lock(key string) string { return n.lockPrefix() + digest(key) }

// Replicas is the empty queue from which every running agent consumes.
func (n Names) Replicas() string { return n.lockPrefix() + "replicas" }

// Scratch is an empty queue that is declared just after queue and deleted at once, which makes RabbitMQ record queue on disk.
func (n Names) Scratch(queue string) string { return n.lockPrefix() + "scratch." + digest(queue) }

func (n Names) lockPrefix() string { return string(n) + ".lock." }

// To is the fanout exchange that leads only to queue.
func (n Names) To(queue string) string { return n.after(".to.", queue) }

// Saved is the queue for messages that queue could neither take back nor have republished.
func (n Names) Saved(queue string) string { return n.after(savedInfix, queue) }

// IsSaved reports whether queue is one that Saved names.
func (n Names) IsSaved(queue string) bool { return strings.HasPrefix(queue, string(n)+savedInfix) }

const savedInfix = ".saved."

// Aside is where one operation keeps messages of a priority queue while it reads on.
func (n Names) Aside(queue, operation string) string { return n.after(".aside.", queue+"."+operation) }

// Trash is where a job keeps what it has removed from queue, so that it can be undone.
func (n Names) Trash(job, queue string) string { return n.after(trashInfix+job+".", queue) }

// IsTrash reports whether queue is one that Trash names.
func (n Names) IsTrash(queue string) bool { return strings.HasPrefix(queue, string(n)+trashInfix) }

// Guardian is the queue whose permissions count for the messages in queue: the source of a trash queue, and any other queue
// itself. Of a source with a very long name it gives only a digest, so whoever reads a trash queue checks its record too.
func (n Names) Guardian(queue string) string {
	rest, isTrash := strings.CutPrefix(queue, string(n)+trashInfix)
	if _, source, _ := strings.Cut(rest, "."); isTrash && source != "" {
		return source
	}
	return queue
}

const trashInfix = ".trash."

// after names something after a queue, or after its digest where the name would be too long.
func (n Names) after(infix, queue string) string {
	prefix := string(n) + infix
	if len(prefix)+len(queue) > MaxName {
		return prefix + digest(queue)
	}
	return prefix + queue
}

// AgentQueues are the queues of fixed names that an agent declares in its own vhost.
func (n Names) AgentQueues() []string {
	return []string{n.Commands(), n.Journal(), n.Plans(), n.Kinds(), n.Rules(), n.Replicas()}
}

// OwnsQueue reports whether queue is one that no message may be moved into or out of.
func (n Names) OwnsQueue(queue string) bool {
	return strings.HasPrefix(queue, string(n)) && (strings.HasPrefix(queue, n.lockPrefix()) || slices.Contains(n.AgentQueues(), queue))
}

// Declares reports whether queue is one of the deployment's own, or one in which it keeps users' messages.
func (n Names) Declares(queue string) bool {
	return n.OwnsQueue(queue) || n.IsSaved(queue) || n.IsTrash(queue) || strings.HasPrefix(queue, string(n)+".aside.")
}

// OwnsExchange reports whether exchange is one that no message may be moved into.
func (n Names) OwnsExchange(exchange string) bool {
	return exchange == n.Control() || exchange == n.Events()
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// CheckName refuses a name that would close the connection, or that the broker
// would read in two ways: it drops line breaks when declaring but not when routing.
func CheckName(what, name string) error {
	switch {
	case len(name) > MaxName:
		return Errorf(CodeBadRequest, "%s is %d bytes long; AMQP allows %d", what, len(name), MaxName)
	case strings.ContainsAny(name, "\r\n"):
		return Errorf(CodeBadRequest, "%s %q contains a line break", what, name)
	}
	return nil
}
