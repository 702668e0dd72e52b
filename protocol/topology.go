package protocol

// ListingRequest is what the listings of queues, exchanges and bindings take.
type ListingRequest struct {
	Scope
	Name     string `json:"name,omitempty" help:"Only names that contain this text."`
	Page     int    `json:"page,omitempty" nonzero:"" help:"Which page, from 1."`
	PageSize int    `json:"page_size,omitempty" nonzero:"" help:"Entries on a page."`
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
	Messages             int     `json:"messages"`
	Consumers            int     `json:"consumers"`
	DeadLetterExchange   *string `json:"dead_letter_exchange" help:"Null if it has none; empty for the default exchange."`
	DeadLetterRoutingKey *string `json:"dead_letter_routing_key,omitempty"`
	ReceivesDeadLetters  bool    `json:"receives_dead_letters" help:"Another queue dead-letters into it, or it is named as a framework's error queue is."`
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

// ExplainResult is what routes.explain gives.
type ExplainResult struct {
	Queues []string `json:"queues"`
}
