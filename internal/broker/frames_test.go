package broker

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
)

var long, short, nested, contentHeader = testenv.Long, testenv.Short, testenv.Nested, testenv.ContentHeader

func withHeaders(entries string) string { return contentHeader(0x2000, long(entries)) }

func manyEntries(count int) string {
	var entries strings.Builder
	for i := range count {
		entries.WriteString(short(fmt.Sprintf("h%05d", i)) + "V")
	}
	return entries.String()
}

// oddHeaders are tables that RabbitMQ accepts and the library cannot read, or that imitate a translation.
var oddHeaders = map[string]string{
	"deep":            short("h") + nested(40),
	"very deep":       short("h") + nested(2000),
	"long array":      short("h") + "A" + long(strings.Repeat("V", 9000)),
	"long table":      short("h") + "F" + long(manyEntries(8193)),
	"many headers":    manyEntries(9000),
	"type L":          short("h") + "A" + long("S"+long("beside it")+"L\x00\x00\x00\x00\x00\x00\x00\x07"),
	"imitated opaque": short("h") + "x" + long(opaquePrefix+"t\x01"),
	"imitated names":  short(explicitHeader) + "S" + long("\x08\x00") + short(surplusHeader) + "x" + long(surplusPrefix+short("h")+"V"),
}

var usualHeader = contentHeader(0xb080, short("application/json")+long(
	short("x-death")+"A"+long("F"+long(short("count")+"l\x00\x00\x00\x00\x00\x00\x00\x01"+short("queue")+"S"+long("orders")+
		short("reason")+"S"+long("rejected")+short("routing-keys")+"A"+long("S"+long("order.paid"))))+
		short("x-first-death-queue")+"S"+long("orders")+short("x-first-death-reason")+"S"+long("rejected"))+"\x02"+short("id-1"))

var zeroPriorityHeader = contentHeader(0x1800, "\x02\x00")

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get(t *testing.T, channel *amqp.Channel, queue string) (delivery amqp.Delivery) {
	t.Helper()
	testenv.Eventually(t, "a message in "+queue, func() (found bool) {
		var err error
		delivery, found, err = channel.Get(queue, true)
		succeed(t, err)
		return found
	})
	delete(delivery.Headers, "x-delivery-count")
	return delivery
}

func openChannel(t *testing.T, conn *Conn) *amqp.Channel {
	t.Helper()
	channel, err := conn.Channel()
	succeed(t, err)
	return channel
}

func publish(t *testing.T, conn *Conn, m Message, want Outcome) {
	t.Helper()
	succeed(t, conn.Check(&m))
	if got := outcomes(t, conn, func() {}, m); got[0] != want {
		t.Fatalf("the outcome is %v, want %v", got[0], want)
	}
}

// sortedEntries makes content headers comparable, since the library writes a table in any order.
func sortedEntries(t *testing.T, header string) (rest properties, entries []string) {
	t.Helper()
	if !rest.parse([]byte(header)) {
		t.Fatalf("%.100q is malformed", header)
	}
	it := entriesOf(rest.entries())
	for it.next() {
		entries = append(entries, short(string(it.name))+string(it.field))
	}
	rest[propertyHeaders] = nil
	slices.Sort(entries)
	return rest, append(entries, string(it.rest))
}

func wantSameHeader(t *testing.T, got, want string) {
	t.Helper()
	gotRest, gotEntries := sortedEntries(t, got)
	wantRest, wantEntries := sortedEntries(t, want)
	if !cmp.Equal(gotRest, wantRest) || !slices.Equal(gotEntries, wantEntries) {
		t.Errorf("got %.300q, want %.300q", got, want)
	}
}

