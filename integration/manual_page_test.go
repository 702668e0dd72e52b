package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// page is what the manual's tests need of one Markdown file.
type page struct {
	path    string
	blocks  []block
	spans   []string // inline code
	links   []string
	anchors map[string]bool
}

// block is a code block, or the shell in a "run" comment. CONTRIBUTING.md describes the comments.
type block struct {
	line     int
	language string // empty for an indented or unlabelled block
	code     string
	output   string            // the text block that directly follows a program
	marks    map[string]string // the comments that directly precede it, such as "exit": "8"
}

func (b block) isProgram() bool { return b.language == "sh" || b.language == "python" }

// manual reads README.md and the pages under docs/.
func manual(t *testing.T) []page {
	t.Helper()
	paths, err := filepath.Glob("../docs/*.md")
	check(t, err)
	var pages []page
	for _, path := range append(paths, "../README.md") {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

var (
	mark       = regexp.MustCompile(`(?s)<!--\s*(run|exit|config|rabbitmq)(?::\s*(.*?))?\s*-->`)
	notInASlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readPage(t *testing.T, path string) page {
	t.Helper()
	source, err := os.ReadFile(path)
	check(t, err)
	p := page{path: path, anchors: map[string]bool{}}
	lineOf := func(node ast.Node) int { return strings.Count(string(source[:node.Lines().At(0).Start]), "\n") + 1 }
	marks := map[string]string{}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	check(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			p.addAnchor(plainText(node, source))
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.CodeSpan:
			p.spans = append(p.spans, plainText(node, source))
		case *ast.HTMLBlock:
			comment := string(node.Lines().Value(source))
			if node.HasClosure() {
				comment += string(node.ClosureLine.Value(source))
			}
			for _, found := range mark.FindAllStringSubmatch(comment, -1) {
				if found[1] == "run" {
					p.blocks = append(p.blocks, block{line: lineOf(node), language: "sh", code: found[2] + "\n"})
				} else {
					marks[found[1]] = found[2]
				}
			}
		case *ast.CodeBlock:
			p.blocks = append(p.blocks, block{line: lineOf(node), code: string(node.Lines().Value(source))})
		case *ast.FencedCodeBlock:
			b := block{line: lineOf(node), language: string(node.Language(source)), code: string(node.Lines().Value(source)), marks: marks}
			marks = map[string]string{}
			_, followsABlock := node.PreviousSibling().(*ast.FencedCodeBlock)
			if last := len(p.blocks) - 1; b.language == "text" && followsABlock && p.blocks[last].isProgram() {
				p.blocks[last].output += b.code
			} else {
				p.blocks = append(p.blocks, b)
			}
		}
		return ast.WalkContinue, nil
	}))
	return p
}

// addAnchor names a heading as GitHub does, with a number after each repeat.
func (p *page) addAnchor(heading string) {
	slug := strings.ReplaceAll(notInASlug.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := slug
	for repeat := 1; p.anchors[anchor]; repeat++ {
		anchor = fmt.Sprintf("%s-%d", slug, repeat)
	}
	p.anchors[anchor] = true
}

func plainText(node ast.Node, source []byte) string {
	if leaf, isText := node.(*ast.Text); isText {
		return string(leaf.Value(source))
	}
	var joined strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		joined.WriteString(plainText(child, source))
	}
	return joined.String()
}
