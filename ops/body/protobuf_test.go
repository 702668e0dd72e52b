package body

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const orderFile = `name: "order.proto" package: "shop" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
	enum_type {name: "State" value {name: "NEW" number: 0} value {name: "PAID" number: 1}}
	message_type {name: "Order"
		field {name: "order_id" number: 1 type: TYPE_INT64}
		field {name: "note" number: 2 type: TYPE_STRING}
		field {name: "parts" number: 3 type: TYPE_MESSAGE type_name: ".shop.Order" label: LABEL_REPEATED}
		field {name: "state" number: 4 type: TYPE_ENUM type_name: ".shop.State"}
		field {name: "at" number: 5 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp"}}`

func writeSet(t *testing.T, withImports bool) string {
	t.Helper()
	set := &descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{{}}}
	if withImports {
		set.File = append(set.File, protodesc.ToFileDescriptorProto(timestamppb.File_google_protobuf_timestamp_proto))
	}
	parseErr := prototext.Unmarshal([]byte(orderFile), set.File[0])
	content, err := proto.Marshal(set)
	path := filepath.Join(t.TempDir(), "orders.binpb")
	if err := errors.Join(parseErr, err, os.WriteFile(path, content, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func orderDecoder(t *testing.T) *Decoder {
	t.Helper()
	schemas, err := LoadSchemas([]string{writeSet(t, true), writeSet(t, true)})
	if err != nil {
		t.Fatal(err)
	}
	return NewDecoder(schemas)
}

func order(stored string) *amqp.Delivery {
	return &amqp.Delivery{ContentType: "application/x-protobuf", Type: "shop.Order", Body: []byte(stored)}
}

const wireOrder = "\x08\x81\x80\x80\x80\x80\x80\x80\x10" + "\x12\x02hi" + "\x1a\x02\x20\x01" + "\x2a\x02\x08\x01"

func TestProtobufIsReadByItsTypeOrElseByNumber(t *testing.T) {
	t.Parallel()
	decoder := orderDecoder(t)
	const named = `{"order_id":9007199254740993,"note":"hi","parts":[{"order_id":0,"note":"","parts":[],"state":"PAID"}],"state":"NEW","at":"1970-01-01T00:00:01Z"}`
	const numbered = `{"1":9007199254740993,"2":"hi","3":{"4":1},"5":{"1":1}}`
	for _, c := range [][3]string{
		{"application/x-protobuf", "shop.Order", named},
		{"application/octet-stream", "type.googleapis.com/shop.Order", named},
		{`application/vnd.google.protobuf; messageType="shop.Order"`, "order.created", named},
		{"application/protobuf", "shop.Other", numbered},
	} {
		if got, err := decoder.Delivered(&amqp.Delivery{ContentType: c[0], Type: c[1], Body: []byte(wireOrder)}).Text(); got != c[2] {
			t.Errorf("%s: got %s, %v", c[0], got, err)
		}
	}
	written, err := decoder.Delivered(order(wireOrder)).Encode(strings.Replace(named, "hi", "ho", 1))
	if string(written) != strings.Replace(wireOrder, "hi", "ho", 1) {
		t.Errorf("an edit gives %q, %v", written, err)
	}
}

func TestAFieldThatTheDescriptorLacksIsShownAndNeverDropped(t *testing.T) {
	t.Parallel()
	opened := orderDecoder(t).Delivered(order("\x4a\x07keep-me"))
	text, _ := opened.Text()
	if _, err := opened.Encode(text); !strings.HasSuffix(text, `"9":"keep-me"}`) || !errors.Is(err, ErrUnwritable) {
		t.Errorf("got %s and %v", text, err)
	}
}

func TestProtobufPastALimitIsUnreadable(t *testing.T) {
	t.Parallel()
	deep := []byte("\x08\x01")
	for range 100 {
		deep = protowire.AppendBytes([]byte{0x1a}, deep)
	}
	for _, stored := range []string{string(deep), strings.Repeat("\x1a\x00", 1<<20+1)} {
		for _, decoder := range []*Decoder{orderDecoder(t), NewDecoder(nil)} {
			if _, err := decoder.Delivered(order(stored)).Text(); !errors.Is(err, errProtobufTooComplex) {
				t.Errorf("%d bytes give %v", len(stored), err)
			}
		}
	}
}

func TestAWrongDescriptorSetSaysHowToMakeOne(t *testing.T) {
	t.Parallel()
	for _, path := range []string{writeSet(t, false), "protobuf_test.go"} {
		if _, err := LoadSchemas([]string{path}); err == nil || !strings.Contains(err.Error(), "--include_imports") {
			t.Errorf("%s gives %v", path, err)
		}
	}
}