func TestAnyHeadersAreDeliveredAndCopiedWhole(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		secure, caFile := behindTLS(t, env.AMQPURL)
		conn, raw := connect(t, secure+"?cacertfile="+caFile), env.Witness()
		channel, queue := openChannel(t, conn), env.Queue()
		for name, entries := range oddHeaders {
			t.Log(name)
			header := withHeaders(entries + short("x-error") + "S" + long("boom"))
			raw.Publish("", queue, header)
			want := raw.Get(queue)
			raw.Publish("", queue, header)

			delivery := get(t, channel, queue)
			if delivery.Headers["x-error"] != "boom" || TakeExplicit(delivery.Headers) != "" {
				t.Errorf("%s: a readable header is not in its place, or an imitation is", name)
			}
			publish(t, conn, Message{Key: "nowhere", Publishing: amqp.Publishing{Headers: delivery.Headers}}, Returned)
			publish(t, conn, Message{Key: queue, Publishing: amqp.Publishing{Headers: delivery.Headers}}, Confirmed)

			wantSameHeader(t, raw.Get(queue), want)
		}
	})
}

func TestZeroAndEmptyPropertiesAreCopiedAsTheyAre(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		conn, raw, queue := connect(t, env.AMQPURL), env.Witness(), env.Queue()
		channel := openChannel(t, conn)
		for header, zeroPriority := range map[string]bool{
			zeroPriorityHeader:                true,
			contentHeader(0x1000, "\x02"):     false,
			contentHeader(0x1800, "\x02\x05"): false,
			contentHeader(0xd6ac, "\x00\x00\x02\x00\x00\x00\x00\x00"+short("cluster")): false,
		} {
			raw.Publish("", queue, header)
			want := raw.Get(queue)
			raw.Publish("", queue, header)

			delivery := get(t, channel, queue)
			explicit := TakeExplicit(delivery.Headers)
			if explicit.HasZeroPriority() != zeroPriority || len(delivery.Headers) > 0 {
				t.Errorf("%q arrives as %q and %v", header, explicit, delivery.Headers)
			}
			copied := amqp.Publishing{Headers: amqp.Table{}, DeliveryMode: delivery.DeliveryMode, Priority: delivery.Priority}
			explicit.AddTo(copied.Headers)
			publish(t, conn, Message{Key: queue, Publishing: copied}, Confirmed)

			wantSameHeader(t, raw.Get(queue), want)
		}
	})
}

func TestHeadersLargerThanAFrameArriveAndCanBePacked(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		trace, body := strings.Repeat("t", 130_900), bytes.Repeat([]byte("b"), 2*maxFrameSize)
		route := env.DeadLetters(amqp.Publishing{Headers: amqp.Table{"trace": trace}, Body: body})
		conn := connect(t, env.AMQPURL)
		channel := openChannel(t, conn)

		dead := get(t, channel, route.DLQ)
		if dead.Headers["trace"] != trace || dead.Headers["x-death"] == nil || !bytes.Equal(dead.Body, body) {
			t.Fatal("the message is not whole")
		}
		ZeroPriority.AddTo(dead.Headers)
		copied := amqp.Publishing{Headers: dead.Headers, Body: dead.Body}
		if err := conn.Check(&Message{Publishing: copied}); err == nil || !strings.Contains(err.Error(), "a frame holds 131072") {
			t.Errorf("Check says %v", err)
		}
		publish(t, conn, Message{Key: route.DLQ, Publishing: Pack(copied)}, Confirmed)

		rescued := get(t, channel, route.DLQ)
		Unpack(&rescued)
		if !cmp.Equal(rescued.Headers, dead.Headers) || !bytes.Equal(rescued.Body, body) {
			t.Error("packing has changed the message")
		}
	})
}

