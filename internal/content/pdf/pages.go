package pdf

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	pdfiumerrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"

	"example.com/loomtools/internal/content/picture"
)

const (
	// mostPages bounds a run of pages that add nothing, such as blank ones.
	mostPages = 200
	// A page with less text than this beside an image is a scan or a figure.
	littleText = 200
	// pictureSide makes the print of an A4 or Letter page easy to read.
	pictureSide = 1600
	// longestLine keeps each line small enough to be shown whole.
	longestLine = 1000
	// pageTime is how long one page may take. It also ends a run of slow pages.
	pageTime = 10 * time.Second
)

// read runs in the worker.
func read(request Request, file *os.File) reply {
	engine, err := startEngine(request.CacheDir)
	if err != nil {
		return reply{Problem: Unusable("a PDF, but the engine for it did not start (" + err.Error() + ")")}
	}
	opened := make(chan reply, 1)
	doc := &document{engine: engine}
	go func() { opened <- doc.open(file) }()
	select {
	case out := <-opened:
		if out.Problem == "" {
			out.Document.Pages = doc.pages(request, out.Document.Count)
		}
		return out
	case <-time.After(pageTime):
		return reply{Problem: "a PDF that takes too long to open"}
	}
}

type document struct {
	engine pdfium.Pdfium
	handle references.FPDF_DOCUMENT
}

func (d *document) open(file *os.File) reply {
	info, err := file.Stat()
	if err != nil {
		return reply{Problem: "a PDF that cannot be read"}
	}
	opened, err := d.engine.OpenDocument(&requests.OpenDocument{
		FileReader:     io.NewSectionReader(file, 0, info.Size()),
		FileReaderSize: info.Size(),
	})
	if errors.Is(err, pdfiumerrors.ErrPassword) || errors.Is(err, pdfiumerrors.ErrSecurity) {
		return reply{Problem: "an encrypted PDF that needs a password or a key"}
	}
	if err != nil {
		return reply{Problem: "a damaged PDF"}
	}
	d.handle = opened.Document
	count, err := d.engine.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: d.handle})
	if err != nil || count.PageCount < 1 {
		return reply{Problem: "a damaged PDF with no pages"}
	}
	return reply{Document: Document{Count: count.PageCount}}
}

// pages reads on until the request is met. It stops after a page with a problem,
// which may have left the engine unusable.
func (d *document) pages(request Request, count int) (pages []Page) {
	began := time.Now()
	characters := 0
	pictures := 0
	for number := request.First; number <= count; number++ {
		page := d.pageInTime(number)
		pages = append(pages, page)
		characters += utf8.RuneCountInString(page.Text)
		if page.Picture != nil {
			pictures++
		}
		enough := characters >= request.Characters || pictures >= request.Pictures || len(pages) >= mostPages
		if enough || page.Problem != "" || time.Since(began) > pageTime {
			break
		}
	}
	return pages
}

// pageInTime gives up on a slow page, so that the pages before it are not lost.
// The engine cannot be stopped, and works on until the worker exits.
func (d *document) pageInTime(number int) Page {
	done := make(chan Page, 1)
	go func() { done <- d.page(number) }()
	select {
	case page := <-done:
		return page
	case <-time.After(pageTime):
		return Page{Number: number, Problem: "it takes too long"}
	}
}

func (d *document) page(number int) Page {
	const unreadable = "it is damaged, or needs too much memory"
	page := Page{Number: number}
	which := requests.Page{ByIndex: &requests.PageByIndex{Document: d.handle, Index: number - 1}}
	text, err := d.engine.GetPageText(&requests.GetPageText{Page: which})
	if err != nil {
		page.Problem = unreadable
		return page
	}
	page.Text = tidy(text.Text)
	if page.Text == "" || len(page.Text) < littleText && d.hasImage(which) {
		page.Picture, err = d.render(which)
	}
	if err != nil {
		page.Problem = unreadable
	}
	return page
}

// hasImage reports whether an image, or a form that may hold one, is on a page.
func (d *document) hasImage(page requests.Page) bool {
	const mostObjects = 1000
	for i := range mostObjects {
		object, err := d.engine.FPDFPage_GetObject(&requests.FPDFPage_GetObject{Page: page, Index: i})
		if err != nil {
			return false
		}
		kind, err := d.engine.FPDFPageObj_GetType(&requests.FPDFPageObj_GetType{PageObject: object.PageObject})
		if err == nil && (kind.Type == enums.FPDF_PAGEOBJ_IMAGE || kind.Type == enums.FPDF_PAGEOBJ_FORM) {
			return true
		}
	}
	return true // so many objects and so little text make a drawing
}

// render returns a picture of a page, or nil if the page is blank.
func (d *document) render(page requests.Page) (shown *picture.Picture, err error) {
	rendered, err := d.engine.RenderPageInPixels(&requests.RenderPageInPixels{
		Page:        page,
		Width:       pictureSide,
		Height:      pictureSide,
		RenderFlags: enums.FPDF_RENDER_FLAG_ANNOT,
	})
	if err != nil {
		return nil, err
	}
	defer rendered.Cleanup()
	img := picture.OnWhite(rendered.Result.RenderedImage)
	isBlank := bytes.Count(img.Pix, []byte{0xff}) == len(img.Pix)
	if !isBlank {
		shown, err = picture.Encode(img, false)
	}
	return shown, err
}

// tidy turns the engine's text into plain lines.
func tidy(text string) string {
	text = strings.Map(func(r rune) rune {
		// The engine joins a word that was hyphenated, and marks the place with U+0002 or U+FFFE.
		isMark := unicode.IsControl(r) && r != '\n' && r != '\t' || r == 0xfffe
		if isMark {
			return -1
		}
		return r
	}, text)
	var out strings.Builder
	for line := range strings.Lines(strings.TrimSpace(text)) {
		for piece := range slices.Chunk([]rune(strings.TrimRightFunc(line, unicode.IsSpace)), longestLine) {
			out.WriteString(string(piece) + "\n")
		}
	}
	return out.String()
}
