package body

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// squeeze compresses with the standard library where it can, which the package does not use.
func squeeze(method, content string) string {
	var out bytes.Buffer
	var writer io.Writer
	var closer io.Closer
	use := func(w io.WriteCloser, _ ...error) { writer, closer = w, w }
	switch method {
	case "gzip":
		use(gzip.NewWriter(&out))
	case "zlib":
		use(zlib.NewWriter(&out))
	case "flate":
		use(flate.NewWriter(&out, flate.BestSpeed))
	case "zstd":
		use(zstd.NewWriter(&out))
	case "zip":
		archive := zip.NewWriter(&out)
		writer, _ = archive.Create("order.json")
		closer = archive
	}
	if _, err := io.WriteString(writer, content); err != nil || closer.Close() != nil {
		panic("cannot compress")
	}
	return out.String()
}

func labelled(contentType, contentEncoding, stored string) amqp.Delivery {
	return amqp.Delivery{ContentType: contentType, ContentEncoding: contentEncoding, Body: []byte(stored)}
}

func celery(method, stored string) amqp.Delivery {
	m := labelled("application/json", "utf-8", stored)
	m.Headers = amqp.Table{"compression": method}
	return m
}

func open(m amqp.Delivery) *Body { return NewDecoder(nil).Delivered(&m) }

const (
	zurich       = `{"city":"Zürich"}`
	zurichLatin1 = "{\"city\":\"Z\xfcrich\"}"
	zurichPacked = "\x81\xa4city\xa7Zürich"
)

// encodings has zurich in every encoding that can be written, with the steps that read it.
func encodings() (messages []amqp.Delivery, steps []string) {
	utf16 := func(before, after string) string {
		var text []byte
		for _, b := range []byte(zurichLatin1) {
			text = append(append(append(text, before...), b), after...)
		}
		return string(text)
	}
	add := func(via string, m amqp.Delivery) { messages, steps = append(messages, m), append(steps, via) }
	add("", labelled("", "", zurich))
	add("", labelled("application/json", "UTF8", "\uFEFF"+zurich))
	add("", labelled("", "application/json", zurich))
	add("", celery("lossless", zurich))
	add("gzip", labelled("", "GZIP:UTF-8", squeeze("gzip", zurich)))
	add("gzip iso-8859-1", labelled("", "gzip, ISO-8859-1", squeeze("gzip", zurichLatin1)))
	add("zip gzip", labelled("", "zip, gzip, UTF-8", squeeze("zip", squeeze("gzip", zurich))))
	add("deflate", labelled("", "deflate", squeeze("zlib", zurich)))
	add("deflate", labelled("", "deflate", squeeze("flate", zurich)))
	add("zstd msgpack", labelled("application/x-msgpack", "zstd", squeeze("zstd", zurichPacked)))
	add("msgpack", labelled("application/vnd.acme+msgpack", "binary", zurichPacked))
	add("zlib", celery("application/x-gzip", squeeze("zlib", zurich)))
	add("zstd", celery("application/zstd", squeeze("zstd", zurich)))
	add("iso-8859-1", labelled(`application/json; Charset="ISO-8859-1"`, "UTF-8", zurichLatin1))
	add("latin1", labelled("", "latin-1", zurichLatin1))
	add("windows-1252", labelled("text/plain;charset=cp1252", "", zurichLatin1))
	add("utf-16", labelled("", "UTF-16", "\xff\xfe"+utf16("", "\x00")))
	add("utf-16", labelled("", "UTF-16", "\xfe\xff"+utf16("\x00", "")))
	add("utf-16le", labelled("", "utf-16le", utf16("", "\x00")))
	add("utf-16be", labelled("", "utf-16-be", utf16("\x00", "")))
	return messages, steps
}

func TestABodyIsReadAndWrittenAsItIsLabelled(t *testing.T) {
	t.Parallel()
	decoder := NewDecoder(nil)
	messages, steps := encodings()
	for i, m := range messages {
		opened := decoder.Delivered(&m)
		text, err := opened.Text()
		if via := strings.Join(opened.Via(), " "); text != zurich || via != steps[i] {
			t.Errorf("message %d reads as %q via %q: %v", i, text, via, err)
		}
		const edited = `{"city":"Genève","id":18446744073709551615}`
		old := m.Body
		m.Body, err = opened.Encode(edited)
		again := open(m)
		if text, _ := again.Text(); err != nil || text != edited {
			t.Errorf("message %d reads as %q after an edit: %v", i, text, err)
		}
		if !slices.Equal(again.layers, opened.layers) || again.marked != opened.marked || again.marked && m.Body[0] != old[0] {
			t.Errorf("message %d was %q and is written in another way: %q", i, old, m.Body)
		}
	}
}

