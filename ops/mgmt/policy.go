package mgmt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/warrener/warrener/protocol"
)

// table is a queue's arguments or a policy's definition.
type table map[string]json.RawMessage

// UnmarshalJSON also takes [], which is how RabbitMQ writes some empty tables.
func (t *table) UnmarshalJSON(data []byte) error {
	*t = table{}
	if bytes.Equal(data, []byte("[]")) {
		return nil
	}
	return json.Unmarshal(data, (*map[string]json.RawMessage)(t))
}

// field is nil if the key is missing or has another type.
func field[T any](t table, key string) *T {
	var value *T
	if raw, ok := t[key]; !ok || json.Unmarshal(raw, &value) != nil {
		return nil
	}
	return value
}

type policy struct {
	resource
	Pattern    Pattern `json:"pattern"`
	ApplyTo    string  `json:"apply-to"`
	Priority   int64   `json:"priority"`
	Definition table   `json:"definition"`
}

// policies are those of one vhost and one kind, highest priority first.
type policies struct {
	all    []policy
	hidden bool // the agent may not read them
}

func (c *Client) policies(ctx context.Context, kind, vhost string) (policies, error) {
	all, err := list[policy](ctx, c, kind, vhost, "")
	if errors.Is(err, protocol.CodeForbidden) {
		return policies{hidden: true}, nil
	}
	slices.SortStableFunc(all, func(a, b policy) int { return cmp.Compare(b.Priority, a.Priority) })
	return policies{all: all}, err
}

// named gives the definition of a policy that the broker says is in force.
func (p policies) named(vhost, name string) (definition table, found bool) {
	inForce := p.called(vhost, name)
	return inForce.Definition, inForce.Name != ""
}

// called gives the zero policy if none has the name.
func (p policies) called(vhost, name string) policy {
	for _, candidate := range p.all {
		if candidate.resource == (resource{vhost, name}) {
			return candidate
		}
	}
	return policy{}
}

// match gives the definition of the policy that choose picks.
func (p policies) match(q *queueRecord) (definition table, sure bool) {
	chosen, sure := p.choose(q)
	return chosen.Definition, sure
}

// choose picks a queue's policy as the broker does. It is not sure if a pattern cannot be
// evaluated, or if two policies tie: the broker then takes whichever it stored first.
func (p policies) choose(q *queueRecord) (chosen policy, sure bool) {
	sure = !p.hidden
	var best *policy
	for _, candidate := range p.all {
		if best != nil && candidate.Priority < best.Priority {
			break
		}
		if candidate.Vhost != q.Vhost || !candidate.fits(q.Type) {
			continue
		}
		matched, err := candidate.Pattern.Match(q.Name)
		if err != nil || matched && (best != nil || candidate.has(disputedKeys[q.Type])) {
			sure = false
		}
		if matched && best == nil {
			best, chosen = &candidate, candidate
		}
	}
	return chosen, sure
}

var applyTo = map[string]string{Classic: "classic_queues", Quorum: "quorum_queues", Stream: "streams"}

// The broker passes over a whole policy that has a key which the queue's type lacks.
var (
	streamKeys = []string{"max-age", "stream-max-segment-size-bytes", "initial-cluster-size"}
	mirrorKeys = []string{"ha-mode", "ha-params", "ha-sync-mode", "ha-promote-on-shutdown", "ha-promote-on-failure"}
	quorumKeys = []string{"delivery-limit", "dead-letter-strategy"}
	memoryKeys = []string{"max-in-memory-length", "max-in-memory-bytes"}

	classicKeys = append([]string{"max-priority", "queue-mode", "queue-master-locator"}, mirrorKeys...)
	foreignKeys = map[string][]string{
		Classic: slices.Concat(streamKeys, quorumKeys, []string{"target-group-size"}),
		Quorum:  slices.Concat(streamKeys, classicKeys),
		Stream: slices.Concat(classicKeys, quorumKeys, memoryKeys,
			[]string{"expires", "message-ttl", "dead-letter-exchange", "dead-letter-routing-key", "max-length", "overflow"}),
	}
	// These are foreign in some versions only.
	disputedKeys = map[string][]string{Classic: append([]string{"queue-leader-locator"}, memoryKeys...)}
)

func (p policy) fits(queueType string) bool {
	return (p.ApplyTo == "all" || p.ApplyTo == "queues" || p.ApplyTo == applyTo[queueType]) && !p.has(foreignKeys[queueType])
}

func (p policy) has(keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return p.Definition[key] != nil })
}
