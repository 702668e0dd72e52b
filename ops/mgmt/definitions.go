package mgmt

import (
	"cmp"
	"context"
	"encoding/json"
)

// Values are a queue's arguments or a policy's definition, as the API spells them.
type Values = map[string]json.RawMessage

// Policy is a policy or an operator policy. The zero value is none.
type Policy struct {
	Name       string
	Priority   int64
	Definition Values
}

// DefinedQueue is a queue's effective settings, with the places that they come from.
type DefinedQueue struct {
	Queue
	Arguments              Values
	Policy, OperatorPolicy Policy
	// KeepsDeadLetters is set for a quorum queue that holds on to a dead letter until another queue has taken it.
	KeepsDeadLetters bool
}

// DefinedQueues lists the queues of vhost, or of all vhosts if that is empty.
func (c *Client) DefinedQueues(ctx context.Context, vhost string) ([]*DefinedQueue, error) {
	records, rules, err := c.listQueues(ctx, vhost, withoutStatistics+"&columns=vhost,name,type,durable,auto_delete,exclusive,arguments,policy")
	if err != nil {
		return nil, err
	}
	queues := make([]*DefinedQueue, len(records))
	for i := range records {
		record := &records[i]
		user := rules.user.called(record.Vhost, record.Policy)
		if user.Name == "" {
			user, _ = rules.user.choose(record)
		}
		operator, _ := rules.operator.choose(record)
		all := layers{record.Arguments, user.Definition, operator.Definition}
		strategy := *cmp.Or(all.argumentFirst("dead-letter-strategy"), new(""))
		queues[i] = &DefinedQueue{
			Queue: rules.apply(record), Arguments: record.Arguments,
			Policy:           Policy{user.Name, user.Priority, user.Definition},
			OperatorPolicy:   Policy{operator.Name, operator.Priority, operator.Definition},
			KeepsDeadLetters: record.Type == Quorum && strategy == "at-least-once" && all.rejectsPublish(Quorum),
		}
	}
	return queues, nil
}

// Vhosts names the vhosts that the API's login may see.
func (c *Client) Vhosts(ctx context.Context) ([]string, error) {
	records, err := get[[]resource](ctx, c, "/vhosts"+withoutStatistics+"&columns=name")
	names := make([]string, len(records))
	for i, record := range records {
		names[i] = record.Name
	}
	return names, err
}

// WrittenPermissions are a user's three patterns in one vhost, as they were written.
type WrittenPermissions struct {
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// WrittenPermissions reports false unless the API's login is an administrator and the user an internal one.
func (c *Client) WrittenPermissions(ctx context.Context, vhost, user string) (WrittenPermissions, bool) {
	written, err := get[WrittenPermissions](ctx, c, Path("permissions", vhost, user))
	return written, err == nil
}