func TestWhatIsNotAsItIsLabelledHasNeitherTextNorValue(t *testing.T) {
	t.Parallel()
	const piece = 64 << 10 // Both formats allow a series of pieces, which is quicker to make than one.
	bomb := func(method string) string {
		return strings.Repeat(squeeze(method, strings.Repeat(" ", piece)), MaxBytes/piece+1)
	}
	for i, m := range []amqp.Delivery{
		labelled("", "", squeeze("gzip", zurich)), labelled("", "", zurichLatin1),
		labelled("", "gzip", zurich), labelled("", "gzip", squeeze("gzip", zurich)[:25]), labelled("", "zstd", zurich), labelled("", "zip", zurich),
		labelled("", "br", "abc"), labelled("", "aes-256", "abc"), celery("application/x-lzma", "abc"),
		labelled("text/plain; charset=klingon", "", "abc"), labelled("", "utf-16", "a\x00"), labelled("", "shift_jis", "\x81"),
		labelled("", "gzip", bomb("gzip")), labelled("", "zstd", bomb("zstd")),
		labelled("", "gzip,gzip,gzip,gzip,gzip", squeeze("gzip", squeeze("gzip", squeeze("gzip", squeeze("gzip", squeeze("gzip", "")))))),
		labelled("application/msgpack", "", "\xdd\xff\xff\xff\xff"), labelled("application/msgpack", "", "\xc6\xff\xff\xff\xff"),
		labelled("application/msgpack", "", strings.Repeat("\x91", 100_000)+"\x01"), labelled("application/msgpack", "", "\xd4\x63\x00"),
		labelled("application/msgpack", "", "\x81\x90\x01"), labelled("application/x-protobuf", "", "\x0a\xff\xff\xff\xff\x0f"),
	} {
		opened := open(m)
		_, textErr := opened.Text()
		_, valueErr := opened.Value()
		if !errors.Is(textErr, ErrUnreadable) || !errors.Is(valueErr, ErrUnreadable) {
			t.Errorf("message %d gives %v and %v", i, textErr, valueErr)
		}
	}
}

func TestBzip2IsReadButNotWritten(t *testing.T) {
	t.Parallel()
	opened := open(celery("application/x-bz2", "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\x84\x27\xbb\xc3\x00\x00\x00\x8a\x00\x20\x00\x00\x0a\x20\x00\x21\x98\x19\x81\x61\x77\x24\x53\x85\x09\x08\x42\x7b\xbc\x30"))
	text, _ := opened.Text()
	if _, err := opened.Encode("{}"); text != "[1]" || !errors.Is(err, ErrUnwritable) {
		t.Errorf("got %q and %v", text, err)
	}
}

func TestABodyIsDecodedOnceAndOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	decoder, m := NewDecoder(nil), labelled("", "gzip", squeeze("gzip", zurich))
	opened := decoder.Delivered(&m)
	if opened.content.done || decoder.Outgoing(&amqp.Publishing{ContentEncoding: "gzip", Body: m.Body}) != opened {
		t.Error("opening decodes the body, or a copy does not share it")
	}
	m.ContentEncoding = ""
	if decoder.Delivered(&m) == opened {
		t.Error("other labels give the same body")
	}
}

func TestXMLIsATreeOfText(t *testing.T) {
	t.Parallel()
	const document = "<?xml version='1.0' encoding='ISO-8859-1'?>\n<s:order xmlns:s='urn:a' id='7'><!-- c --><city> Z\xfcrich </city>" +
		"<item>a&amp;<![CDATA[<]]></item><item n='2'>b</item><none/></s:order>"
	opened := open(labelled("application/soap+xml", "", document))
	value, err := opened.Value()
	const want = `{"order":{"@id":"7","city":"Zürich","item":["a&<",{"@n":"2","#text":"b"}],"none":""}}`
	if got := string(appendJSON(nil, value)); got != want {
		t.Errorf("got %s, %v", got, err)
	}
	text, _ := opened.Text()
	if same, err := opened.Encode(text); string(same) != document {
		t.Errorf("it is written back as %q, %v", same, err)
	}
	if undeclared, err := opened.Encode("<a>ü</a>"); string(undeclared) != "<a>ü</a>" {
		t.Errorf("without its declaration it is written as %q, %v", undeclared, err)
	}
	for _, bad := range []string{
		`<!DOCTYPE a [<!ENTITY x "xx"><!ENTITY y "&x;&x;">]><a>&y;</a>`, `<!DOCTYPE a [<!ENTITY x SYSTEM "body_test.go">]><a>&x;</a>`,
		strings.Repeat("<a>", 65) + strings.Repeat("</a>", 65), "<a>" + strings.Repeat("<b/>", maxXMLMarks) + "</a>", "<a>", "<a/><b/>", "text",
	} {
		if _, err := open(labelled("text/xml", "", bad)).Value(); err == nil {
			t.Errorf("%.60s has a value", bad)
		}
	}
}

