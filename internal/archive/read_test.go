package archive

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// readAll decodes every message, or gives the first error after its place.
func readAll(pieces iter.Seq[*Piece]) (messages []protocol.Message, losses []Loss, failure string) {
	for saved := range Messages(pieces) {
		if saved.Err != nil {
			return nil, nil, fmt.Sprintf("%s: %s; %s", saved.Place, protocol.AsError(saved.Err).Message, protocol.AsError(saved.Err).Hint)
		}
		messages, losses = append(messages, saved.Message), append(losses, saved.Loss)
	}
	return messages, losses, ""
}

func inFile(text string) iter.Seq[*Piece] {
	return func(yield func(*Piece) bool) { Pieces(strings.NewReader(text))(yield) }
}

func inFolder(t *testing.T, files map[string]string, open string) iter.Seq[*Piece] {
	t.Helper()
	folder := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	entries, err := Folder(filepath.Join(folder, open))
	if err != nil || entries == nil {
		t.Fatalf("not read as a folder: %v", err)
	}
	return entries
}

func wantBodies(t *testing.T, entries iter.Seq[*Piece], want ...string) {
	t.Helper()
	messages, _, failure := readAll(entries)
	var got []string
	for _, m := range messages {
		got = append(got, string(m.Body))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s\n%.2000s", failure, diff)
	}
}

func exported(body string) string { return fmt.Sprintf(`{"warrener_export":1,"body":%q}`, body) }

func indented(text string) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(text), "", "  "); err != nil {
		panic(err)
	}
	return out.String()
}