func TestForgedTranslationIsRefusedAndNeverMakesABadFrame(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	conn, queue := connect(t, env.AMQPURL), env.Queue()
	notANumber := string(binary.BigEndian.AppendUint64([]byte("d"), math.Float64bits(math.NaN())))
	forged := []amqp.Table{
		{surplusHeader: []byte(surplusPrefix + short("BCC") + "A" + long("S"+long(queue)))},
		{surplusHeader: []byte(surplusPrefix + short("h"))},
		{"h": []byte(surplusPrefix + short("h") + "V")},
	}
	for _, field := range []string{"", "?", "VV", "U\x00\x01", "S\x00\x00\x00\x09short", "A" + long("I\x00"), "F" + long("\x09h"), "A" + long(notANumber)} {
		forged = append(forged, amqp.Table{"h": []any{[]byte(opaquePrefix + field)}})
	}
	for _, headers := range forged {
		m := Message{Key: queue, Publishing: amqp.Publishing{Headers: headers}}
		if conn.Check(&m) == nil {
			t.Errorf("%q passes", headers)
		}
		if got := outcomes(t, conn, func() {}, m); got[0] != Confirmed {
			t.Fatalf("%q, unchecked: %v", headers, got)
		}
		if got := get(t, env.Channel(), queue); !cmp.Equal(got.Headers, headers) {
			t.Errorf("%q arrives as %q", headers, got.Headers)
		}
	}
	everything := Message{Key: queue, Publishing: amqp.Publishing{Headers: amqp.Table{explicitHeader: "\xff\xff\x09cut"}}}
	publish(t, conn, everything, Confirmed)
}

func TestSurplusDoesNotDependOnOrderOrOnPassingHeaders(t *testing.T) {
	t.Parallel()
	surplus := func(entries string) []byte {
		return translatedHeaders(t, withHeaders(entries))[surplusHeader].([]byte)
	}
	last, passing := short("zz")+"V", short("x-delivery-count")+"V"+short("x-warrener-job")+"V"
	if !bytes.Equal(surplus(manyEntries(9000)+last), surplus(passing+last+manyEntries(9000))) {
		t.Error("a redelivered or rotated message would have another checksum")
	}
}

// translatedHeaders decodes what the library would be given, and fails where the library would.
func translatedHeaders(t *testing.T, header string) amqp.Table {
	t.Helper()
	var p properties
	if !p.parse(readAll(t, header)) {
		t.Fatal("the translation is malformed")
	}
	decoder := valueDecoder{valuesLeft: math.MaxInt}
	headers, _ := decoder.decode([]byte("F"+long(string(p.entries()))), 0).(amqp.Table)
	var withinLimits func(value any, depth int) bool
	withinLimits = func(value any, depth int) bool {
		items, isContainer := value.([]any)
		if table, isTable := value.(amqp.Table); isTable {
			items, isContainer = slices.Collect(maps.Values(table)), true
		}
		return !isContainer || depth <= 32 && len(items) <= 8192 &&
			!slices.ContainsFunc(items, func(item any) bool { return !withinLimits(item, depth+1) })
	}
	if decoder.failed || !withinLimits(headers, 0) {
		t.Fatal("the library cannot read the translation")
	}
	return headers
}

func readAll(t *testing.T, stream string) []byte {
	t.Helper()
	read, err := io.ReadAll(&frameReader{from: bufio.NewReaderSize(iotest.HalfReader(strings.NewReader(stream)), 256)})
	succeed(t, err)
	return read
}

func FuzzTranslationIsReadableAndReversible(f *testing.F) {
	for _, entries := range oddHeaders {
		f.Add([]byte(entries), uint8(200))
	}
	for _, field := range []string{"U\x00\x01", "?unknown", "A" + long("V?"), nested(32), nested(33), "x" + long(opaquePrefix)} {
		f.Add([]byte(short("a")+"t\x01"+short("h")+field), uint8(0))
	}
	f.Fuzz(func(t *testing.T, entries []byte, piece uint8) {
		header := contentHeader(0x2800, long(string(entries))+"\x00")
		headers := translatedHeaders(t, header)
		heartbeat := testenv.Frame(8, "")
		// The input is also written as it is, and as a whole frame, which must not cause a panic.
		forBroker(nil, []byte(header))
		forBroker(nil, entries)
		forLibrary(nil, entries)
		if surplus, found := headers[surplusHeader].([]byte); !brokerAccepts(entriesOf(entries)) || found && !isValidSurplus(surplus) {
			return
		}

		var sent bytes.Buffer
		writer := frameWriter{to: bufio.NewWriter(&sent)}
		for part := range slices.Chunk(readAll(t, header+heartbeat), int(piece)+1) {
			_, err := writer.Write(part)
			succeed(t, err)
		}
		succeed(t, writer.to.Flush())
		got, whole := strings.CutSuffix(sent.String(), heartbeat)
		if !whole {
			t.Fatal("the next frame is damaged")
		}
		wantSameHeader(t, got, header)
	})
}

