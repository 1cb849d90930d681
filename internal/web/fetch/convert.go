package fetch

import (
	"bytes"
	"context"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"codeberg.org/readeck/go-readability/v2"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
)

// converting bounds the conversions that run, since the libraries cannot be
// cancelled and one may go on after its caller has given up.
var converting = make(chan struct{}, 2)

func convert(ctx context.Context, body []byte, contentType string, at *url.URL) (title, text string, err error) {
	kind, _, _ := mime.ParseMediaType(contentType)
	if kind == "" {
		kind, _, _ = mime.ParseMediaType(http.DetectContentType(body))
	}
	isHTML := kind == "text/html" || kind == "application/xhtml+xml"
	// Undeclared, the library guesses from the first 1 KiB, and takes any text for HTML.
	enc, name, certain := charset.DetermineEncoding(body, contentType)
	declared := certain || isHTML && name != "windows-1252"
	if declared || !mostlyUTF8(body) {
		if body, err = enc.NewDecoder().Bytes(body); err != nil {
			return "", "", err
		}
	}
	body = bytes.TrimPrefix(body, []byte(textfile.BOM))
	_, isText := textfile.Readable(body)
	isPicture := strings.HasPrefix(kind, "image/") && !strings.Contains(kind, "svg")
	if !isText || isPicture || kind == "application/pdf" {
		return "", "", fault.New(fault.Invalid, "The page is not text but %s", kind).WithHint("Look for an HTML version.")
	}
	if !isHTML {
		return "", textfile.Lossy(body), nil
	}
	select {
	case converting <- struct{}{}:
	case <-ctx.Done():
		return "", "", ctx.Err()
	}
	var page Page
	done := make(chan error, 1)
	go func() {
		defer func() { <-converting }()
		defer func() {
			if p := recover(); p != nil {
				done <- fmt.Errorf("the page cannot be converted: %v", p)
			}
		}()
		page.Title, page.Text = toMarkdown(body, at)
		done <- nil
	}()
	select {
	case err = <-done:
		return words.Shorten(strings.Join(strings.Fields(page.Title), " "), 300), page.Text, err
	case <-ctx.Done():
		return "", "", ctx.Err()
	}
}

func mostlyUTF8(body []byte) bool {
	balance := 0
	for _, r := range string(body) {
		if r == utf8.RuneError {
			balance--
		} else if r >= utf8.RuneSelf {
			balance++
		}
	}
	return balance >= 0 || utf8.Valid(body)
}

func toMarkdown(body []byte, at *url.URL) (title, text string) {
	const mostTags = 50_000 // the libraries take many seconds over more
	if bytes.Count(body, []byte("<")) > 2*mostTags {
		return plainText(body)
	}
	doc, err := html.Parse(bytes.NewReader(body))
	if err != nil || tooCostly(doc) { // the parser refuses deep nesting
		return plainText(body)
	}
	parser := readability.NewParser()
	parser.KeepClasses = true                     // they name the language of code
	article, err := parser.ParseDocument(doc, at) // Parse would guess the character set again
	for _, node := range []*html.Node{article.Node, doc} {
		if node == nil {
			continue
		}
		markdown, convertErr := newConverter().ConvertNode(node, converter.WithDomain(at.String()))
		if err == nil && convertErr == nil && len(bytes.TrimSpace(markdown)) > 0 {
			return article.Title(), textfile.Lossy(markdown)
		}
	}
	return plainText(body)
}

func newConverter() *converter.Converter {
	return converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal)),
	))
}

// plainText is the way out for a page that cannot be made a tree.
func plainText(body []byte) (title, text string) {
	var out strings.Builder
	blocks := []string{"p", "div", "br", "li", "tr", "pre", "h1", "h2", "h3", "h4"}
	tokens := html.NewTokenizer(bytes.NewReader(body))
	inside := ""
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		switch {
		case kind != html.TextToken:
			name, _ := tokens.TagName()
			inside = string(name)
			if slices.Contains(blocks, inside) && !strings.HasSuffix(out.String(), "\n") {
				out.WriteByte('\n')
			}
			if kind != html.StartTagToken {
				inside = ""
			}
		case inside == "title" && title == "":
			title = string(tokens.Text())
		case inside != "script" && inside != "style":
			out.Write(tokens.Text())
		}
	}
	return title, strings.TrimSpace(strings.ToValidUTF8(out.String(), "\ufffd"))
}
