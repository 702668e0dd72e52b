package origin

import (
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// usualErrorHeaders are where code without a framework tends to put an error's text, the most telling first.
// They are spelt as plainName spells them.
var usualErrorHeaders = []string{
	"exceptionmessage", "errormessage", "errormsg", "error", "exception", "lasterror", "errorreason", "errordescription",
	"failurereason", "failuremessage", "failedreason", "deadletterreason", "dlqreason", "rejectreason", "rejectionreason",
}

// usualError is the text of the most telling such header, or empty.
func usualError(headers amqp.Table) string {
	best, bestRank := "", len(usualErrorHeaders)
	for header, value := range headers {
		rank := errorRank(header)
		if rank < 0 || text(value) == "" {
			continue
		}
		if rank < bestRank || rank == bestRank && header < best { // a map has no order, and the answer must not vary
			best, bestRank = header, rank
		}
	}
	if best == "" {
		return ""
	}
	return text(headers[best])
}

// errorRank is the header's place in usualErrorHeaders, or -1.
func errorRank(header string) int {
	var buffer [24]byte
	// Every message has each of its headers looked at, and few end in the last letter of a usual one.
	if header == "" || len(header) > len(buffer) || strings.IndexByte("egrnEGRN", header[len(header)-1]) < 0 {
		return -1
	}
	plain := plainName(buffer[:0], header)
	return slices.IndexFunc(usualErrorHeaders, func(usual string) bool { return usual == string(plain) })
}

// plainName appends a header's name in lower case, without separators or a leading x: X-Error_Message is errormessage.
func plainName(plain []byte, header string) []byte {
	for i := range len(header) {
		switch c := header[i]; {
		case c == '-' || c == '_' || c == '.' || i == 0 && (c == 'x' || c == 'X'):
		case 'A' <= c && c <= 'Z':
			plain = append(plain, c+'a'-'A')
		default:
			plain = append(plain, c)
		}
	}
	return plain
}
