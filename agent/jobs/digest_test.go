package jobs

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

func commandFor(request any) Command {
	return Command{Spec: protocol.MessagesMove.Spec, Caller: "ops", Vhost: "/", Target: "dlq", Request: request, MessageID: "id"}
}

func TestStoredDigestsOfEveryVersionStillMatch(t *testing.T) {
	c := commandFor(protocol.MoveRequest{
		Scope: protocol.Scope{Vhost: "left out"}, Run: protocol.Run{Progress: true}, Selection: protocol.Selection{Where: "size < 5"},
		ToQueue: "q", Pacing: protocol.Pacing{Rate: 1e-3},
		Edit: protocol.Edit{Body: new("\xff\u2028é"), SetHeaders: protocol.Headers{"z": json.Number("1.50"), "\xfe": []byte{1}}},
	})
	publish := commandFor(protocol.PublishRequest{Messages: []protocol.Message{{RoutingKey: "k", Body: []byte("b"), Headers: amqp.Table{"n": int32(1)}}}})
	for _, stored := range []struct {
		command    Command
		version    uint8
		parameters Digest
	}{
		{c, 0, Sum("messages.move", "/", "dlq",
			`{"body":"\ufffd\u2028é","rate":0.001,"set_headers":{"z":1.50,"\ufffd":"AQ=="},"to_queue":"q","where":"size < 5"}`)},
		{publish, 0, Sum("messages.move", "/", "dlq", `{"messages":[{"exchange":"","routing_key":"k","redelivered":false,"properties":{},`+
			`"headers":{"n":1},"types":{"/headers/n":"int32"},"body":"b","body_encoding":"text","size":0,"truncated":false}]}`)},
		{c, 2, hexDigest(t, "f95855023b0e65fe77a535b9286aaf26")},
		{publish, 2, hexDigest(t, "c5be61d4b18c91b6818d8f08d8a067f9")},
	} {
		earlier := &Earlier{Identity: Identity{Key: Sum("ops", "id"), Parameters: stored.parameters, DigestVersion: stored.version}}
		if err := checkRepeat(stored.command, earlier); err != nil {
			t.Errorf("version %d: %v; the digest is now %x", stored.version, err, digest(stored.command, incidental))
		}
		if err := checkRepeat(commandFor(protocol.MoveRequest{}), earlier); !errors.Is(err, protocol.CodeBadRequest) {
			t.Errorf("version %d takes another command for a repeat: %v", stored.version, err)
		}
	}
}

func hexDigest(t *testing.T, text string) (d Digest) {
	if err := d.UnmarshalText([]byte(text)); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestParametersThatDifferInAnyByteOrTypeHaveDifferentDigests(t *testing.T) {
	var requests []any
	for _, text := range []string{"\xfe", "\xff", "\uFFFD"} {
		requests = append(requests,
			protocol.MoveRequest{ToQueue: text}, protocol.MoveRequest{ToRoutingKey: &text},
			protocol.MoveRequest{Selection: protocol.Selection{Where: text}}, protocol.MoveRequest{Edit: protocol.Edit{Body: &text}},
			protocol.MoveRequest{Edit: protocol.Edit{RemoveHeaders: []string{text}}}, protocol.MoveRequest{Edit: protocol.Edit{SetHeaders: protocol.Headers{text: true}}},
			protocol.PublishRequest{Messages: []protocol.Message{{Body: []byte(text)}}})
	}
	for _, value := range []any{"\xfe", "\xff", "AQ==", []byte{1}, "\x01", 1, 1.0, "1", nil, []any{}, []any{nil}, map[string]any{}, math.MaxInt64} {
		requests = append(requests, protocol.MoveRequest{Edit: protocol.Edit{SetHeaders: protocol.Headers{"h": value}}})
	}
	requests = append(requests, protocol.MoveRequest{}, protocol.MoveRequest{ToExchange: new("")})

	seen := map[Digest]string{}
	for _, request := range requests {
		parameters, text := identify(commandFor(request)).Parameters, fmt.Sprintf("%#v", request)
		if other, taken := seen[parameters]; taken {
			t.Errorf("one digest for %s and %s", other, text)
		}
		seen[parameters] = text
	}
}

func TestEncodingChangesNoDigest(t *testing.T) {
	parameters := map[string]any{
		"first": fmt.Sprintf("%064d", 0), "to_queue": "q", "rate": 2, "canary": map[string]any{"count": 1, "wait": "1s"},
		"set_headers": map[string]any{"n": 300, "f": 1.5, "list": []any{1, "a"}},
	}
	digests := map[Digest]bool{}
	for _, codec := range []protocol.Codec{protocol.JSON, protocol.Msgpack} {
		var request protocol.MoveRequest
		body, err := codec.Marshal(parameters)
		if err := errors.Join(err, codec.Decode(body, &request)); err != nil {
			t.Fatal(err)
		}
		digests[digest(commandFor(request), incidental)] = true
	}
	if len(digests) != 1 {
		t.Error("JSON and msgpack give different digests")
	}
}