func TestAnExportIsReadInEveryLayoutAndHoweverReadsAreCut(t *testing.T) {
	bodies := []string{`{"a":"}\"{"}`, `ends with \`, "é\n]"}
	a, b, c := exported(bodies[0]), exported(bodies[1]), exported(bodies[2])
	array := "[" + a + "," + b + "," + c + "]"
	for name, text := range map[string]string{
		"lines": a + "\n" + b + "\r\n\n" + c, "CR alone": a + "\r" + b + "\r" + c, "joined": a + b + "\n\uFEFF" + c,
		"jq .": indented(a) + "\n" + indented(b) + "\n" + indented(c), "jq -s": indented(array), "array": array,
		"clean lines": a + "\n" + b + "\r\n" + c + "\n", "no line ends": a + b + c, "lines, then an array": a + "\n[\n" + b + ",\n" + c + "\n]",
		"a line broken after an object": strings.Replace(a, `"body"`, "\"properties\":{}\n,\"body\"", 1) + "\n" + b + "\n" + c,
		"joined arrays":                 "[" + a + "]\n[]\n[" + b + "," + c + "]",
	} {
		t.Run(name, func(t *testing.T) {
			wantBodies(t, inFile(text), bodies...)
			wantBodies(t, Pieces(iotest.OneByteReader(strings.NewReader(text))), bodies...)
		})
	}
}

func TestMessagesOfAnyLengthAreReadWhole(t *testing.T) {
	var bodies, lines []string
	for _, length := range []int{1, 4094, 4095, 4096, 2, 300_000, 3, 70_000} {
		bodies = append(bodies, strings.Repeat("x", length))
		lines = append(lines, exported(bodies[len(bodies)-1]))
	}
	wantBodies(t, inFile(strings.Join(lines, "\r\n")), bodies...)
}

func TestBase64MayBeWrapped(t *testing.T) {
	wantBodies(t, inFile(`{"warrener_export":1,"amqp10":{"sections":"AFN1\nUAE="},"body_encoding":"base64","body":"YQ\n=="}`), "a")
}

type noParts struct{}

func (noParts) Body() bool              { return false }
func (noParts) Headers() bool           { return false }
func (noParts) Header(_, _ []byte) bool { return false }

func TestHeadersThatAreNoObjectAreRefusedEvenIfNoneIsNeeded(t *testing.T) {
	const line = `{"warrener_export":1,"requeue":"ok","body":"","headers":%s}` + "\n"
	for piece := range inFile(fmt.Sprintf(line+line, "null", `"{}"`)) {
		err := piece.Each(&protocol.ExportReader{Parts: noParts{}}, func(*protocol.Message, []byte) {})
		if err == nil || protocol.AsError(err).Message != "line 2: headers must be an object" {
			t.Errorf("got %v", err)
		}
	}
}

// endless repeats a text, and counts what has been taken.
type endless struct {
	text  string
	taken int
}

func (e *endless) Read(into []byte) (int, error) {
	n := copy(into, e.text[e.taken%len(e.text):])
	e.taken += n
	return n, nil
}

func TestAFileIsReadOnlyAFewPiecesAheadAndInOrder(t *testing.T) {
	message := exported(strings.Repeat("a", 10_000))
	for start, item := range map[string]string{"[": message + ",", "": message + "\n"} {
		items, count := &endless{text: item}, 0
		for saved := range Messages(Pieces(io.MultiReader(strings.NewReader(start), items))) {
			count++
			if saved.Err != nil || saved.Number != count || start == "" && saved.Line != count {
				t.Fatalf("message %d is given as %+v: %v", count, saved.Place, saved.Err)
			}
			if count == 200 {
				break
			}
		}
		if ahead := items.taken - 200*len(item); ahead < 0 || ahead > 6*pieceBytes {
			t.Errorf("after %q, %d bytes were read ahead", start, ahead)
		}
	}
}

const (
	managementProperties = `"message_id":"m1","delivery_mode":2,"timestamp":1772600767`
	managementHeaders    = `{"n":7,"x-death":[{"count":2,"queue":"work","time":1772600767}]}`
	goHeaders            = `{"n":7,"x-death":[{"count":2,"queue":"work","time":"2026-03-04T06:06:07+01:00"}]}`
	managementJSON       = `{"payload_bytes":6,"redelivered":true,"exchange":"dlx","routing_key":"k","message_count":0,"properties":{` +
		managementProperties + `,"cluster_id":"c","headers":` + managementHeaders + `},"payload":"a\n é ","payload_encoding":"string"}`
	rabtapJSON = `{"Headers":` + goHeaders + `,"ContentType":"","DeliveryMode":2,"Priority":0,"MessageID":"m1",
		"Timestamp":"2026-03-04T06:06:07+01:00","DeliveryTag":1,"Exchange":"dlx","RoutingKey":"k",
		"XRabtapReceivedTimestamp":"2027-01-01T00:00:00.5Z","Body":"YQogw6k="}`
	dumpQueueJSON = `{"headers":` + goHeaders + `,"properties":{"delivery_mode":2,"exchange":"dlx","message_id":"m1","priority":0,
		"routing_key":"k","timestamp":"2026-03-04 01:36:07 -0330 -0330"}}`
	table = `┌─┬─┐
│ payload_bytes │ redelivered │ exchange │ routing_key │ message_count │ properties │ payload │ payload_encoding │
├─┼─┤
│ 5 │ true │ dlx │ k │ 0 │ delivery_mode: 2 │ a     │ string │
│   │      │     │   │   │ headers: ` + managementHeaders + ` │  é    │        │
│   │      │     │   │   │ message_id: "m1" │       │        │
│   │      │     │   │   │ timestamp: 1772600767 │       │        │
│   │      │     │   │   │                  │       │        │
└─┴─┘
`
)

func TestEveryToolsDumpGivesTheSameDeadLetterAndSaysWhatItLost(t *testing.T) {
	const body = "a\n é"
	management := strings.NewReplacer(`"payload_bytes":6`, `"payload_bytes":5`, "é ", "é").Replace(managementJSON)
	rabtapRaw := map[string]string{"rabtap-17.json": strings.Replace(rabtapJSON, "YQogw6k=", "", 1), "rabtap-17.dat": body}
	at := time.Unix(1772600767, 0)
	want := protocol.Message{
		Exchange: "dlx", RoutingKey: "k", Body: []byte(body), Size: len(body),
		Properties: protocol.Properties{MessageID: "m1", DeliveryMode: 2, RawTimestamp: at.Unix()},
		Headers:    amqp.Table{"n": int64(7), "x-death": []any{amqp.Table{"count": int64(2), "queue": "work", "time": at}}},
	}
	for name, test := range map[string]struct {
		entries iter.Seq[*Piece]
		loss    Loss
	}{
		"management API":      {inFile("[" + management + "]"), managementLoss},
		"rabbitmqadmin 1":     {inFile(indented("[" + management + "]")), managementLoss},
		"rabbitmqadmin 2":     {inFile(table), managementLoss},
		"rabtap":              {inFile(rabtapJSON), rabtapLoss},
		"rabtap's folder":     {inFolder(t, map[string]string{"rabtap-17.json": rabtapJSON}, ""), rabtapLoss},
		"rabtap's raw folder": {inFolder(t, rabtapRaw, ""), rabtapLoss},
		"one raw file":        {inFolder(t, rabtapRaw, "rabtap-17.json"), rabtapLoss},
		"rabbitmq-dump-queue": {inFolder(t, map[string]string{"msg-0000": body, "msg-0000-headers+properties.json": dumpQueueJSON}, ""), dumpQueueLoss},
	} {
		messages, losses, failure := readAll(test.entries)
		if len(messages) != 1 || losses[0] != test.loss {
			t.Fatalf("%s: %d messages, with the losses %q: %s", name, len(messages), losses, failure)
		}
		got := messages[0]
		if stamp := got.Properties.Timestamp; stamp != nil {
			got.Properties.Timestamp, got.Properties.RawTimestamp = nil, stamp.Unix()
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestWhatAToolWritesForNothingIsNothing(t *testing.T) {
	messages, _, failure := readAll(inFile(`{"properties":[],"payload":"","payload_encoding":"base64"}
		{"RoutingKey":"","Timestamp":"0001-01-01T00:00:00Z","Body":null}`))
	if len(messages) != 2 {
		t.Fatal(failure)
	}
	for _, m := range messages {
		if m.Properties != (protocol.Properties{}) || len(m.Headers)+len(m.Body) > 0 {
			t.Errorf("got %+v", m)
		}
	}
}

func TestAFolderIsReadInTheOrderOfItsNumbers(t *testing.T) {
	entries := inFolder(t, map[string]string{"msg-10000": "c", "msg-9999": "", "msg-0002": "a", "notes.txt": "no message"}, "")
	wantBodies(t, entries, "a", "", "c")
	if _, losses, _ := readAll(entries); losses[0] != bodyOnlyLoss {
		t.Errorf("the loss is %q", losses[0])
	}
}

func TestADumpThatIsNotWholeIsRefusedAtItsPlace(t *testing.T) {
	good, bodiless := exported("a"), strings.Replace(rabtapJSON, "YQogw6k=", "", 1)
	for want, entries := range map[string]iter.Seq[*Piece]{
		"message 2, line 1: the payload is truncated":       inFile("[" + good + "," + strings.Replace(managementJSON, ":6,", ":50000,", 1) + "]"),
		"line 4: the payload is truncated":                  inFile(strings.Replace(table, "│ 5 │", "│ 6 │", 1)),
		"message 2, line 2: the file ends before its array": inFile("[" + good + ",\n"),
		"line 4: the file ends before its table":            inFile(table[:strings.Index(table, tableEnd)]),
		"line 4: it does not have the 8 columns":            inFile(strings.Replace(table, "é", "│", 1)),
		"line 2: not valid JSON":                            inFile(good + "\n" + good[:10] + "\n" + good),
		"message 3, line 2: not valid JSON":                 inFile(good + "\n" + good + `{"body":}` + "\n" + good),
		`line 1: "body" is given twice`:                     inFile(strings.Replace(good, "}", `,"body":"b"}`, 1)),
		`line 1: "/body" has a \u escape`:                   inFile(strings.Replace(good, `"a"`, `"\udce9"`, 1)),
		"line 1: it is a table that does not hold whole":    inFile("+-------------+\n| routing_key |"),
		`line 1: it has "RoutingKey"`:                       inFile(`{"RoutingKey":"k","Message":"{}"}`),
		"msg-0000: the file with its body is missing":       inFolder(t, map[string]string{"msg-0000-headers+properties.json": dumpQueueJSON}, ""),
		"msg-0001: not valid JSON":                          inFolder(t, map[string]string{"msg-0001": "a", "msg-0001-headers+properties.json": ""}, ""),
		"rabtap-2: the file with its body is missing":       inFolder(t, map[string]string{"rabtap-1.json": bodiless, "rabtap-1.dat": "a", "rabtap-2.json": bodiless}, ""),
		"rabtap-1: its .json file is missing":               inFolder(t, map[string]string{"rabtap-1.dat": "a"}, ""),
	} {
		if _, _, failure := readAll(entries); !strings.HasPrefix(failure, want) {
			t.Errorf("got %q, want %q", failure, want)
		}
	}
}
