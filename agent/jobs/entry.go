package jobs

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/warrener/warrener/protocol"
)

// entryVersion changes only when an older release would misread an entry. New fields and kinds need none.
const entryVersion = 1

// Kind says what an entry records.
type Kind string

// The kinds of entry.
const (
	KindHello    Kind = "hello" // a replica has connected
	KindStart    Kind = "start"
	KindProgress Kind = "progress"
	KindCancel   Kind = "cancel"
	KindEnd      Kind = "end"
)

// Entry is one step in the history of jobs. Applying it twice has the effect of applying it once.
type Entry struct {
	Version  int           `json:"version"`
	Kind     Kind          `json:"kind"`
	At       protocol.Time `json:"at"`
	Instance string        `json:"instance"`
	ID       string        `json:"id,omitempty"`

	Job *protocol.Job `json:"job,omitempty"` // start, end
	Identity
	Release                  // end
	Counts  *protocol.Counts `json:"counts,omitempty"` // progress
	By      string           `json:"by,omitempty"`     // cancel
	// Rules is for the entries of the stream in which rules keep their state.
	Rules []byte `json:"rules,omitempty"`
}

// Stamp fills in the version, the time and the writer.
func (e *Entry) Stamp(instance string) *Entry {
	e.Version, e.At, e.Instance = entryVersion, *protocol.At(time.Now()), instance
	return e
}

// ParseEntry reads an entry's JSON. It returns nil for one that this release cannot read.
func ParseEntry(text []byte) *Entry {
	var e Entry
	if json.Unmarshal(text, &e) != nil || e.Version != entryVersion {
		return nil
	}
	if (e.Kind == KindStart || e.Kind == KindEnd) && (e.Job == nil || e.Job.Job != e.ID) {
		return nil
	}
	return &e
}

// Identity recognises a job's command when it comes again, without holding any of it.
type Identity struct {
	Key        Digest `json:"key,omitzero"`        // caller and message_id
	Parameters Digest `json:"parameters,omitzero"` // what the command asks for; set with Key
	Delivery   Digest `json:"delivery,omitzero"`   // the very message, should the broker redeliver it
	Plan       Digest `json:"plan,omitzero"`       // the plan, and the command that it was made for
	// DigestVersion says how Parameters was made. The first release left it out.
	DigestVersion uint8 `json:"digest_version,omitzero"`
}

// Keys are the digests that only one job may have.
func (i Identity) Keys() []Digest {
	return slices.DeleteFunc([]Digest{i.Key, i.Plan}, func(key Digest) bool { return key == Digest{} })
}

// Release says which keys of a job that did nothing are free for another.
type Release struct {
	AllKeys bool `json:"released,omitempty"`
	PlanKey bool `json:"plan_released,omitempty"`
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