func TestAnEditOfMsgpackKeepsTheBytesOfWhatItDoesNotChange(t *testing.T) {
	t.Parallel()
	const (
		kept = "\x07\xc4\x02\xff\x00" + "\xa1w\xd2\x00\x00\x00\x05" + "\xa1f\xca\x3d\xcc\xcc\xcd" + "\xa1l\x92\xcb\x40\x14\x00\x00\x00\x00\x00\x00\xc0"
		old  = "\x86" + kept + "\xa1t\xd6\xff\x00\x00\x00\x01" + "\xa1b\xc4\x01a"
		want = "\x86" + kept + "\xa1t\xd6\xff\x00\x00\x00\x02" + "\xa1b\xc4\x01c"
	)
	opened := open(labelled("application/msgpack", "", old))
	text, _ := opened.Text()
	if text != `{"7":"/wA=","w":5,"f":0.1,"l":[5.0,null],"t":"1970-01-01T00:00:01Z","b":"a"}` {
		t.Fatalf("it reads as %s", text)
	}
	if got, err := opened.Encode(strings.NewReplacer("01Z", "02Z", `"a"`, `"c"`).Replace(text)); string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTextThatDoesNotFitTheLabelsIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		m    amqp.Delivery
		text string
		want error
	}{
		{labelled("application/json", "", "broken"), `{"secret": }`, ErrMalformed},
		{labelled("", "", zurich), `{"secret": 1`, ErrMalformed},
		{labelled("application/msgpack", "", zurichPacked), `secret`, ErrMalformed},
		{labelled("text/xml", "", "<a/>"), `<secret>`, ErrMalformed},
		{labelled("application/msgpack", "", zurichPacked), `[18446744073709551616]`, ErrUnwritable},
		{labelled("", "iso-8859-1", zurichLatin1), `secret €`, ErrUnwritable},
		{labelled("", "us-ascii", "a"), `ü`, ErrUnwritable},
		{labelled("", "br", "abc"), `a`, ErrUnwritable},
		{labelled("application/x-protobuf", "", "\x08\x01"), `{"1": 2}`, ErrUnwritable},
		{labelled("", "", zurich), `plain words`, nil},
		{labelled("application/json", "gzip", "not gzip"), `{}`, nil},
	} {
		if _, err := open(c.m).Encode(c.text); !errors.Is(err, c.want) || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %v", c.text, err, c.want)
		}
	}
}

func TestAListExplainsOnlyABodyThatIsNotItsText(t *testing.T) {
	t.Parallel()
	explain := func(m amqp.Delivery, maxBytes int) (listed protocol.Message) {
		open(m).Explain(&listed, maxBytes)
		return listed
	}
	if got := explain(labelled("", "gzip", squeeze("gzip", zurich)), 11).Decoded; got == nil || got.Text != `{"city":"Z` || !got.Truncated {
		t.Errorf("got %+v", got)
	}
	if got := explain(labelled("", "gzip", zurich), 99); got.Decoded != nil || !strings.Contains(got.DecodeError, "not valid gzip") {
		t.Errorf("got %+v", got)
	}
	for _, m := range []amqp.Delivery{labelled("", "", zurich), labelled("", "latin1", "ascii"), labelled("image/png", "", "\x89PNG")} {
		if got := explain(m, 99); got.Decoded != nil || got.DecodeError != "" {
			t.Errorf("%q gives %+v", m.Body, got)
		}
	}
}

func FuzzReadingAndWritingBack(f *testing.F) {
	messages, _ := encodings()
	for _, m := range append(messages, labelled("text/xml", "", "<a b='c'>d</a>"), labelled("application/protobuf", "", "\x0a\x02\x08\x01")) {
		f.Add(m.ContentType, m.ContentEncoding, string(m.Body))
	}
	f.Fuzz(func(t *testing.T, contentType, contentEncoding, stored string) {
		opened := open(labelled(contentType, contentEncoding, stored))
		text, err := opened.Text()
		if err != nil || strings.HasPrefix(text, byteOrderMark) {
			return
		}
		if written, err := opened.Encode(text); err == nil {
			if again, err := open(labelled(contentType, contentEncoding, string(written))).Text(); again != text {
				t.Errorf("%q became %q: %v", text, again, err)
			}
		}
	})
}
