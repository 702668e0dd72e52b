package protocol

import (
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestEveryAMQP10PartOfAListedMessageCanBeSentBack(t *testing.T) {
	at, texts := At(time.Unix(1_700_000_000, 0)), map[string]string{"name": "text"}
	parts := AMQP10{
		Sections: []byte{0, 0x53, 0xff}, Checksum: "sum", To: "to", Subject: "subject", ReplyTo: "reply", MessageID: "7", MessageIDType: "ulong",
		CorrelationID: "8", CorrelationIDType: "string", CreationTime: at, AbsoluteExpiryTime: at, GroupID: "group", GroupSequence: new(uint32(1 << 31)),
		ReplyToGroupID: "others", BodyType: "data", ApplicationProperties: texts, Footer: texts,
	}
	for field, value := range reflect.ValueOf(parts).Fields() {
		if value.IsZero() {
			t.Errorf("the test leaves out %s", field.Name)
		}
	}

	for _, codec := range []Codec{JSON, Msgpack} {
		encoded, err := codec.Marshal(PublishRequest{Messages: []Message{{AMQP10: &parts}}})
		if err != nil {
			t.Fatal(err)
		}
		var got PublishRequest
		if err := codec.Decode(encoded, &got); err != nil {
			t.Fatalf("%s: %v", codec, err)
		}
		if diff := cmp.Diff(&parts, got.Messages[0].AMQP10); diff != "" {
			t.Errorf("%s (-want +got):\n%s", codec, diff)
		}
	}
}
