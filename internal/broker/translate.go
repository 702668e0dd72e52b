package broker

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// What the library cannot express reaches it in one of three forms, each of which is turned back on the way out:
//
//   - A value that it cannot parse becomes opaque: a byte string of opaquePrefix and the encoded field.
//     So does a real byte string that begins with the prefix.
//   - Headers past its limit on their number become the one byte string surplusHeader.
//   - Properties that it would drop become explicitHeader, which ops/message takes out and puts back.
//
// Export files hold the first two forms, so they must never change.
const (
	opaquePrefix = "\x00warrener-amqp:"
	// surplusPrefix is followed by encoded entries. No field has the tag +.
	surplusPrefix  = opaquePrefix + "+"
	surplusHeader  = "warrener-more-headers"
	explicitHeader = opaquePrefix + "properties"

	// The library cannot read tables past these limits, so nor could a consumer that uses it.
	maxTableDepth = 32
	maxTableItems = 8192
	// Headers that come and go have places of their own, so that they never
	// push another header into the surplus, which would change the checksum.
	maxPassingHeaders = 62
	maxOtherHeaders   = maxTableItems - maxPassingHeaders - 2
)

// Explicit is what the library drops of a message's properties: a priority of 0, empty strings and the
// cluster_id. It holds the flags of those properties and then the cluster_id, or is empty if there are none.
type Explicit string

// ZeroPriority is a priority of 0 and nothing else.
const ZeroPriority Explicit = "\x08\x00"

// explicitFlags leaves out the headers, the timestamp and what the broker
// refuses when it is empty or zero: delivery_mode, expiration and user_id.
const explicitFlags = 0b1100_1110_1010_1100

// TakeExplicit removes from a delivery's headers the one that the socket added, and returns what it held.
func TakeExplicit(headers amqp.Table) Explicit {
	explicit, _ := headers[explicitHeader].(string)
	delete(headers, explicitHeader)
	return Explicit(explicit)
}

// AddTo has a message with these headers published with e. A property that has a value keeps it.
func (e Explicit) AddTo(headers amqp.Table) {
	if e != "" {
		headers[explicitHeader] = string(e)
	}
}

// HasZeroPriority reports whether the message has a priority, and that is 0.
func (e Explicit) HasZeroPriority() bool { return e != "" && e[0]&ZeroPriority[0] != 0 }

// forLibrary translates a content header frame into the empty buffer out, or returns nil if there is no need.
func forLibrary(out, frame []byte) []byte {
	var p properties
	if !p.parse(frame) {
		return nil
	}
	var dropped uint16
	for position, encoded := range &p {
		if len(encoded) == 1 && encoded[0] == 0 || position == propertyClusterID && encoded != nil {
			dropped |= propertyFlag(position) & explicitFlags
		}
	}
	readable := headersAreReadable(p.entries())
	if readable && dropped == 0 {
		return nil
	}
	return p.appendFrame(out, frame, func(out []byte) []byte {
		if readable {
			out = append(out, p.entries()...)
		} else {
			out = appendReadableHeaders(out, p.entries())
		}
		if dropped == 0 {
			return out
		}
		return appendLong(append(appendName(out, explicitHeader), 'S'), func(out []byte) []byte {
			return append(binary.BigEndian.AppendUint16(out, dropped), p[propertyClusterID]...)
		})
	})
}

func isReserved(name []byte) bool {
	return string(name) == surplusHeader || string(name) == explicitHeader
}

func isOpaque(field []byte) bool {
	return field[0] == 'x' && bytes.HasPrefix(field[longStart:], []byte(opaquePrefix))
}

func headersAreReadable(entries []byte) bool {
	it := entriesOf(entries)
	for count := 1; it.next(); count++ {
		if count > maxOtherHeaders || isReserved(it.name) || !isReadable(it.field, 1) {
			return false
		}
	}
	return len(it.rest) == 0
}

// isReadable reports whether the library can be given the field as it is. A header's own value has the depth 1.
func isReadable(field []byte, depth int) bool {
	if !isContainer(field) {
		return field[0] != 'L' && field[0] != 'U' && !isOpaque(field)
	}
	it := itemsOf(field)
	for count := 1; depth <= maxTableDepth && it.next(); count++ {
		if count > maxTableItems || !isReadable(it.field, depth+1) {
			return false
		}
	}
	return depth <= maxTableDepth && len(it.rest) == 0
}

// appendReadable writes a field, with as little of it made opaque as will do.
func appendReadable(out, field []byte, depth int) []byte {
	if isContainer(field) && depth <= maxTableDepth {
		it := itemsOf(field)
		if count, whole := it.count(); whole && count <= maxTableItems {
			return appendLong(append(out, field[0]), func(out []byte) []byte {
				for it := itemsOf(field); it.next(); {
					out = appendReadable(it.appendName(out), it.field, depth+1)
				}
				return out
			})
		}
	}
	if isReadable(field, depth) {
		return append(out, field...)
	}
	return appendBytes(out, opaquePrefix, field)
}

