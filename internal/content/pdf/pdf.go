// Package pdf reads the pages of a PDF with PDFium, the engine of Chrome, built
// as WebAssembly. The engine is loaded only in a worker process, so it costs the
// caller no memory, and a document that overloads it costs only that process.
package pdf

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"example.com/loomtools/internal/base/worker"
	"example.com/loomtools/internal/content/picture"
)

// The engine's own memory comes on top of the limit: see engineMemory.
var reading = worker.NewTask("pdf", worker.Limits{Memory: 448 << 20, Time: time.Minute, Workers: 2}, read)

func init() { reading.Serve() }

// Request selects pages. At least one is read, if the first exists.
type Request struct {
	// First is the number of the first page, from 1.
	First int
	// No further page is read once there is this much text, or this many pictures.
	Characters, Pictures int
	// CacheDir, if set, is where the engine's machine code is kept, which saves
	// seconds at each later use. Only the user may be able to write there.
	CacheDir string
}

// Document is a run of pages.
type Document struct {
	// Count is how many pages the whole file has.
	Count int
	Pages []Page
}

// Page is one page. One with neither text, a picture nor a problem is blank.
type Page struct {
	Number int
	Text   string
	// Picture is set if the page has no text, or little text beside an image.
	Picture *picture.Picture
	// Problem says why the page could not be read, or not all of it.
	Problem string
}

// Unusable is the error for a file that cannot be read. It says what the file is.
type Unusable string

func (u Unusable) Error() string { return string(u) }

// Sniff reports whether a file of this name that starts with head is meant as a PDF.
func Sniff(name string, head []byte) bool {
	const magic, searched = "%PDF-", 1024 // readers allow something before the header
	if strings.EqualFold(path.Ext(name), ".pdf") {
		return bytes.Contains(head[:min(len(head), searched)], []byte(magic))
	}
	return bytes.HasPrefix(head, []byte(magic))
}

// Read returns pages from request.First on: none if the file has fewer.
func Read(ctx context.Context, file *os.File, request Request) (*Document, error) {
	reply, err := reading.Run(ctx, request, file)
	switch {
	case worker.IsOverload(err):
		return nil, Unusable(fmt.Sprintf("a PDF that cannot be read from page %d (%v)", request.First, err))
	case err != nil:
		return nil, err
	case reply.Problem != "":
		return nil, reply.Problem
	}
	return &reply.Document, nil
}

type reply struct {
	Document Document
	Problem  Unusable
}
