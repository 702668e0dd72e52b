package edit

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/beevik/etree"
	"github.com/tidwall/gjson"

	"github.com/warrener/warrener/ops/body"
)

var (
	errOtherRoot = errors.New(`a patch for XML must name the root element and nothing beside it, as in {"order": {"id": 7}}`)
	errXMLPatch  = errors.New("the patch has a list, or a name or a character that XML does not allow")
	errRepeated  = errors.New("the patch names an XML element or attribute that repeats")

	// The library writes names unchecked, and replaces the characters that XML does not allow.
	xmlName      = regexp.MustCompile(`^(#text|@?[\pL_][\pL\pN._-]*)$`)
	xmlForbidden = regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]`)
)

// applyXML patches a document, whose parts have the names that a filter gives them.
func (p patch) applyXML(text string) (string, error) {
	document, err := body.ParseXML(text)
	if err != nil {
		return "", fmt.Errorf("%w: %w", body.ErrUnreadable, err)
	}
	// These keep a line break or a tab escaped where a parser would otherwise change it.
	document.WriteSettings.CanonicalText, document.WriteSettings.CanonicalAttrVal = true, true
	root := document.Root()
	if len(p) != 1 || p[0].name != root.Tag || p[0].nested == nil {
		return "", errOtherRoot
	}
	if err := p[0].nested.applyTo(root); err != nil {
		return "", err
	}
	return document.WriteToString()
}

func (p patch) applyTo(element *etree.Element) error {
	for _, c := range p {
		value := gjson.Parse(c.value)
		text := value.Raw // so that a number keeps its digits
		if value.Type == gjson.String {
			text = value.Str
		}
		isElement := !strings.HasPrefix(c.name, "@") && c.name != "#text"
		var err error
		switch {
		case !isXMLName(c.name), c.name == "@xmlns", xmlForbidden.MatchString(text), value.IsArray(), c.nested != nil && !isElement:
			err = errXMLPatch
		case isElement:
			err = c.applyToChild(element, text)
		case c.name == "#text":
			replaceText(element, text)
		default:
			err = c.applyToAttribute(element, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isXMLName also asks the parser, since XML allows fewer letters than Unicode has.
func isXMLName(name string) bool {
	if !xmlName.MatchString(name) {
		return false
	}
	_, err := body.ParseXML("<" + strings.TrimLeft(name, "@#") + "/>")
	return err == nil
}

func (c change) removes() bool { return c.nested == nil && c.value == "" }

func (c change) applyToChild(parent *etree.Element, text string) error {
	isNamed := func(token etree.Token) bool {
		child, isElement := token.(*etree.Element)
		return isElement && child.Tag == c.name
	}
	if c.removes() {
		removeChildren(parent, isNamed)
		return nil
	}
	var child *etree.Element
	switch named := parent.SelectElements(c.name); len(named) {
	case 0:
		child = parent.CreateElement(c.name)
		child.Space = parent.Space
	case 1:
		child = named[0]
	default:
		return errRepeated
	}
	if c.nested != nil {
		return c.nested.applyTo(child)
	}
	child.Child = nil
	child.SetText(text)
	return nil
}

func (c change) applyToAttribute(element *etree.Element, text string) error {
	name := strings.TrimPrefix(c.name, "@")
	isNamed := func(attribute etree.Attr) bool { return attribute.Key == name && attribute.Space != "xmlns" }
	switch i := slices.IndexFunc(element.Attr, isNamed); {
	case c.removes():
		element.Attr = slices.DeleteFunc(element.Attr, isNamed)
	case i < 0:
		element.CreateAttr(name, text)
	case slices.ContainsFunc(element.Attr[i+1:], isNamed):
		return errRepeated
	default:
		element.Attr[i].Value = text
	}
	return nil
}

// replaceText keeps the elements beside the text.
func replaceText(element *etree.Element, text string) {
	removeChildren(element, func(token etree.Token) bool {
		_, isText := token.(*etree.CharData)
		return isText
	})
	element.SetText(text)
}

// removeChildren takes one pass. The library's RemoveChild renumbers the later children each time.
func removeChildren(element *etree.Element, goes func(etree.Token) bool) {
	element.Child = slices.DeleteFunc(element.Child, goes)
	element.ReindexChildren()
}
