package main

import (
	"strings"
	"testing"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

func TestEachMessageArrivesWhereItWasExplained(t *testing.T) {
	env := testenv.New(t)
	agenttest.Start(t, env)
	var out strings.Builder
	if err := run(t.Context(), client.Config{URL: env.AMQPURL}, &out); err != nil {
		t.Fatal(err)
	}
	const want = `direct   explained [example.eu], arrived in [example.eu]
fanout   explained [example.eu example.us], arrived in [example.eu example.us]
topic    explained [example.eu example.us], arrived in [example.eu example.us]
headers  explained [example.us], arrived in [example.us]
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}
