package journal

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/segmentio/encoding/json" // the standard decoder would take most of a replica's start

	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

const (
	// version changes only when an older release would misread an entry. New fields and kinds need none.
	version = 1
	// entryType tells entries from other messages that carry the agent's user_id.
	entryType = "warrener.journal"
)

type kind string

const (
	kindHello    kind = "hello" // a replica has connected
	kindStart    kind = "start"
	kindProgress kind = "progress"
	kindCancel   kind = "cancel"
	kindEnd      kind = "end"
)

// entry is one message of the stream. Applying it twice has the effect of applying it once.
type entry struct {
	Version  int           `json:"version"`
	Kind     kind          `json:"kind"`
	At       protocol.Time `json:"at"`
	Instance string        `json:"instance"`
	ID       string        `json:"id,omitempty"`

	Job *protocol.Job `json:"job,omitempty"` // start, end
	Identity
	Released bool             `json:"released,omitempty"` // end: nothing ran, so the key is free again
	Counts   *protocol.Counts `json:"counts,omitempty"`   // progress
	By       string           `json:"by,omitempty"`       // cancel
}

// uncontested reports whether an owner writes e about a job that has no key to race for.
func (e *entry) uncontested() bool {
	return e.Kind == kindProgress || e.Job != nil && e.Job.Instance == e.Instance && e.Key == Digest{}
}

// Identity recognises a job's command when it comes again, without holding any of it.
type Identity struct {
	Key        Digest `json:"key,omitzero"`        // caller and message_id
	Parameters Digest `json:"parameters,omitzero"` // what the command asks for; set with Key
	Delivery   Digest `json:"delivery,omitzero"`   // the very message, should the broker redeliver it
}

// Digest is the first half of a SHA-256. The zero Digest stands for none.
type Digest [16]byte

// Sum digests a list of texts.
func Sum(parts ...string) Digest {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		hash.Write([]byte(part))
	}
	return Digest(hash.Sum(nil))
}

// MarshalText spells the digest in hexadecimal.
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (d *Digest) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(d)) {
		return errors.New("a digest has 32 hexadecimal digits")
	}
	_, err := hex.Decode(d[:], text)
	return err
}

// parse returns nil for a message that user did not put straight into the
// stream, and for one that this release cannot read.
func parse(d *amqp.Delivery, user string) *entry {
	if d.UserId != user || d.Type != entryType || d.Exchange != "" || DeadLettered(d.Headers) {
		return nil
	}
	var e entry
	if json.Unmarshal(d.Body, &e) != nil || e.Version != version {
		return nil
	}
	if (e.Kind == kindStart || e.Kind == kindEnd) && (e.Job == nil || e.Job.Job != e.ID) {
		return nil
	}
	return &e
}

// DeadLettered reports whether a message has a death history. Its user_id then
// proves nothing: dead-lettering keeps that while it changes the address.
func DeadLettered(headers amqp.Table) bool {
	for name := range headers {
		if name == "x-death" || strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-") {
			return true
		}
	}
	return len(origin.Deaths(headers)) > 0
}

// What an entry keeps of the parts that a caller can make large.
const (
	maxChecksums    = 20
	maxWhere        = 4096
	maxErrorText    = 1024
	maxDestinations = 256
	// otherDestinations stands for those beyond maxDestinations.
	otherDestinations = "(others)"
)

// Abridge returns job as the journal records it.
func Abridge(job protocol.Job) protocol.Job {
	selection := &job.Selection
	job.ChecksumCount = max(job.ChecksumCount, len(selection.Checksums))
	selection.Checksums = slices.Clone(selection.Checksums[:min(len(selection.Checksums), maxChecksums)])
	for i, checksum := range selection.Checksums {
		selection.Checksums[i] = strings.Clone(strings.TrimSpace(checksum))
	}
	selection.First, selection.Where = strings.TrimSpace(selection.First), Clip(selection.Where, maxWhere)
	if job.Error != nil {
		job.Error = &protocol.Error{Code: job.Error.Code, Message: Clip(job.Error.Message, maxErrorText), Hint: Clip(job.Error.Hint, maxErrorText)}
	}
	job.Result = abridgeCounts(job.Result)
	return job
}

func abridgeCounts(counts *protocol.Counts) *protocol.Counts {
	if counts == nil || len(counts.Destinations) <= maxDestinations {
		return counts
	}
	all, short := counts.Destinations, *counts
	short.Destinations = map[string]int{}
	largestFirst := func(a, b string) int { return cmp.Or(all[b]-all[a], cmp.Compare(a, b)) }
	for i, name := range slices.SortedFunc(maps.Keys(all), largestFirst) {
		if i < maxDestinations-1 {
			short.Destinations[name] += all[name]
		} else {
			short.Destinations[otherDestinations] += all[name]
		}
	}
	return &short
}

// Clip returns valid UTF-8 of about limit bytes at most, ending in an ellipsis if text was cut.
func Clip(text string, limit int) string {
	const ellipsis = "…"
	if len(text) <= limit {
		return strings.ToValidUTF8(text, "?")
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
