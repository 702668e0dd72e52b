// Package plan names the messages that a dry run would act on, so that the real run can take those and no others.
package plan

import "github.com/warrener/warrener/protocol"

// MaxMessages is the most that one plan names. A dry run stops there.
const MaxMessages = 1_000_000

// ID is the first half of a message's checksum, which keeps the largest plan at 16 MB.
type ID [16]byte

// IDOf shortens a checksum.
func IDOf(checksum protocol.Checksum) ID { return ID(checksum[:len(ID{})]) }

// Plan has one ID for each message, so identical messages appear as often as they were chosen.
type Plan struct{ IDs []ID }
