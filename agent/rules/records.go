package rules

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/plan"
)

// The types in this file are stored in the stream as msgpack, so their fields keep their names, and a note's their order.

// entryKind stands for this format. Another would get a kind of its own.
const entryKind jobs.Kind = "rules"

// These keep an entry at a few hundred kilobytes.
const notesInEntry, idsInEntry = 1000, 20_000

// change is one step in the notebook's history. Applying it twice has the effect of applying it once.
type change struct {
	// Restated says that it only repeats what is known, before the stream drops that. It replaces nothing.
	Restated bool `msgpack:",omitempty"`

	Notes  []note   `msgpack:",omitempty"`
	Forget []noteID `msgpack:",omitempty"`

	Queues       []queueState `msgpack:",omitempty"`
	ForgetQueues []place      `msgpack:",omitempty"`
	// Keepers are queues whose consumers have been seen to keep the header that counts requeues.
	Keepers []place `msgpack:",omitempty"`

	// These go by the name of a rule.
	Pauses   map[string]pause     `msgpack:",omitempty"`
	Brakes   map[string]brake     `msgpack:",omitempty"`
	NextSend map[string]time.Time `msgpack:",omitempty"`
	Batches  []batch              `msgpack:",omitempty"`
}

// parts splits a change into entries. Should only some be written, nothing has been forgotten too soon.
func (c change) parts() iter.Seq[change] {
	return func(yield func(change) bool) {
		rest := c
		for ; len(rest.Notes) > notesInEntry; rest.Notes = rest.Notes[notesInEntry:] {
			if !yield(change{Restated: c.Restated, Notes: rest.Notes[:notesInEntry]}) {
				return
			}
		}
		for ; len(rest.Forget) > idsInEntry; rest.Forget = rest.Forget[idsInEntry:] {
			if !yield(change{Notes: rest.Notes, Forget: rest.Forget[:idsInEntry]}) {
				return
			}
			rest.Notes = nil
		}
		yield(rest)
	}
}

func (c change) entry() (*jobs.Entry, error) {
	encoded, err := msgpack.Marshal(c)
	return &jobs.Entry{Kind: entryKind, Rules: encoded}, err
}

// place stands for a queue in a vhost.
type place uint64

func placeOf(vhost, queue string) place { return place(hash(vhost, []byte(queue))) }

func hash(kind string, value []byte) uint64 {
	digest := sha256.New()
	digest.Write(binary.AppendUvarint(nil, uint64(len(kind))))
	digest.Write([]byte(kind))
	digest.Write(value)
	return binary.BigEndian.Uint64(digest.Sum(nil))
}

type noteID uint64

// stage is where a note's message is.
type stage uint8

const (
	waiting stage = iota // in its queue
	sending              // named in a job, which may or may not have come to it
	sent                 // gone, and recognised should it come back
)

// note is what is known of one message. It holds nothing of the message but digests.
type note struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // The library reads the tag.

	ID       noteID
	Stage    stage
	Queue    place
	Checksum plan.ID
	Traits   message.Traits
	// Arrived and Failed are never earlier than the truth.
	Arrived, Failed time.Time
	// Requeues is how many it has had, not counting the one that it was last sent for.
	Requeues int
	// Guessed says that Requeues are those of a message which this one only resembles.
	Guessed bool
	// Sends counts every requeue and move of the messages that it may be, however weak the likeness.
	Sends int
	// BackFrom is the queue to which a rule had moved it, if it has come back from there.
	BackFrom place

	// These describe the last job that named it.
	Rule   string
	To     place
	Moved  bool
	SentAt time.Time
	// Skip is why that job left it behind.
	Skip string
}

// queueState is what the last pass over a queue found.
type queueState struct {
	Vhost, Name string
	// Version stands for the rules that the pass had.
	Version uint64
	// Read is when the last reading began, and ReadWhole the last that saw every message.
	Read, ReadWhole time.Time
	// Touched is when a pass last wrote this or ended a job. A reading that began earlier is out of date.
	Touched time.Time
	Deep    deepReading
	Rules   map[string]standing
}

// standing is how one rule is doing in one queue.
type standing struct {
	Waiting int
	Skipped map[string]int
	// RetryDue and FinalDue are when the next requeue is due, and the next move or delete.
	RetryDue, FinalDue time.Time
	// Recheck is when something may be due although nothing in the queue says so.
	Recheck time.Time

	Error string
	// Failures counts the jobs that have failed in a row. No other starts until NotBefore.
	Failures  int
	NotBefore time.Time

	LastJob   string
	LastJobAt time.Time
	Deletes   deletes
}

// pause is a person's. The zero pause is none.
type pause struct {
	By, Reason string
	Since      time.Time
}

func (p pause) holds() bool { return !p.Since.IsZero() }

// batch is one requeue job of a rule, and what has come of it.
type batch struct {
	Rule string
	At   time.Time
	// First is how many of the Sent had not been retried before.
	Sent, First, Back int
}
