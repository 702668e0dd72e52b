package protocol

// Summary is a queue's messages, counted by kind.
type Summary struct {
	GroupBy []string `json:"group_by" help:"The expressions that each key holds the values of."`
	Groups  []Group  `json:"groups"`
	Other   int      `json:"other" help:"Matches that are in none of the groups given."`
}

// Group is one kind of message.
type Group struct {
	Key        []*string `json:"key" help:"One value for each expression, as text cut to 256 bytes; null where the expression fails or gives null."`
	Route      *Route    `json:"route,omitempty" help:"In the default summary, what the messages were published with, if their origin names no queue."`
	Count      int       `json:"count"`
	Oldest     *Time     `json:"oldest" help:"The earliest failure, or else timestamp; null if no message has one."`
	Newest     *Time     `json:"newest"`
	Where      string    `json:"where" help:"A filter that selects exactly this group."`
	Skipped    int       `json:"skipped,omitempty" help:"How many of them a requeue without to_queue would skip."`
	SkipReason string    `json:"skip_reason,omitempty" help:"Why it would skip the first of those."`
}

// Route is an exchange and a routing key.
type Route struct {
	Exchange   string `json:"exchange"`
	RoutingKey string `json:"routing_key"`
}
