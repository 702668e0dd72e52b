package trash

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

func TestOneCallerGetsOnlySoManyTrashQueuesForOneSource(t *testing.T) {
	env := testenv.New(t)
	dialer, err := broker.Settings{AmqpURL: env.AMQPURL}.Dialer()
	if err != nil {
		t.Fatal(err)
	}
	management, err := mgmt.New(mgmt.Settings{ManagementURL: env.ManagementURL}, dialer)
	if err != nil {
		t.Fatal(err)
	}
	defer management.Close()
	pool := broker.NewPool(dialer)
	defer pool.Close()
	link := destination.Place{Vhost: env.Vhost, Pool: pool, Management: management, Names: protocol.DefaultNames}.Open(t.Context())
	defer link.Close()

	for i, job := range []struct {
		caller, source string
		refused        bool
	}{{"script", "a", false}, {"script", "a", false}, {"script", "a", true}, {"ann", "a", false}, {"script", "b", false}} {
		bin := NewBin(link, &mgmt.Queue{Name: job.source, Type: mgmt.Classic}, Owner{Job: fmt.Sprint(i), Caller: job.caller}, time.Hour)
		bin.limit = 2

		err := bin.open(t.Context())

		if (err != nil) != job.refused || job.refused && (!errors.Is(err, protocol.CodeUnsupportedQueue) || !protocol.AsError(err).OffersPermanent || bin.declared) {
			t.Errorf("job %d, %+v: got %v", i, job, err)
		}
	}
}
