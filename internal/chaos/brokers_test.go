package chaos

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func init() {
	drain := &operation{name: "move to another broker", does: moves, every: 1, send: moveAway, prepare: nameBroker}
	half := &operation{name: "move half to another broker and rotate the rest", does: moves, every: 2, send: moveAway, prepare: nameBroker, rotates: true}
	faults = append(faults,
		&fault{name: "link to another broker cut", weight: 10, on: common, strike: cut(farLink), only: drain},
		&fault{name: "link to another broker cut while rotating", weight: 4, on: common, strike: cut(farLink), only: half},
		&fault{name: "link to another broker stalled", weight: 4, on: common, strike: stall(farLink), only: drain, heartbeat: true},
		&fault{name: "agent killed between brokers", weight: 6, on: common, strike: killAgent, only: drain},
	)
}

// nameBroker has a second vhost stand for the other broker. The agent reaches it through the trial's proxy too.
func nameBroker(t *trial) {
	t.far = testenv.New(t)
	t.far.QueueType = t.env.QueueType
	url := strings.Replace(strings.TrimPrefix(t.settings[0], "WARRENER_AMQP_URL="), t.env.Vhost, t.far.Vhost, 1)
	file := filepath.Join(t.TempDir(), "config.yaml")
	t.must(os.WriteFile(file, fmt.Appendf(nil, "brokers: {new: {amqp_url: %q, management_url: %q}}", url, t.management.URL), 0o600))
	t.settings = append(t.settings, "WARRENER_CONFIG_FILE="+file)
}

func moveAway(ctx context.Context, t *trial, selection protocol.Selection, pacing protocol.Pacing) (protocol.Counts, error) {
	request := protocol.MoveRequest{Selection: selection, ToBroker: "new", ToQueue: destination, Pacing: pacing}
	return client.Call(ctx, t.client, protocol.MessagesMove, source, request, withProgress)
}

// farLink is the connection that carries the copies. It is open before the first message is taken.
func farLink(t *trial) *testenv.ProxyConn {
	conns := t.named("operation", 2)
	i := slices.IndexFunc(conns, func(c *testenv.ProxyConn) bool { return c.OpenedWith(t.far.Vhost) })
	if i < 0 {
		t.Fatal("the job has no connection to the other broker")
	}
	return conns[i]
}
