package amqp10

import (
	"bytes"
	"crypto/sha256"
	"math/rand/v2"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"
)

type newest struct{}

func (newest) AtLeast(int, int) bool { return true }

func encoded(t *testing.T, m *goamqp.Message) []byte {
	t.Helper()
	data, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func sample() *goamqp.Message {
	return &goamqp.Message{
		Properties:            &goamqp.MessageProperties{MessageID: uint64(7), UserID: []byte("ann"), Subject: new("placed")},
		ApplicationProperties: map[string]any{"x-delivery-count": int32(1), "CC": "me", "trace": goamqp.UUID{1}, "keys": []string{"a", "b"}},
		Data:                  [][]byte{[]byte("one"), make([]byte, 300)},
		Footer:                goamqp.Annotations{"x-digest": []byte{1}},
	}
}

func copyOf(m Message) *amqp.Publishing {
	v := m.View
	return &amqp.Publishing{Headers: v.Headers, Body: v.Body, MessageId: v.MessageId, UserId: v.UserId, Type: v.Type}
}

func join(t *testing.T, m Message, out *amqp.Publishing) []byte {
	t.Helper()
	data, err := m.Envelope.Encode(out, false)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestBookkeepingLeavesTheBareMessageAsItWas(t *testing.T) {
	t.Parallel()
	bare := encoded(t, sample())
	m := Decode(bare, newest{})
	out := copyOf(m)
	delete(out.Headers, "x-delivery-count")
	delete(out.Headers, "CC")
	deaths := []any{amqp.Table{
		"queue": "work", "reason": "expired", "count": int64(2), "time": time.Unix(1_700_000_000, 0), "exchange": "shop",
		"routing-keys": []any{"a", "b"}, "original-expiration": "500",
	}}
	out.Headers["x-warrener-job"], out.Headers["x-death"] = "job", deaths

	sent := join(t, m, out)

	if !bytes.HasSuffix(sent, bare) {
		t.Errorf("%x does not end with %x", sent, bare)
	}
	if diff := cmp.Diff(deaths, Decode(sent, newest{}).View.Headers["x-death"]); diff != "" {
		t.Error(diff)
	}
}

func TestHidingTheUserKeepsTheIdentityAndTheOtherProperties(t *testing.T) {
	t.Parallel()
	m := Decode(encoded(t, sample()), newest{})
	out := copyOf(m)
	out.UserId = ""
	again := Decode(join(t, m, out), newest{})

	before, after := sha256.New(), sha256.New()
	m.Envelope.WriteIdentity(before)
	again.Envelope.WriteIdentity(after)
	if described := again.Envelope.Describe(nil); again.View.UserId != "" || described.Subject != "placed" || !bytes.Equal(before.Sum(nil), after.Sum(nil)) {
		t.Errorf("the user is %q and the rest %+v", again.View.UserId, described)
	}
}

func TestTheExchangeAndKeyAreTheBrokersWhateverTheSenderWrote(t *testing.T) {
	t.Parallel()
	var annotations compound
	for _, name := range []string{exchangeAnnotation, routingKeyAnnotation} {
		annotations.add(encodeField(name), encodeField("sender's"), symbol(name), encodeField("broker's"), symbol(name), encodeField("sender's"))
	}
	head := annotations.appendTo(appendDescriptor(nil, sectionAnnotations), codeMap)

	if view := Decode(append(head, encoded(t, sample())...), newest{}).View; view.Exchange != "broker's" || view.RoutingKey != "broker's" {
		t.Errorf("the exchange is the %s and the key the %s", view.Exchange, view.RoutingKey)
	}
}

func TestADamagedMessageOrEnvelopeCausesNoPanic(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	whole, refused := encoded(t, sample()), 0
	for range 20_000 {
		damaged := bytes.Clone(whole[:1+random.IntN(len(whole))])
		for range random.IntN(4) {
			damaged[random.IntN(min(len(damaged), 160))] = byte(random.UintN(256))
		}
		m := Decode(damaged, newest{})
		m.Envelope.Describe(m.View.Body)
		ValueOf(m.View.Body)
		_, _ = m.Envelope.Encode(copyOf(m), false)
		if _, err := Envelope(damaged).Encode(copyOf(m), false); err != nil {
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damaged envelope was refused")
	}
}
