package body

import (
	"bytes"
	"cmp"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// layer is one compression of one body.
type layer struct {
	name string
	// bare is set for deflate without zlib's header, which is what .NET writes. Java writes the header.
	bare bool
	// entry is the name of a zip archive's one file.
	entry string
}

// springEntry is the only name that Spring accepts for the file in a zip archive.
const springEntry = "amqp"

// compressors keeps the libraries' state, of up to a megabyte each, from one message to the next.
type compressors struct {
	gzipReader gzip.Reader
	zstdReader *zstd.Decoder
	zstdWriter *zstd.Encoder
	writers    map[layer]resettableWriter
}

type resettableWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

var errExpandsTooFar = unreadable("it expands to more than %d MiB", MaxBytes>>20)

// expand undoes a layer, and notes in it what the label left open.
func (c *compressors) expand(l *layer, packed []byte) ([]byte, error) {
	var content []byte
	reader, err := c.reader(l, packed)
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(reader, MaxBytes+1))
	}
	switch {
	case len(content) > MaxBytes:
		return nil, errExpandsTooFar
	case errors.Is(err, zstd.ErrDecoderSizeExceeded), errors.Is(err, zstd.ErrWindowSizeExceeded):
		return nil, unreadable("its zstd frame asks for more than %d MiB", MaxBytes>>20)
	case errors.Is(err, ErrUnreadable):
		return nil, err
	case err != nil:
		return nil, unreadable("it is labelled %s, but is not valid %[1]s", l.name)
	}
	return content, nil
}

func (c *compressors) reader(l *layer, packed []byte) (_ io.Reader, err error) {
	from := bytes.NewReader(packed)
	switch l.name {
	case "gzip":
		return &c.gzipReader, c.gzipReader.Reset(from)
	case "zstd":
		if c.zstdReader == nil { // with a concurrency of 1 it starts no goroutine, so it needs no Close
			c.zstdReader, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxBytes))
			if err != nil {
				return nil, err
			}
		}
		return c.zstdReader, c.zstdReader.Reset(from)
	case "bzip2":
		return bzip2.NewReader(from), nil
	case "zip":
		archive, err := zip.NewReader(from, from.Size())
		if err != nil {
			return nil, err
		}
		if len(archive.File) != 1 {
			return nil, unreadable("its zip archive does not hold exactly one file")
		}
		l.entry = archive.File[0].Name
		return archive.File[0].Open()
	}
	wrapped, err := zlib.NewReader(from)
	l.bare = err != nil && l.name == "deflate" && len(packed) > 0
	if l.bare {
		return flate.NewReader(bytes.NewReader(packed)), nil
	}
	return wrapped, err
}

func (c *compressors) compress(l layer, content []byte) (_ []byte, err error) {
	var packed bytes.Buffer
	switch l.name {
	case "bzip2":
		return nil, unwritable("bzip2 can only be read")
	case "zstd":
		if c.zstdWriter == nil { // a single segment states its size, without which Python's zstandard refuses it
			c.zstdWriter, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithSingleSegment(true))
			if err != nil {
				return nil, err
			}
		}
		return c.zstdWriter.EncodeAll(content, nil), nil
	case "zip":
		archive := zip.NewWriter(&packed)
		file, err := archive.Create(cmp.Or(l.entry, springEntry))
		if err == nil {
			_, err = file.Write(content)
		}
		err = cmp.Or(err, archive.Close())
		return packed.Bytes(), err
	}
	writer := c.writer(l)
	writer.Reset(&packed)
	_, err = writer.Write(content)
	err = cmp.Or(err, writer.Close())
	return packed.Bytes(), err
}

func (c *compressors) writer(l layer) resettableWriter {
	if c.writers == nil {
		c.writers = map[layer]resettableWriter{}
	}
	switch {
	case c.writers[l] != nil:
	case l.name == "gzip":
		c.writers[l] = gzip.NewWriter(nil)
	case l.bare:
		c.writers[l], _ = flate.NewWriter(nil, flate.DefaultCompression) // only a wrong level is an error
	default:
		c.writers[l] = zlib.NewWriter(nil)
	}
	return c.writers[l]
}
