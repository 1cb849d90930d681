package builtin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/pdf"
)

// mostScans is how many pages of one read may come as images.
const mostScans = 4

// pdfView is the text of a run of pages, and the room that is left for more.
type pdfView struct {
	contents strings.Builder
	room     int // in characters
	lines    int // that may still be shown; negative for no limit
}

// readPDF shows the text of pages from r.Page on. offset counts lines within that page.
func (r *fileRead) readPDF(ctx context.Context) error {
	first := max(r.Page, 1)
	room := min(bodyRoom(r.req, 300), r.MaxBytes)
	request := pdf.Request{First: first, Characters: room, Pictures: mostScans, CacheDir: r.PDFCache}
	doc, err := pdf.Read(ctx, r.file, request)
	if unusable, ok := errors.AsType[pdf.Unusable](err); ok {
		r.describeBinary(string(unusable))
		return nil
	}
	if err != nil {
		return err
	}
	if len(doc.Pages) == 0 {
		return fault.New(fault.Invalid, "page %d is past the end: the PDF has %s", first, words.Count(doc.Count, "page"))
	}
	skipped := max(r.line(), 1) - 1
	if has := strings.Count(doc.Pages[0].Text, "\n"); skipped > 0 && skipped >= has {
		return fault.New(fault.Invalid, "offset %d is past the end: page %d has %s", r.line(), first, words.Count(has, "line")).
			WithHint("In a PDF, offset counts the lines of one page. Choose among its %s with page.", words.Count(doc.Count, "page"))
	}
	r.out.Pages = doc.Count
	view := &pdfView{room: room, lines: r.Limit}
	if r.Limit == 0 {
		view.lines = -1
	}
	next, nextLine := r.addPages(view, doc, skipped)
	r.out.Contents = view.contents.String()
	r.out.Truncated = next <= doc.Count
	switch {
	case nextLine > 0:
		r.out.NextPage = next
		r.out.NextOffset = nextLine
		r.note("Page %d of %d is cut. Continue with page=%d offset=%d.", next, doc.Count, next, nextLine)
	case r.out.Truncated:
		r.out.NextPage = next
		r.note("Pages %d-%d of %d. Continue with page=%d.", first, next-1, doc.Count, next)
	}
	return nil
}

// addPages shows whole pages while they fit, or else a part of the first. It
// returns the page to go on from, and the line in it if that is not the first.
func (r *fileRead) addPages(view *pdfView, doc *pdf.Document, skipped int) (next, nextLine int) {
	const headingSize = 80
	for i, p := range doc.Pages {
		lines := slices.Collect(strings.Lines(p.Text))[skipped:]
		view.room -= headingSize
		fitting := view.take(lines)
		if i > 0 && (fitting < len(lines) || view.room < 0) {
			return p.Number, 0
		}
		fitting = max(fitting, min(len(lines), 1)) // so that reading always advances
		text := strings.Join(lines[:fitting], "")
		r.printf("[page %d of %d%s]\n%s", p.Number, doc.Count, r.remarkOn(p), text)
		view.contents.WriteString(text)
		if fitting < len(lines) {
			return p.Number, skipped + fitting + 1
		}
		view.contents.WriteByte('\f')
		next = p.Number + 1
		skipped = 0
	}
	return next, 0
}

// take returns how many of the lines fit, and counts them against the room.
func (v *pdfView) take(lines []string) int {
	for i, line := range lines {
		size := utf8.RuneCountInString(line)
		if size > v.room || v.lines == 0 {
			return i
		}
		v.room -= size
		v.lines--
	}
	return len(lines)
}

// remarkOn attaches a page's picture, and returns what its heading says beside its number.
func (r *fileRead) remarkOn(p pdf.Page) string {
	switch {
	case p.Problem != "":
		return ": not read, since " + p.Problem
	case p.Picture != nil && p.Text == "":
		return fmt.Sprintf(": no text, shown as image %d", r.attach(p.Picture))
	case p.Picture != nil:
		return fmt.Sprintf(": also shown as image %d", r.attach(p.Picture))
	case p.Text == "":
		return ": blank"
	}
	return ""
}
