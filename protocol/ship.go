package protocol

// ShipResult is what ship.status gives.
type ShipResult struct {
	Transports []Transport `json:"transports"`
}

// The states of a Transport.
const (
	TransportRunning = "running"
	TransportWaiting = "waiting"
	TransportPaused  = "paused"
	TransportFailing = "failing"
)

// Transport is one Redis list on its way to RabbitMQ. Its counts cover all replicas.
type Transport struct {
	Name         string `json:"name" help:"The queue; its list is queue:NAME."`
	State        string `json:"state" help:"running, waiting (for a replica to take it), paused or failing."`
	Backlog      int    `json:"backlog" help:"Items waiting in Redis, those in flight included."`
	InFlight     int    `json:"in_flight" help:"Items taken off the list and not yet confirmed."`
	Shipped      int    `json:"shipped" help:"Items that RabbitMQ has confirmed."`
	Oversize     int    `json:"oversize" help:"Items moved to the side list because they were too large."`
	Owner        string `json:"owner,omitempty" help:"The replica that ships it."`
	LastSuccess  *Time  `json:"last_success,omitempty" help:"When an item was last shipped."`
	Error        string `json:"error,omitempty" help:"Why it is failing."`
	FailingSince *Time  `json:"failing_since,omitempty"`
}
