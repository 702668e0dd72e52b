package mgmt_test

import (
	"errors"
	"testing"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

func connect(t *testing.T, settings mgmt.Settings) *mgmt.Client {
	t.Helper()
	dialer, err := broker.Settings{AmqpURL: "amqp://agent:amqp-secret@127.0.0.1/"}.Dialer()
	if err != nil {
		t.Fatal(err)
	}
	client, err := mgmt.New(settings, dialer)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func wantCode(t *testing.T, err error, code protocol.Code) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Errorf("got the error %v, want %s", err, code)
	}
}
