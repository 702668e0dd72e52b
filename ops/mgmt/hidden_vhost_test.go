package mgmt_test

import (
	"testing"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

func TestVhostThatTheBrokerHidesIsForbiddenAndNotEmpty(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	for url, code := range map[string]protocol.Code{
		env.ManagementURL: protocol.CodeQueueNotFound,
		// This is how RabbitMQ 4.3 answers a user without permissions in the vhost.
		env.RewrittenAPI("Object Not Found", "not_found"): protocol.CodeForbidden,
	} {
		_, err := connect(t, mgmt.Settings{ManagementURL: url}).Queue(t.Context(), env.Vhost, "missing")
		wantCode(t, err, code)
	}
}
