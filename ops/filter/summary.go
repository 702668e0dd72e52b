package filter

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

const (
	maxColumns = 8
	// maxWhereBytes, for all groups together, keeps a reply within the broker's limit even if JSON escapes it all.
	maxWhereBytes = 2 << 20
)

var defaultGroupBy = []string{"origin.queue", "origin.reason", "pattern(origin.error)"}

// Summary counts messages by kind. It serves one goroutine.
type Summary struct {
	groupBy []string
	// byRoute splits the groups whose origin names no queue, or all of Spring's failures would be one group.
	byRoute   bool
	selection []string // the command's where and search, as operands of &&
	columns   []*column
	scope     *scope

	hash   maphash.Hash
	values []ref.Val
	groups ranking
	added  int
}

// NewSummary checks the expressions. Nil and 0 mean the defaults. The selection
// is not applied; its where and search become part of each group's where.
func NewSummary(groupBy []string, maxGroups int, selection protocol.Selection, bodies *body.Decoder) (*Summary, error) {
	byDefault := len(groupBy) == 0
	if byDefault {
		groupBy = defaultGroupBy
	}
	if len(groupBy) > maxColumns {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "group_by has %d expressions; the limit is %d", len(groupBy), maxColumns)
	}
	s := &Summary{groupBy: groupBy, byRoute: byDefault, scope: newScope(bodies), groups: newRanking(cmp.Or(maxGroups, protocol.DefaultMaxGroups))}
	if selection.Where != "" {
		parsed, err := checkWhere(selection.Where)
		if err != nil {
			return nil, err
		}
		s.selection = append(s.selection, parsed.embed(operators.Precedence(operators.LogicalOr)))
	}
	if selection.Search != "" {
		s.selection = append(s.selection, searchCall(selection.Search))
	}
	for i, source := range groupBy {
		column, err := newColumn(fmt.Sprintf("group_by[%d]", i), source, s.scope)
		if err != nil {
			return nil, err
		}
		s.columns = append(s.columns, column)
	}
	if err := s.checkRoom(); err != nil {
		return nil, err
	}
	return s, nil
}

// checkRoom makes sure that the longest and deepest where of a group would compile.
func (s *Summary) checkRoom() error {
	if s.selection == nil && slices.Equal(s.groupBy, defaultGroupBy) {
		return nil
	}
	longest := make([]key, len(s.columns))
	for i := range longest {
		longest[i].digest = strings.Repeat("0", maxLiteralBytes)
	}
	parameter, route := "group_by", (*protocol.Route)(nil)
	if s.byRoute {
		parameter, route = "where", &protocol.Route{Exchange: longest[0].digest, RoutingKey: longest[0].digest}
	}
	if _, err := check(parameter, s.selects(longest, route)); err != nil {
		return badFilter(parameter, "a group's where, which adds to this, would be too long or too deeply nested")
	}
	return nil
}

// Add counts a message, and keeps no reference to it.
func (s *Summary) Add(m *message.Message) {
	s.added++
	s.scope.enter(m)
	defer s.scope.leave()
	defer func() { clear(s.values) }()
	s.hash.Reset()
	s.values = s.values[:0]
	for _, column := range s.columns {
		value := column.value(s.scope)
		if value == nil {
			return
		}
		s.values = append(s.values, value)
		kind, text := identity(value)
		maphash.WriteComparable(&s.hash, [2]int{int(kind), len(text)})
		s.hash.WriteString(text)
	}
	var route *protocol.Route
	if origin := m.Origin(); s.byRoute && origin != nil && origin.Queue == "" {
		route = &protocol.Route{Exchange: origin.Exchange, RoutingKey: origin.RoutingKey}
		maphash.WriteComparable(&s.hash, *route)
	}
	s.groups.add(s.hash.Sum64(), m.FailedAt(), m.Obstacle(), s.values, route)
}

// Result gives the largest groups, largest first.
func (s *Summary) Result() protocol.Summary {
	result := protocol.Summary{GroupBy: s.groupBy, Groups: []protocol.Group{}, Other: s.added}
	room := maxWhereBytes
	for _, leader := range s.groups.largest() {
		tally := s.groups.tallies[leader.hash]
		group := protocol.Group{Count: tally.count, Where: s.selects(leader.keys, leader.route)}
		room -= len(group.Where)
		if room < 0 {
			break
		}
		if route := leader.route; route != nil && *route != (protocol.Route{}) {
			group.Route = &protocol.Route{Exchange: keyText(route.Exchange), RoutingKey: keyText(route.RoutingKey)}
		}
		group.Oldest, group.Newest = tally.span()
		if tally.skipped > 0 {
			group.Skipped, group.SkipReason = int(tally.skipped), s.groups.reasons[tally.reason]
		}
		for _, key := range leader.keys {
			group.Key = append(group.Key, key.text)
		}
		result.Groups = append(result.Groups, group)
		result.Other -= group.Count
	}
	return result
}

func (s *Summary) selects(keys []key, route *protocol.Route) string {
	terms := slices.Clone(s.selection)
	for i, column := range s.columns {
		terms = append(terms, column.selects(keys[i]))
	}
	if route != nil {
		terms = append(terms, textEquals("origin.exchange", route.Exchange), textEquals("origin.routing_key", route.RoutingKey))
	}
	return strings.Join(terms, " && ")
}

func textEquals(field, text string) string {
	return (&column{bare: field, operand: field}).selects(newKey(types.String(text)))
}
