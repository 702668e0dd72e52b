package message

import (
	"crypto/sha256"
	"encoding/binary"
)

// Traits are digests of what a message may keep when a framework publishes it anew. Zero is for a trait that it lacks.
// Digests of different kinds never agree, even where the texts do.
type Traits [5]uint64

// The kinds of trait, which index Traits. The first two name one message. Different messages can share the others.
const (
	TraitTaskID = iota // Celery's
	TraitMessageID
	TraitCorrelationID
	TraitIDHeader
	// TraitBody counts even if the body is empty: to miss a message that has failed again is worse than to mistake another for it.
	TraitBody
)

// Traits gives those of the copy.
func (c Copy) Traits() (traits Traits) {
	id, _ := c.Headers["id"].(string)
	ids := [...]string{TraitMessageID: c.MessageId, TraitCorrelationID: c.CorrelationId, TraitIDHeader: id}
	if _, celery := c.Headers["task"]; celery {
		ids[TraitTaskID] = id
	}
	for kind, id := range ids {
		if id != "" {
			traits[kind] = digestTrait(kind, []byte(id))
		}
	}
	traits[TraitBody] = digestTrait(TraitBody, c.Body)
	return traits
}

func digestTrait(kind int, value []byte) uint64 {
	sum := sha256.Sum256(value)
	sum[0] = byte(kind + 1)
	return binary.BigEndian.Uint64(sum[:])
}
