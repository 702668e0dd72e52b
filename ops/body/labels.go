package body

import (
	"cmp"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Format is the syntax of a body's content.
type Format string

// The formats. A Plain body is any other text, and has a value if that text is JSON.
const (
	Plain    Format = ""
	JSON     Format = "JSON"
	XML      Format = "XML"
	Msgpack  Format = "msgpack"
	Protobuf Format = "protobuf"
)

func (f Format) isBinary() bool { return f == Msgpack || f == Protobuf }

// formats are keyed by the end of a media type: what follows its last / or +, less any x- or vnd.
var formats = map[string]Format{
	"json": JSON, "xml": XML, "msgpack": Msgpack, "messagepack": Msgpack,
	"protobuf": Protobuf, "proto": Protobuf, "google.protobuf": Protobuf, "google-protobuf": Protobuf,
}

// compressionNames gives the compression that each label stands for.
var compressionNames = map[string]string{
	"gzip": "gzip", "x-gzip": "gzip", "application/gzip": "gzip", "application/x-gzip": "gzip",
	"deflate": "deflate", "zlib": "zlib", "zip": "zip",
	"zstd": "zstd", "application/zstd": "zstd", "bzip2": "bzip2", "application/x-bz2": "bzip2",
}

// noEncoding is what publishers put in content_encoding for bytes that they did nothing to.
var noEncoding = []string{"identity", "none", "null", "binary", "raw", "7bit", "8bit", "plain", "text", "string", "json", "xml"}

// maxLayers bounds the work on a body that claims to be compressed over and over.
const maxLayers = 4

// labels are all that a message says about its body.
type labels struct{ contentType, contentEncoding, typeName, compression string }

// celeryCompression is Celery's compression header, spelt as content_encoding would spell it.
// Other applications use that header's name for settings of their own, which are ignored.
func celeryCompression(headers amqp.Table) string {
	var value string
	switch header := headers["compression"].(type) {
	case string:
		value = header
	case []byte:
		value = string(header)
	default:
		return ""
	}
	value = strings.ToLower(strings.TrimSpace(value))
	switch {
	case value == "application/x-gzip":
		return "zlib" // which is what Celery writes under that name
	case compressionNames[value] != "", strings.HasPrefix(value, "application/"):
		return value
	}
	return ""
}

// encoding is what a set of labels means.
type encoding struct {
	labels       labels
	compressions []string // the outermost first, as Spring lists them
	charsetName  string   // empty if none is declared
	format       Format
	messageType  protoreflect.MessageDescriptor // nil if it is not in the schemas
	unsupported  error
}

func (l labels) parse(schemas *Schemas) *encoding {
	e := &encoding{labels: l}
	e.readContentEncoding(l.contentEncoding)
	if l.compression != "" && len(e.compressions) == 0 {
		if name := compressionNames[l.compression]; name != "" {
			e.compressions = []string{name}
		} else {
			e.unsupported = unreadable("its compression header names a method that is not supported")
		}
	}

	media, parameters := splitContentType(l.contentType)
	subtype := media[strings.LastIndexAny(media, "/+")+1:]
	e.format = formats[strings.TrimPrefix(strings.TrimPrefix(subtype, "x-"), "vnd.")]
	e.charsetName = cmp.Or(strings.ToLower(parameters["charset"]), e.charsetName)
	if e.format == Protobuf || media == "application/octet-stream" {
		e.messageType = schemas.find(cmp.Or(parameters["messagetype"], parameters["proto"], parameters["type"], l.typeName))
	}
	if e.messageType != nil {
		e.format = Protobuf
	}
	return e
}

// readContentEncoding takes compressions and a charset, which Spring joins as "gzip:UTF-8" or "gzip, UTF-8".
func (e *encoding) readContentEncoding(contentEncoding string) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(`:,; "`, r) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(contentEncoding), isSeparator) {
		word = strings.TrimPrefix(word, "charset=")
		if name := compressionNames[word]; name != "" {
			e.compressions = append(e.compressions, name)
		} else if _, known := findCharset(word); known {
			e.charsetName = word
		} else if !slices.Contains(noEncoding, word) && !strings.Contains(word, "/") { // a media type in the wrong property
			e.unsupported = unreadable("its content_encoding names a compression or charset that is not supported")
		}
	}
	if len(e.compressions) > maxLayers {
		e.unsupported = unreadable("it is compressed more than %d times", maxLayers)
	}
}

// splitContentType is more lenient than package mime, which drops every parameter if one has a slash outside quotes.
func splitContentType(contentType string) (media string, parameters map[string]string) {
	media, rest, _ := strings.Cut(contentType, ";")
	parameters = map[string]string{}
	for parameter := range strings.SplitSeq(rest, ";") {
		name, value, _ := strings.Cut(parameter, "=")
		parameters[strings.ToLower(strings.TrimSpace(name))] = strings.Trim(value, ` "'`)
	}
	return strings.ToLower(strings.TrimSpace(media)), parameters
}
