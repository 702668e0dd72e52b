package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/warrener/warrener/internal/testenv"
)

func TestWithoutAnAgentTheQuestionAndTheResultNameTheOtherBroker(t *testing.T) {
	t.Parallel()
	u, far := withoutAgent(t, testenv.New(t)), testenv.New(t)
	u.configFile = filepath.Join(t.TempDir(), "config.yaml")
	entry := fmt.Sprintf("brokers: {staging: {amqp_url: %q, management_url: %q}}", far.AMQPURL, far.ManagementURL)
	if err := os.WriteFile(u.configFile, []byte(entry), 0o600); err != nil {
		t.Fatal(err)
	}
	u.Declare("dlq", nil)
	far.Declare("dlq", nil)
	u.Publish("", "dlq", testenv.Messages("a", "b")...)
	there := "dlq in vhost " + far.Vhost + " on broker staging"

	term := u.onTerminal("move dlq --all --to-broker staging --to-queue dlq")
	term.await(`Move 2 messages from dlq in vhost ` + u.Vhost + ` on \S+ to queue ` + there + `\? \[y/N\]`)
	term.pressAndExit("y\n", exitOK)

	term.await(`Moved 2 of(?s:.*)2  to ` + there + `(?s:.*)To undo this`)
	far.WantBodies("dlq", "a", "b")
}
