package protocol

// ShipResult is what ship.status gives.
type ShipResult struct {
	Transports []Transport `json:"transports"`
}

// Transport is one Redis list on its way to RabbitMQ.
type Transport struct {
	Name    string `json:"name"`
	State   string `json:"state"`
	Backlog int    `json:"backlog" help:"Items waiting in Redis."`
	Shipped int    `json:"shipped"`
}
