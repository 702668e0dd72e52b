package protocol

// Sizes of a listing's page.
const (
	DefaultPageSize = 1000
	MaxPageSize     = 10_000
)

// ListingRequest is what the listings of queues, exchanges and bindings take.
type ListingRequest struct {
	Scope
	Name     string `json:"name,omitempty" help:"Only names that contain this text, in any letter case."`
	Page     int    `json:"page,omitempty" nonzero:"" help:"Which page, from 1."`
	PageSize int    `json:"page_size,omitempty" nonzero:"" help:"Entries on a page (default 1000, at most 10000)."`
}

// QueuesRequest is what queues.list takes.
type QueuesRequest struct {
	ListingRequest
	DeadLettersFirst bool `json:"dead_letters_first,omitempty" help:"Start with those that hold dead letters, then others that hold messages, deepest first."`
}

func (r ListingRequest) validate() error {
	switch {
	case r.Page < 0:
		return Errorf(CodeBadRequest, "page must be 1 or more")
	case r.PageSize < 0 || r.PageSize > MaxPageSize:
		return Errorf(CodeBadRequest, "page_size must be from 1 to %d", MaxPageSize)
	}
	return r.Scope.validate()
}

// Paging says where in a listing a result is.
type Paging struct {
	Total int `json:"total" help:"Entries on all pages."`
	Page  int `json:"page"`
	Pages int `json:"pages"`
}

// QueuesResult is what queues.list gives.
type QueuesResult struct {
	Queues []Queue `json:"queues"`
	Paging
}

// Queue is one queue, with its policies applied.
type Queue struct {
	Vhost                string  `json:"vhost"`
	Name                 string  `json:"name"`
	Type                 string  `json:"type"`
	Messages             int     `json:"messages" help:"Ready and unacknowledged."`
	Consumers            int     `json:"consumers"`
	DeadLetterExchange   *string `json:"dead_letter_exchange" help:"Null if it has none; empty for the default exchange."`
	DeadLetterRoutingKey *string `json:"dead_letter_routing_key,omitempty"`
	ReceivesDeadLetters  bool    `json:"receives_dead_letters" help:"Another queue dead-letters failures into it, or it is named as a framework's error queue is."`
}

// ExchangesResult is what exchanges.list gives.
type ExchangesResult struct {
	Exchanges []Exchange `json:"exchanges"`
	Paging
}

// Exchange is one exchange.
type Exchange struct {
	Vhost             string `json:"vhost"`
	Name              string `json:"name"`
	Type              string `json:"type"`
	Internal          bool   `json:"internal"`
	AlternateExchange string `json:"alternate_exchange,omitempty"`
}

// BindingsResult is what bindings.list gives.
type BindingsResult struct {
	Bindings []Binding `json:"bindings"`
	Paging
}

// Binding leads from an exchange to a queue or to another exchange.
type Binding struct {
	Source          string  `json:"source"`
	Destination     string  `json:"destination"`
	DestinationType string  `json:"destination_type" help:"queue or exchange."`
	RoutingKey      string  `json:"routing_key"`
	Arguments       Headers `json:"arguments"`
}

// ExplainRequest is what routes.explain takes.
type ExplainRequest struct {
	Scope
	RoutingKey string  `json:"routing_key,omitempty" help:"The message's routing key."`
	Headers    Headers `json:"headers,omitempty" help:"The message's headers."`
}

func (r ExplainRequest) validate() error {
	if len(r.RoutingKey) > MaxName {
		return CheckName("routing_key", r.RoutingKey)
	}
	return r.Scope.validate()
}

// ExplainResult is what routes.explain gives.
type ExplainResult struct {
	Queues         []string `json:"queues" help:"The queues that the message is sure to reach."`
	Exchanges      []string `json:"exchanges" help:"The exchanges that it is sure to pass through."`
	Uncertain      string   `json:"uncertain,omitempty" help:"Why the agent cannot tell the whole route."`
	PossibleQueues []string `json:"possible_queues,omitempty" help:"With uncertain: further queues that it may reach."`
}
