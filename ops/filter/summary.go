package filter

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types/ref"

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
	where   string // the command's, ready to be followed by &&
	columns []*column
	scope   *scope

	hash   maphash.Hash
	values []ref.Val
	groups ranking
	added  int
}

// NewSummary checks the expressions. Nil and 0 mean the defaults. The command's
// where is not applied; it becomes part of each group's where.
func NewSummary(groupBy []string, maxGroups int, where string) (*Summary, error) {
	if len(groupBy) == 0 {
		groupBy = defaultGroupBy
	}
	if len(groupBy) > maxColumns {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "group_by has %d expressions; the limit is %d", len(groupBy), maxColumns)
	}
	s := &Summary{groupBy: groupBy, scope: newScope(), groups: newRanking(cmp.Or(maxGroups, protocol.DefaultMaxGroups))}
	if where != "" {
		parsed, err := check("where", where)
		if err != nil {
			return nil, err
		}
		s.where = parsed.embed(operators.Precedence(operators.LogicalOr))
	}
	for i, source := range groupBy {
		column, err := newColumn(fmt.Sprintf("group_by[%d]", i), source, &s.scope.budget)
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
	if s.where == "" && slices.Equal(s.groupBy, defaultGroupBy) {
		return nil
	}
	longest := make([]key, len(s.columns))
	for i := range longest {
		longest[i].digest = strings.Repeat("0", maxLiteralBytes)
	}
	if _, err := check("where", s.selects(longest)); err != nil {
		return badFilter("group_by", "a group's where, which adds to these expressions, would be too long or too deeply nested")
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
	s.groups.add(s.hash.Sum64(), failedAt(m), s.values)
}

func failedAt(m *message.Message) *protocol.Time {
	if origin := m.Origin(); origin != nil && origin.Time != nil {
		return origin.Time
	}
	return protocol.At(m.Timestamp)
}

// Result gives the largest groups, largest first.
func (s *Summary) Result() protocol.Summary {
	result := protocol.Summary{GroupBy: s.groupBy, Groups: []protocol.Group{}, Other: s.added}
	room := maxWhereBytes
	for _, leader := range s.groups.largest() {
		tally := s.groups.tallies[leader.hash]
		group := protocol.Group{Count: tally.count, Where: s.selects(leader.keys)}
		if room -= len(group.Where); room < 0 {
			break
		}
		group.Oldest, group.Newest = tally.span()
		for _, key := range leader.keys {
			group.Key = append(group.Key, key.text)
		}
		result.Groups = append(result.Groups, group)
		result.Other -= group.Count
	}
	return result
}

func (s *Summary) selects(keys []key) string {
	var terms []string
	if s.where != "" {
		terms = append(terms, s.where)
	}
	for i, column := range s.columns {
		terms = append(terms, column.selects(keys[i]))
	}
	return strings.Join(terms, " && ")
}
