package jobs

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

// PlanLifetime is how long after its dry run a plan can be started.
const PlanLifetime = 15 * time.Minute

const (
	// Of the plans that one process has made and that have not expired, this many bytes may be one caller's, and everyone's.
	maxCallerPlanBytes = 96 << 20
	maxPlanBytes       = 256 << 20
	// planOverhead is about what a store needs for a plan that names no message.
	planOverhead = 512
	secretBytes  = 16
	idBytes      = len(plan.ID{})
)

// notPlanned are the parameters that say neither which messages are meant nor what is done
// to them, so a real run may differ in them from its dry run. Any other parameter binds.
var notPlanned = slices.Concat(incidental, []string{"dry_run", "plan", "rotate", "force", "rate", "max_destination_depth", "canary"})

var (
	errPlanExpired = protocol.Errorf(protocol.CodePlanExpired, "the plan is more than 15 minutes old, or unknown here").
			WithHint("nothing ran; send the command with `dry_run` for a new plan")
	errOtherCommand = protocol.Errorf(protocol.CodeBadRequest, "the plan was made for another user, method, vhost, target, selection, destination or edit").
			WithHint("send the same command as the dry run, with `plan` in place of `dry_run`; only pacing, `force`, `rotate`, `reason`, `wait` and `progress` may differ")
	errTooManyPlans = protocol.Errorf(protocol.CodeOverloaded, "there is no room for another plan: the dry runs of the last 15 minutes name too many messages").
			WithHint("use the plan of an earlier dry run, select fewer messages, or wait until those plans expire")
)

// planHeader is the start of a stored plan. The IDs of its messages follow.
type planHeader struct {
	Expires  int64 // Unix seconds
	Command  Digest
	Messages uint32
}

var planHeaderBytes = binary.Size(planHeader{})

// planToken is what a caller holds of a plan: where the store has it, and a secret that the store does not have.
type planToken struct {
	position int64
	secret   []byte
}

func (t planToken) String() string {
	return hex.EncodeToString(append(binary.AppendVarint(nil, t.position), t.secret...))
}

func (t planToken) name() Digest { return Sum("plan", string(t.secret)) }

// token returns the command's plan. Its secret is nil if the command has none, or text that no dry run gave.
func (c Command) token() planToken {
	raw, err := hex.DecodeString(strings.TrimSpace(c.plan()))
	position, length := binary.Varint(raw)
	if err != nil || length <= 0 || position < 0 || len(raw) != length+secretBytes {
		return planToken{}
	}
	return planToken{position, raw[length:]}
}

func (c Command) plan() string {
	run, _ := protocol.RunOf(c.Request)
	return run.Plan
}

// SavePlan stores what the dry run c would act on, and returns the text with which the real run names it.
func (s *Jobs) SavePlan(ctx context.Context, c Command, draft *plan.Plan) (string, error) {
	size, now := planHeaderBytes+len(draft.IDs)*idBytes, time.Now()
	if !s.planBudget.spend(c.Caller, size+planOverhead, now) {
		return "", errTooManyPlans
	}
	header := planHeader{now.Add(PlanLifetime).Unix(), digest(c, notPlanned), uint32(len(draft.IDs))}
	data, err := binary.Append(make([]byte, 0, size), binary.BigEndian, header)
	if err != nil {
		return "", err
	}
	for _, id := range draft.IDs {
		data = append(data, id[:]...)
	}
	ctx, cancel := withPatience(ctx)
	defer cancel()
	token := planToken{secret: make([]byte, secretBytes)}
	_, _ = rand.Read(token.secret) // it never fails
	token.position, err = s.History.Store.SavePlan(ctx, token.name(), data)
	if err != nil {
		return "", err
	}
	return token.String(), nil
}

// checkPlan refuses a command whose plan is unknown, too old or another command's. It
// reads only the header, so that a crowd of repeats does not load a large plan once each.
func (s *Jobs) checkPlan(ctx context.Context, c Command) error {
	if c.plan() == "" {
		return nil
	}
	header, _, err := s.readPlan(ctx, c.token(), 0)
	switch {
	case err != nil:
		return err
	case time.Now().Unix() > header.Expires:
		return errPlanExpired
	case header.Command != digest(c, notPlanned):
		return errOtherCommand
	}
	return nil
}

// LoadPlan returns the messages that a started job may act on, or nil if its command has no plan.
func (s *Jobs) LoadPlan(ctx context.Context, c Command) (*plan.Plan, error) {
	if c.plan() == "" {
		return nil, nil
	}
	ctx, cancel := withPatience(ctx)
	defer cancel()
	header, ids, err := s.readPlan(ctx, c.token(), plan.MaxMessages)
	if err != nil {
		return nil, err
	}
	if len(ids) != int(header.Messages)*idBytes {
		return nil, errPlanExpired
	}
	loaded := &plan.Plan{IDs: make([]plan.ID, 0, header.Messages)}
	for id := range slices.Chunk(ids, idBytes) {
		loaded.IDs = append(loaded.IDs, plan.ID(id))
	}
	return loaded, nil
}

func (s *Jobs) readPlan(ctx context.Context, token planToken, messages int) (header planHeader, ids []byte, err error) {
	if token.secret == nil {
		return header, nil, errPlanExpired
	}
	data, err := s.History.Store.LoadPlan(ctx, token.name(), token.position, planHeaderBytes+messages*idBytes)
	if err != nil {
		return header, nil, err
	}
	length, err := binary.Decode(data, binary.BigEndian, &header)
	if err != nil {
		return header, nil, errPlanExpired
	}
	return header, data[length:], nil
}

// planBudget keeps one caller's dry runs from filling the store, and so from pushing out the plans of others.
type planBudget struct {
	mutex    sync.Mutex
	live     []spending // oldest first
	byCaller map[string]int
	total    int
}

type spending struct {
	caller string
	bytes  int
	at     time.Time
}

// spend reports whether the caller has room for a plan, which then counts until it expires.
func (b *planBudget) spend(caller string, bytes int, now time.Time) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for len(b.live) > 0 && now.Sub(b.live[0].at) > PlanLifetime {
		b.count(b.live[0].caller, -b.live[0].bytes)
		b.live = b.live[1:]
	}
	if b.byCaller[caller]+bytes > maxCallerPlanBytes || b.total+bytes > maxPlanBytes {
		return false
	}
	b.count(caller, bytes)
	b.live = append(b.live, spending{caller, bytes, now})
	return true
}

func (b *planBudget) count(caller string, bytes int) {
	b.total += bytes
	b.byCaller[caller] += bytes
	if b.byCaller[caller] == 0 {
		delete(b.byCaller, caller)
	}
}
