package protocol

// EventNewKind is the routing key and type of a NewKind.
const EventNewKind = "dead_letters.new_kind"

// NewKind announces a group of a summary that a watched queue did not have before. A subscriber
// needs no right to the queue, so it quotes nothing from a message, not even the error.
type NewKind struct {
	Vhost  string `json:"vhost"`
	Queue  string `json:"queue" help:"The watched queue."`
	Origin string `json:"origin" help:"The queue where the messages failed, or unknown, or other."`
	Reason string `json:"reason" help:"Why they failed, or unknown, or other."`
	Count  int    `json:"count" help:"How many there were when the queue was read."`
	Oldest *Time  `json:"oldest" help:"The earliest failure, or else timestamp; null if no message has one."`
	Where  string `json:"where" help:"A filter that selects exactly these messages, by a digest of their origin, reason and error."`
}
