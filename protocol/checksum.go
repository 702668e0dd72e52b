package protocol

import (
	"bytes"
	"encoding/hex"
	"strings"
)

// Checksum is the SHA-256 that identifies a message.
type Checksum [32]byte

func (c Checksum) String() string { return hex.EncodeToString(c[:]) }

// Whole is the prefix that has all of the checksum's digits.
func (c Checksum) Whole() ChecksumPrefix { return ChecksumPrefix{Start: c, Digits: maxChecksumDigits} }

const (
	// MinChecksumDigits is the fewest hexadecimal digits that stand for a checksum.
	MinChecksumDigits = 16
	maxChecksumDigits = 64
)

// ChecksumPrefix is the first digits of a checksum.
type ChecksumPrefix struct {
	// Start has those digits, and zeros after them.
	Start  Checksum
	Digits uint8
}

// Matches reports whether the checksum begins with the prefix.
func (p ChecksumPrefix) Matches(checksum Checksum) bool {
	whole := int(p.Digits / 2)
	if !bytes.Equal(p.Start[:whole], checksum[:whole]) {
		return false
	}
	return p.Digits%2 == 0 || p.Start[whole] == checksum[whole]&0xf0
}

func parseChecksumPrefix(text string) (prefix ChecksumPrefix, ok bool) {
	text = strings.TrimSpace(text)
	if len(text) < MinChecksumDigits || len(text) > maxChecksumDigits {
		return prefix, false
	}
	prefix.Digits = uint8(len(text))
	_, err := hex.Decode(prefix.Start[:], []byte(text+"0"[:len(text)%2]))
	return prefix, err == nil
}

// Prefixes are the checksums that first or checksums give. They are nil if neither is set.
func (s Selection) Prefixes() ([]ChecksumPrefix, error) {
	name, texts := "each of `checksums`", s.Checksums
	if s.First != "" {
		name, texts = "`first`", []string{s.First}
	}
	var prefixes []ChecksumPrefix
	for _, text := range texts {
		prefix, ok := parseChecksumPrefix(text)
		if !ok {
			return nil, Errorf(CodeBadRequest, "%s must be %d to %d hexadecimal digits, not %.80q", name, MinChecksumDigits, maxChecksumDigits, text).
				WithHint("`messages.list` gives each message's checksum")
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}
