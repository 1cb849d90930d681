package fetch

import (
	"bytes"
	"context"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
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
	"example.com/loomtools/internal/base/worker"
	"example.com/loomtools/internal/content/textfile"
)

// conversion runs apart, since a page of a few kilobytes can make the libraries take
// gigabytes or minutes.
var conversion = worker.NewTask("page", worker.Limits{Memory: 320 << 20, Time: 8 * time.Second, Workers: 2}, convertHTML)

func init() { conversion.Serve() }

// conversionRequest asks for the page at URL as Markdown, or as plain text.
type conversionRequest struct {
	URL   string
	Plain bool
}

func convert(ctx context.Context, body []byte, contentType string, at *url.URL) (content Content, err error) {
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
			return content, err
		}
	}
	body = bytes.TrimPrefix(body, []byte(textfile.BOM))
	_, isText := textfile.Readable(body)
	isPicture := strings.HasPrefix(kind, "image/") && !strings.Contains(kind, "svg")
	if !isText || isPicture || kind == "application/pdf" {
		return content, fault.New(fault.Invalid, "The page is not text but %s", kind).WithHint("Look for an HTML version.")
	}
	if !isHTML {
		return Content{Text: textfile.Lossy(body)}, nil
	}
	content, err = conversion.Run(ctx, conversionRequest{URL: at.String()}, bytes.NewReader(body))
	if worker.IsOverload(err) {
		content, err = conversion.Run(ctx, conversionRequest{Plain: true}, bytes.NewReader(body))
	}
	if worker.IsOverload(err) {
		return content, fault.New(fault.TooLarge, "The page cannot be converted: %w", err).WithHint("Look for a simpler one.")
	}
	return content, err
}

// convertHTML runs in the worker.
func convertHTML(request conversionRequest, page *os.File) (content Content) {
	body, _ := io.ReadAll(page) // it fails only if the caller has gone
	at, err := url.Parse(request.URL)
	if !request.Plain && err == nil {
		content.Title, content.Text = toMarkdown(body, at)
	}
	// Long links, or deep quoting, can make the Markdown far larger than the page.
	if content.Text == "" || len(content.Text) > 2*MaxPage {
		content.Title, content.Text = plainText(body)
		content.Plain = content.Text != ""
	}
	content.Title = words.Shorten(strings.Join(strings.Fields(content.Title), " "), 300)
	return content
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

// toMarkdown returns no text for a page that it cannot convert.
func toMarkdown(body []byte, at *url.URL) (title, text string) {
	const mostTags = 50_000 // the libraries take many seconds over more
	if bytes.Count(body, []byte("<")) > 2*mostTags {
		return "", ""
	}
	doc, err := html.Parse(bytes.NewReader(body))
	if err != nil || tooCostly(doc) { // the parser refuses deep nesting
		return "", ""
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
	return "", ""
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
