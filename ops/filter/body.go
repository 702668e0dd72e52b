package filter

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/warrener/warrener/protocol"
)

const maxUnzippedBytes = 16 << 20

var (
	errUnzipsTooFar   = errors.New("the unzipped body is too large")
	errUnknownZipping = errors.New("the body's compression is not supported")
)

// decode reads as JSON whatever does not say that it is msgpack.
func decode(contentType string, content []byte) ref.Val {
	if codec, _ := protocol.CodecFor(contentType); codec == protocol.JSON {
		return decodeJSON(content)
	}
	var native any
	if err := protocol.Msgpack.Unmarshal(content, &native); err != nil {
		return types.WrapErr(err)
	}
	return toValue(native)
}

// unzipper keeps gzip's 40 KiB of state from one message to the next.
type unzipper struct{ gzip gzip.Reader }

func (u *unzipper) unzip(contentEncoding string, body []byte) ([]byte, error) {
	// Spring appends the character set, as in "gzip:UTF-8". Others give nothing but a character set.
	if end := strings.IndexAny(contentEncoding, ":,;"); end >= 0 {
		contentEncoding = contentEncoding[:end]
	}
	switch strings.ToLower(strings.TrimSpace(contentEncoding)) {
	case "gzip", "x-gzip":
		if err := u.gzip.Reset(bytes.NewReader(body)); err != nil {
			return nil, err
		}
		return readBounded(&u.gzip)
	case "deflate", "zlib":
		if wrapped, err := zlib.NewReader(bytes.NewReader(body)); err == nil {
			return readBounded(wrapped)
		}
		return readBounded(flate.NewReader(bytes.NewReader(body))) // .NET's deflate has no zlib header
	case "br", "bzip2", "compress", "lz4", "snappy", "xz", "zip", "zstd":
		return nil, errUnknownZipping // or !text.contains(...) would match them all
	}
	return body, nil
}

func readBounded(from io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(from, maxUnzippedBytes+1))
	if len(content) > maxUnzippedBytes {
		return nil, errUnzipsTooFar
	}
	return content, err
}
