package body

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	textencoding "golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
)

const (
	byteOrderMark = "\uFEFF"
	// ascii is read as UTF-8, which is what publishers with that label send, and is written strictly.
	ascii = "us-ascii"
)

// charset converts between stored text and UTF-8. The zero charset is UTF-8 itself.
type charset struct {
	name string
	textencoding.Encoding
}

// ianaSpelling turns the names that Python, Java and Node use into the registry's.
var ianaSpelling = strings.NewReplacer("utf-16-", "utf-16", "utf_16_", "utf-16", "utf-8-sig", "utf-8", "utf_8_sig", "utf-8",
	"utf8", "utf-8", "utf_", "utf-", "utf16", "utf-16", "latin-", "latin", "latin_", "latin",
	"cp125", "windows-125", "iso8859_", "iso-8859-", "iso8859-", "iso-8859-", "sjis", "shift_jis")

// findCharset takes a name in lower case. It uses IANA's index and not that of browsers,
// where ISO-8859-1 means Windows-1252, and an edit could write bytes that the label forbids.
func findCharset(name string) (found charset, known bool) {
	name = ianaSpelling.Replace(name)
	switch name {
	case "", "utf-8":
		return charset{}, true
	case "ascii", ascii:
		return charset{name: ascii}, true
	}
	codec, err := ianaindex.IANA.Encoding(name)
	return charset{name, codec}, err == nil && codec != nil
}

var xmlDeclaration = regexp.MustCompile(`^<\?xml\s[^>]{0,100}?encoding\s*=\s*["']([\w.:-]+)["']`)

// charsetOf is the charset that the labels declare, or else the one that an XML document declares itself.
func (e *encoding) charsetOf(content []byte) (charset, error) {
	name := e.charsetName
	littleEndian, bigEndian := bytes.HasPrefix(content, []byte{0xff, 0xfe}), bytes.HasPrefix(content, []byte{0xfe, 0xff})
	if name == "" && e.format == XML {
		if declared := xmlDeclaration.FindSubmatch(content); declared != nil {
			name = strings.ToLower(string(declared[1]))
		} else if littleEndian || bigEndian {
			name = "utf-16"
		}
		// .NET declares UTF-16 in XML that it then sends as UTF-8. The declaration could not be read if it were true.
		if strings.HasPrefix(name, "utf-16") && !littleEndian && !bigEndian {
			name = ""
		}
	}
	found, known := findCharset(name)
	switch {
	case !known:
		return found, unreadable("its charset is not supported")
	case found.name != "utf-16":
	case littleEndian:
		found.Encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bigEndian:
		found.Encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	default: // Java means one byte order by that, and .NET the other
		return found, unreadable("it is labelled UTF-16 and has no byte order mark")
	}
	return found, nil
}

func (c charset) decode(content []byte) (string, error) {
	if c.Encoding == nil {
		if !utf8.Valid(content) {
			return "", ErrBinary
		}
		return string(content), nil
	}
	// The library replaces what it cannot read, and an edit would then store the replacement.
	text, err := c.NewDecoder().Bytes(content)
	if err != nil || bytes.Contains(text, []byte(string(utf8.RuneError))) {
		return "", unreadable("it is not valid %s", c.name)
	}
	return string(text), nil
}

func (c charset) encode(text string) (_ []byte, err error) {
	content := []byte(text)
	if c.Encoding != nil {
		content, err = c.NewEncoder().Bytes(content)
	}
	if err != nil || c.name == ascii && utf8.RuneCountInString(text) < len(text) {
		return nil, unwritable("%s lacks one of the characters", c.name)
	}
	return content, nil
}