func appendBytes(out []byte, prefix string, content []byte) []byte {
	return appendLong(append(out, 'x'), func(out []byte) []byte { return append(append(out, prefix...), content...) })
}

// The ranks of headers, in their order of claim to a place outside the surplus.
const (
	rankPassing = iota // the broker or the agent acts on it, adds it or removes it
	rankExtension
	rankOther
)

func rankOf(name []byte) int {
	switch name := string(name); {
	case strings.HasPrefix(name, "x-warrener-"), name == "x-death", name == "CC", name == "BCC",
		name == "x-delivery-count", name == "x-acquired-count", name == "x-stream-offset":
		return rankPassing
	case strings.HasPrefix(name, "x-"):
		return rankExtension
	}
	return rankOther
}

// appendReadableHeaders sorts the headers, so that the surplus is the same in whatever order they come.
func appendReadableHeaders(out, entries []byte) []byte {
	type header struct {
		name, field []byte
		rank        int
	}
	var headers []header
	it := entriesOf(entries)
	for it.next() {
		headers = append(headers, header{it.name, it.field, rankOf(it.name)})
	}
	slices.SortStableFunc(headers, func(a, b header) int { return cmp.Or(a.rank-b.rank, bytes.Compare(a.name, b.name)) })
	var surplus []byte
	passingPlaces, otherPlaces := maxPassingHeaders, maxOtherHeaders
	for _, h := range headers {
		places := &otherPlaces
		if h.rank == rankPassing && passingPlaces > 0 {
			places = &passingPlaces
		}
		if *places == 0 || isReserved(h.name) {
			surplus = append(appendName(surplus, h.name), h.field...)
			continue
		}
		*places--
		out = appendReadable(appendName(out, h.name), h.field, 1)
	}
	// Nothing can be parsed past a type whose size is unknown.
	surplus = append(surplus, it.rest...)
	if len(surplus) == 0 {
		return out
	}
	return appendBytes(appendName(out, surplusHeader), surplusPrefix, surplus)
}

// forBroker undoes forLibrary into the empty buffer out, or returns nil if there is nothing to undo.
// A form that Conn.Check would refuse goes out as the byte string that it is, so the frame is always well formed.
func forBroker(out, frame []byte) []byte {
	if !bytes.Contains(frame, []byte(opaquePrefix)) {
		return nil
	}
	var p properties
	if !p.parse(frame) {
		return nil
	}
	for it := entriesOf(p.entries()); it.next(); {
		if string(it.name) == explicitHeader && it.field[0] == 'S' {
			p.addExplicit(it.field[longStart:])
		}
	}
	return p.appendFrame(out, frame, func(out []byte) []byte {
		for it := entriesOf(p.entries()); it.next(); {
			switch {
			case string(it.name) == explicitHeader:
			case string(it.name) == surplusHeader && isOpaque(it.field) && isValidSurplus(it.field[longStart:]):
				out = append(out, it.field[longStart+len(surplusPrefix):]...)
			default:
				out = appendOriginal(it.appendName(out), it.field)
			}
		}
		return out
	})
}

// zero encodes both the number 0 and an empty string.
var zero = []byte{0}

func (p *properties) addExplicit(explicit []byte) {
	if len(explicit) < 2 {
		return
	}
	flags, clusterID := binary.BigEndian.Uint16(explicit)&explicitFlags, explicit[2:]
	for position := range p {
		if p[position] == nil && flags&propertyFlag(position) != 0 {
			p[position] = zero
		}
	}
	if len(clusterID) > 0 && len(clusterID) == 1+int(clusterID[0]) {
		p[propertyClusterID] = clusterID
	}
}

// appendOriginal undoes appendReadable. It recurses no deeper than the library did when it wrote the field.
func appendOriginal(out, field []byte) []byte {
	switch {
	case isOpaque(field) && isValidOpaque(field[longStart:]):
		return append(out, field[longStart+len(opaquePrefix):]...)
	case isContainer(field):
		return appendLong(append(out, field[0]), func(out []byte) []byte {
			for it := itemsOf(field); it.next(); {
				out = appendOriginal(it.appendName(out), it.field)
			}
			return out
		})
	}
	return append(out, field...)
}

// isValidOpaque reports whether a value that begins with opaquePrefix holds one field that the broker accepts.
func isValidOpaque(value []byte) bool {
	content := items{rest: value[len(opaquePrefix):]}
	first := content
	return first.next() && len(first.rest) == 0 && brokerAccepts(content)
}

// isValidSurplus refuses what the broker does not accept, and also a header such as BCC, which must not get past the checks on it.
func isValidSurplus(value []byte) bool {
	entries, ok := bytes.CutPrefix(value, []byte(surplusPrefix))
	for it := entriesOf(entries); ok && it.next(); {
		ok = rankOf(it.name) != rankPassing
	}
	return ok && brokerAccepts(entriesOf(entries))
}
