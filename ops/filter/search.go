package filter

import (
	"bytes"
	"encoding/binary"
	"html"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/tidwall/gjson"
	"golang.org/x/text/cases"
	"golang.org/x/text/transform"

	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// search looks for plain text, in any letter case, in what a list shows of a message.
// A match never spans two values.
type search struct {
	needle []byte // with its case folded
	folder cases.Caser
	read   int // bytes looked at in the latest message

	copied, folded []byte // are reused from one value to the next
}

func newSearch(text string) *search {
	s := &search{folder: cases.Fold()}
	s.lookFor(text)
	return s
}

func (s *search) lookFor(text string) {
	s.needle = append(s.needle[:0], s.fold(protocol.TrimSearch(text))...)
}

// finds reports whether m has the text. With false, an error says that its body could only be searched as it is stored.
func (s *search) finds(m *message.Message, bodies *body.Decoder) (bool, error) {
	s.read = 0
	if s.in(m.RoutingKey) || s.inProperties(m) || s.inHeaders(m.Headers) {
		return true, nil
	}
	opened := bodies.Delivered(&m.Delivery)
	text, err := opened.Text()
	if err == nil && (s.in(text) || s.inEscapes(text, opened.Format())) {
		return true, nil
	}
	// Compressed or packed bytes can spell a few digits by chance, and whoever reads the decoded text would not see why.
	shownAsStored := err != nil || text != string(m.Body) && utf8.Valid(m.Body)
	if shownAsStored && s.in(string(m.Body)) {
		return true, nil
	}
	return false, err
}

func (s *search) inProperties(m *message.Message) bool {
	for _, field := range records[propertiesType] {
		if value := field.read(m); value != field.absent && s.inValue(value.Value(), false) {
			return true
		}
	}
	a := m.AMQP10()
	return a != nil && (s.in(a.Subject) || s.in(a.To) || s.in(a.ReplyToGroupID))
}

// The headers that hold what a publisher or the broker wrote, after Warrener moved it aside.
var movedAside = []string{protocol.HeaderOriginalDeath, protocol.HeaderOriginalCC, protocol.HeaderOriginalUserID}

func (s *search) inHeaders(headers amqp.Table) bool {
	for name, value := range headers {
		// Warrener's marks and the broker's counters can change between a preview and its job, and a job's id is random.
		if message.IsDeliveryHeader(name) || strings.HasPrefix(name, "x-warrener-") && !slices.Contains(movedAside, name) {
			continue
		}
		// Every dead letter has the same names in its history, so "queue" or "time" would select them all.
		withNames := !slices.Contains(movedAside, name) && name != "x-death" &&
			!strings.HasPrefix(name, "x-first-death-") && !strings.HasPrefix(name, "x-last-death-")
		if withNames && s.in(name) || s.inValue(value, withNames) {
			return true
		}
	}
	return false
}

func (s *search) inValue(value any, withNames bool) bool {
	switch v := value.(type) {
	case nil:
		return false
	case string:
		return utf8.ValidString(v) && s.in(v)
	case []byte:
		return s.inValue(string(v), withNames)
	case time.Time:
		return s.in(v.UTC().Format(time.RFC3339))
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return s.inValue(item, withNames) })
	case amqp.Table:
		for name, member := range v {
			if withNames && s.in(name) || s.inValue(member, withNames) {
				return true
			}
		}
		return false
	}
	return s.in(canonical(toValue(value)))
}

// inEscapes finds Zürich in Z\u00fcrich, which is how Python and PHP write it in JSON, and in Z&#252;rich.
func (s *search) inEscapes(text string, format body.Format) bool {
	if format == body.XML {
		return strings.Contains(text, "&") && s.in(html.UnescapeString(text))
	}
	if start := strings.TrimSpace(text); start == "" || !strings.Contains(`{["`, start[:1]) {
		return false
	}
	// Only strings that have an escape need another look. The quote before a string's first backslash is the one that opens it.
	for {
		backslash := strings.IndexByte(text, '\\')
		opening := strings.LastIndexByte(text[:max(backslash, 0)], '"')
		if opening < 0 {
			return false
		}
		escaped := gjson.Parse(text[opening:])
		if s.in(escaped.Str) {
			return true
		}
		text = text[opening+len(escaped.Raw):]
	}
}

func (s *search) in(text string) bool {
	s.read += stepWork + len(text)
	return bytes.Contains(s.fold(text), s.needle)
}

// fold leaves only the stretches beyond ASCII to the library, which is far slower.
func (s *search) fold(text string) []byte {
	s.copied = append(s.copied[:0], text...)
	rest := s.copied
	done := lowerASCII(rest)
	if done == len(rest) {
		return rest
	}
	s.folded = s.folded[:0]
	for len(rest) > 0 {
		end := done + foreignStretch(rest[done:])
		s.folded, _, _ = transform.Append(s.folder, append(s.folded, rest[:done]...), rest[done:end]) // folding takes any bytes
		rest = rest[end:]
		done = lowerASCII(rest)
	}
	return s.folded
}

// topBits has the bit that is set in each of eight bytes that is not ASCII.
const topBits = 0x8080808080808080

// foreignStretch is the length of text before the first eight bytes in a row that are all ASCII.
func foreignStretch(text []byte) int {
	for at := 0; at+8 <= len(text); at++ {
		if binary.LittleEndian.Uint64(text[at:])&topBits == 0 {
			return at
		}
	}
	return len(text)
}

// lowerASCII turns text to lower case, eight bytes at a time, up to the first byte that is not ASCII. It returns how far it got.
func lowerASCII(text []byte) (done int) {
	const ones = 0x0101010101010101
	rest := text
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		if word&topBits != 0 {
			break
		}
		// The first sum sets a byte's top bit from A on, and the second past Z. Two places down is the bit for lower case.
		upper := (word + (0x80-'A')*ones) &^ (word + (0x7f-'Z')*ones) & topBits
		binary.LittleEndian.PutUint64(rest, word|upper>>2)
	}
	for done = len(text) - len(rest); done < len(text) && text[done] < utf8.RuneSelf; done++ {
		if isUpper(text[done]) {
			text[done] += 'a' - 'A'
		}
	}
	return done
}

// searchFunction is the search within a filter, which lets a summary's group carry the command's search in its where.
const searchFunction = "search"

func searchCall(text string) string {
	return searchFunction + "(" + strconv.Quote(protocol.TrimSearch(text)) + ")"
}

// expandSearch gives the call the scope, from which it reads the message.
func expandSearch(factory cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
	text, isText := args[0].AsLiteral().(types.String)
	if !isText || protocol.TrimSearch(string(text)) == "" {
		return nil, factory.NewError(args[0].ID(), `search takes text in quotes, as in search("4711")`)
	}
	return factory.NewCall(searchFunction, factory.NewIdent(scopeVariable), args[0]), nil
}

// search fails where the text is not found and the body cannot be read, so that !search(...) leaves that message alone.
func (s *scope) search(text types.String) ref.Val {
	s.searcher.lookFor(string(text))
	found, err := s.searcher.finds(s.message, s.bodies)
	s.budget.allowFor(s.searcher.read)
	s.budget.spent += int64(s.searcher.read) * foldWork
	s.budget.enforce()
	return s.orFailure(types.Bool(found), err)
}

// foldWork is the work of searching one byte.
const foldWork = 2
