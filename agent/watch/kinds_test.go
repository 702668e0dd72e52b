package watch

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/warrener/warrener/protocol"
)

func groupOf(kind string, oldest time.Time) protocol.Group {
	return protocol.Group{Key: []*string{&kind, nil, nil}, Oldest: protocol.At(oldest)}
}

func TestAKindIsNewsUnlessTheQueueHadItBefore(t *testing.T) {
	t.Parallel()
	k, now := &kinds{vhosts: map[string]*vhostKinds{}}, epoch
	want := func(queue string, whole bool, groups []protocol.Group, want ...string) {
		t.Helper()
		var got []string
		for _, group := range k.news(Queue{"/", queue}, groups, whole, now) {
			k.announced(Queue{"/", queue}, group, now)
			got = append(got, kindID(group))
		}
		if !slices.Equal(got, want) {
			t.Errorf("the news of %s is %q, want %q", queue, got, want)
		}
	}
	old, deep, fresh := groupOf("old", epoch.Add(-time.Hour)), groupOf("deep", time.Time{}), groupOf("fresh", epoch.Add(time.Second))

	k.list("/", []string{"dlq"}, map[string][]string{"a": {"dlq"}}, now)
	want("a", false, []protocol.Group{old, fresh}, "fresh")
	want("a", true, []protocol.Group{old, deep, fresh}) // The first reading had not come so far.
	want("a", true, []protocol.Group{groupOf("moved in", epoch.Add(-time.Hour))}, "moved in")

	// A kind that rules take away and that comes back is no news, until it has been away for long.
	now = now.Add(kindMemory - time.Hour)
	want("a", true, []protocol.Group{old})
	now = now.Add(2 * time.Hour)
	want("a", true, []protocol.Group{old, fresh}, "fresh")

	// b has been made since the last listing, and c only newly matches.
	k.list("/", []string{"dlq", "parked"}, map[string][]string{"a": {"dlq"}, "b": {"dlq"}, "c": {"parked"}}, now)
	want("b", true, []protocol.Group{old}, "old")
	want("c", true, []protocol.Group{old})
}

func TestAQueueWithEverMoreKindsCausesNoEndlessNews(t *testing.T) {
	t.Parallel()
	k, queue, announced := &kinds{vhosts: map[string]*vhostKinds{"/": {Patterns: []string{"a"}}}}, Queue{"/", "a"}, 0
	k.list("/", []string{"a"}, map[string][]string{"a": {"a"}}, epoch)
	for reading := range 3 {
		var groups []protocol.Group
		for i := range 600 {
			groups = append(groups, groupOf(strconv.Itoa(reading*600+i), epoch))
		}
		for _, group := range k.news(queue, groups, false, epoch) {
			k.announced(queue, group, epoch)
			announced++
		}
	}
	if announced != protocol.MaxGroups {
		t.Errorf("%d kinds were announced", announced)
	}
	if news := k.news(queue, []protocol.Group{groupOf("after the queue was emptied", epoch)}, true, epoch); len(news) != 1 {
		t.Errorf("the news is %v", news)
	}
}

func TestOnlyTheLargestGroupsGetLabelsAndTheTotalStaysTrue(t *testing.T) {
	t.Parallel()
	counted, depth := tally{groups: map[Group]int{rest: 7}}, 7+1000 // 1,000 were not read
	for i := range 500 {
		counted.groups[Group{strconv.Itoa(i), "rejected"}] = i
		depth += i
	}
	shown := counted.shown(depth)
	for _, count := range shown {
		depth -= count
	}
	if len(shown) != maxGroups+1 || shown[Group{"499", "rejected"}] != 499 || depth != 0 {
		t.Errorf("the groups are %v, which leaves %d", shown, depth)
	}
}
