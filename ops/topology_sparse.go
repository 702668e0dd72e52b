package ops

import (
	"context"
	"errors"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const (
	// depthCost is how many queues' depths the broker can add to a listing in the time that it gives one alone.
	depthCost = 16
	// minSaving is how many depths must be spared to pay for a second round of requests.
	minSaving = 250
)

var errNeedsAllDepths = errors.New("the listing has to be read again, with every queue's depth")

// depthChoice decides whether a listing asks for the depths of all queues, or for the few that it needs.
// Which is cheaper shows only once the queues are known, so a listing goes by the last one of its kind.
type depthChoice struct {
	sparse  sync.Map    // the listingKinds that needed few
	allOnly atomic.Bool // the broker has shown that it tells too little otherwise
}

// listingKind is what requests have in common that tend to need about as many depths.
type listingKind struct {
	vhost                   string
	named, deadLettersFirst bool
	pageBits                int
}

func kindOf(request protocol.QueuesRequest) listingKind {
	return listingKind{request.Vhost, request.Name != "", request.DeadLettersFirst, bits.Len(uint(request.PageSize))}
}

func (c *depthChoice) expectsFew(request protocol.QueuesRequest) bool {
	_, sparse := c.sparse.Load(kindOf(request))
	return sparse && !c.allOnly.Load()
}

// learn notes that a request needed so many of the depths of total queues.
func (c *depthChoice) learn(request protocol.QueuesRequest, needed, total int) {
	if total-depthCost*needed >= minSaving {
		c.sparse.Store(kindOf(request), true)
	} else {
		c.sparse.Delete(kindOf(request))
	}
}

// readDepths completes queues from a listing that came without depths.
func (t *Topology) readDepths(ctx context.Context, request protocol.QueuesRequest, queues []*mgmt.Listed) error {
	if !t.depths.expectsFew(request) {
		return errNeedsAllDepths
	}
	err := t.Management.Depths(ctx, queues)
	if errors.Is(err, mgmt.ErrNoDepth) {
		t.depths.allOnly.Store(true)
	}
	if err != nil { // A queue that is gone or down fails here, while a listing makes allowance for it.
		return errNeedsAllDepths
	}
	return nil
}
