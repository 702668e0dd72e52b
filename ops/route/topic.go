package route

import (
	"strings"

	"github.com/warrener/warrener/protocol"
)

// topicNode is a trie of binding keys, one word to a level.
type topicNode struct {
	children map[string]*topicNode
	bindings []*protocol.Binding
}

// words splits a key as RabbitMQ does: the empty key has no words, but a word may be empty.
func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func (n *topicNode) add(binding *protocol.Binding) {
	for _, word := range words(binding.RoutingKey) {
		if n.children == nil {
			n.children = map[string]*topicNode{}
		}
		if n.children[word] == nil {
			n.children[word] = &topicNode{}
		}
		n = n.children[word]
	}
	n.bindings = append(n.bindings, binding)
}

func (n *topicNode) match(key string) []*protocol.Binding {
	search := topicSearch{seen: map[topicPlace]bool{}}
	search.visit(n, words(key), false)
	return search.found
}

type topicPlace struct {
	node      *topicNode
	wordsLeft int
}

type topicSearch struct {
	seen  map[topicPlace]bool // without it, keys like #.#.# would take exponential time
	found []*protocol.Binding
}

// visit goes on from n. A node that # led to may also swallow the next word.
func (s *topicSearch) visit(n *topicNode, rest []string, swallows bool) {
	place := topicPlace{n, len(rest)}
	if n == nil || s.seen[place] {
		return
	}
	s.seen[place] = true
	s.visit(n.children["#"], rest, true)
	if len(rest) == 0 {
		s.found = append(s.found, n.bindings...)
		return
	}
	if swallows {
		s.visit(n, rest[1:], true)
	}
	s.visit(n.children["*"], rest[1:], false)
	s.visit(n.children[rest[0]], rest[1:], rest[0] == "#")
}
