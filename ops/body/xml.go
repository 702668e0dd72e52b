package body

import (
	"errors"
	"strings"

	"github.com/beevik/etree"

	"github.com/warrener/warrener/protocol"
)

// maxXMLMarks bounds the tags and attributes of a document, each of which costs over a hundred bytes in its tree.
const maxXMLMarks = protocol.MaxValues / 4

var (
	errNotXML        = errors.New("it is not well-formed XML, or uses entities of its own")
	errXMLTooComplex = errors.New("it " + tooComplex)
)

// ParseXML takes a well-formed document within the limits. The parser knows only XML's
// five entities, so it neither expands a document's own nor opens a file or URL.
func ParseXML(text string) (*etree.Document, error) {
	if strings.Count(text, "<")+strings.Count(text, "=") > maxXMLMarks {
		return nil, errXMLTooComplex
	}
	document := etree.NewDocument()
	document.ReadSettings.MaxDepth = protocol.MaxDepth
	document.ReadSettings.PreserveCData = strings.Contains(text, "<![CDATA[") // Watching for it slows the parser down.
	switch err := document.ReadFromString(text); {
	case errors.Is(err, etree.ErrMaxDepth):
		return nil, errXMLTooComplex
	case err != nil, len(document.ChildElements()) != 1, ownText(&document.Element) != "":
		return nil, errNotXML
	}
	return document, nil
}

// readXML gives an object with one member, the root element.
func readXML(text string) (Value, error) {
	document, err := ParseXML(text)
	if err != nil {
		return nil, err
	}
	return Object{{document.Root().Tag, elementValue(document.Root())}}, nil
}

// elementValue is an element's text if it has nothing else. Names lose their namespace prefixes.
func elementValue(element *etree.Element) Value {
	var members collector
	for _, attribute := range element.Attr {
		if attribute.Space != "xmlns" && attribute.FullKey() != "xmlns" {
			members.add("@"+attribute.Key, attribute.Value)
		}
	}
	for _, token := range element.Child {
		if child, isElement := token.(*etree.Element); isElement {
			members.add(child.Tag, elementValue(child))
		}
	}
	text := ownText(element)
	if members.object == nil {
		return text
	}
	if text != "" {
		members.add("#text", text)
	}
	return members.object
}

func ownText(element *etree.Element) string {
	var text strings.Builder
	for _, child := range element.Child {
		if characters, isText := child.(*etree.CharData); isText {
			text.WriteString(characters.Data)
		}
	}
	return strings.TrimSpace(text.String())
}