func everyType() amqp.Table {
	return amqp.Table{"": amqp.Table{}, "\xff": []any{
		nil, true, int8(-1), uint8(2), int16(-3), uint16(4), int32(-5), uint32(6), int64(-7), float32(0.1), 0.2,
		amqp.Decimal{Scale: 2, Value: -8}, time.Unix(9, 0), "text", []byte{0xff}, amqp.Table{"k": "v"},
	}}
}

func TestUnpackUndoesPackAndLeavesTheRestAlone(t *testing.T) {
	t.Parallel()
	once := Pack(amqp.Publishing{Headers: everyType(), Body: []byte("body")})
	twice := Pack(once)
	d := amqp.Delivery{Headers: twice.Headers, Body: twice.Body}
	for range 3 {
		Unpack(&d)
	}
	if diff := cmp.Diff(amqp.Delivery{Headers: everyType(), Body: []byte("body")}, d); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	for _, body := range []string{
		"", "V", "F\xff\xff\xff\xff", nested(100), "F" + long(short("h")+"L12345678"), "F" + long(short("BCC")+"V"),
		"F" + long(short("h")+"A"+long(strings.Repeat("V", maxPackedValues))),
	} {
		d := amqp.Delivery{Headers: once.Headers, Body: []byte(body)}
		Unpack(&d)
		if !cmp.Equal(d.Headers, once.Headers) || string(d.Body) != body {
			t.Errorf("%.40q is unpacked", body)
		}
	}
}

func FuzzUnpackedMessageCanBePackedAgain(f *testing.F) {
	f.Add(Pack(amqp.Publishing{Headers: everyType(), Body: []byte("body")}).Body)
	f.Add([]byte(nested(33)))
	f.Fuzz(func(t *testing.T, body []byte) {
		first := amqp.Delivery{Headers: amqp.Table{packedHeader: packedVersion}, Body: body}
		Unpack(&first)
		packed := Pack(amqp.Publishing{Headers: first.Headers, Body: first.Body})
		second := amqp.Delivery{Headers: packed.Headers, Body: packed.Body}
		Unpack(&second)
		if fmt.Sprint(first) != fmt.Sprint(second) { // as text, since NaN equals nothing
			t.Errorf("%v becomes %v", first, second)
		}
	})
}

// relay passes one message's frames through a reader and a writer, as a move does.
func relay(t testing.TB, header string) func() {
	stream := testenv.Frame(1, strings.Repeat("m", 60)) + header + testenv.Frame(3, strings.Repeat("b", 1024))
	source, buffer := strings.NewReader(""), make([]byte, 4096)
	reader, writer := &frameReader{from: bufio.NewReader(source)}, &frameWriter{to: bufio.NewWriter(io.Discard)}
	return func() {
		source.Reset(stream)
		if _, err := io.CopyBuffer(writer, reader, buffer); err != nil {
			t.Fatal(err)
		}
	}
}

func TestUsualMessagesCostTheSocketNoAllocation(t *testing.T) {
	for _, header := range []string{usualHeader, zeroPriorityHeader} {
		if allocations := testing.AllocsPerRun(100, relay(t, header)); allocations > 0 {
			t.Errorf("%q costs %v", header, allocations)
		}
	}
}

func BenchmarkFramesInAndOut(b *testing.B) {
	for name, header := range map[string]string{"dead letter": usualHeader, "priority 0": zeroPriorityHeader} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			pass := relay(b, header)
			for b.Loop() {
				pass()
			}
		})
	}
}
