// PDFs are read in another process, and the race detector makes its engine take minutes to start.
//go:build !race

package builtin_test

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
)

// pdfOf makes a PDF with a page for each content stream.
func pdfOf(streams ...string) string {
	var kids string
	objects := []string{"<< /Type /Catalog /Pages 2 0 R >>", "", "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>"}
	for _, stream := range streams {
		var packed bytes.Buffer
		packer, _ := zlib.NewWriterLevel(&packed, zlib.BestSpeed)
		_, _ = packer.Write([]byte(stream))
		packer.Close()
		kids += fmt.Sprintf("%d 0 R ", len(objects)+1)
		objects = append(objects,
			fmt.Sprintf("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Resources << /Font << /F 3 0 R >> >> /Contents %d 0 R >>", len(objects)+2),
			fmt.Sprintf("<< /Length %d /Filter /FlateDecode >>\nstream\n%s\nendstream", packed.Len(), &packed))
	}
	objects[1] = fmt.Sprintf("<< /Type /Pages /Count %d /Kids [%s] >>", len(streams), kids)
	file, table := "%PDF-1.4\n", ""
	for i, object := range objects {
		table += fmt.Sprintf("%010d 00000 n \n", len(file))
		file += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	const end = "xref\n0 %[1]d\n0000000000 65535 f \n%[2]strailer\n<< /Size %[1]d /Root 1 0 R >>\nstartxref\n%[3]d\n%%%%EOF\n"
	return file + fmt.Sprintf(end, len(objects)+1, table, len(file))
}

func pageSaying(text string) string { return "BT /F 12 Tf 72 720 Td (" + text + ") Tj ET" }

// readWholePDF follows the result from page to page.
func readWholePDF(t *testing.T, tools *loomtools.Toolset, path string) (contents string) {
	for at := (document{NextPage: 1}); at.NextPage > 0; {
		at, _ = testkit.OK[document](t, tools, "read_file", args{"path": path, "page": at.NextPage, "offset": at.NextOffset})
		contents += at.Contents
	}
	return contents
}

// The cases share a toolset, since the first use of the engine takes seconds.
func TestPDF(t *testing.T) {
	const drawing = "0 0 1 rg 100 100 200 200 re f"
	var dense strings.Builder
	for n := range 700 {
		fmt.Fprintf(&dense, "BT /F 1 Tf 5 %.1f Td (line %d of a page that is too long to be shown at once) Tj ET\n", 790-1.1*float64(n), n)
	}
	short := pdfOf(pageSaying("First"), drawing, "", pageSaying("Last"))
	tools := open(t, map[string]string{
		"short.pdf": short,
		"scans.pdf": pdfOf(drawing, drawing, drawing, drawing, drawing),
		"dense.pdf": pdfOf(pageSaying("First"), dense.String(), pageSaying("Last")),
		"cut.pdf":   short[:60],
		"heavy.pdf": pdfOf(pageSaying("First"), strings.Repeat("0 0 1 1 re f\n", 3_000_000), pageSaying("Last")),
	}, nil)

	t.Run("pages", func(t *testing.T) {
		got, text := testkit.OK[document](t, tools, "read_file", args{"path": "short.pdf"})
		const want = "[page 1 of 4]\nFirst\n[page 2 of 4: no text, shown as image 1]\n[page 3 of 4: blank]\n[page 4 of 4]\nLast\n"
		if text != want || got.Contents != "First\n\f\f\fLast\n\f" || got.Truncated || len(got.Images) != 1 || got.Images[0].Height != 1600 {
			t.Errorf("%q, %+v", text, got)
		}
		if _, text = testkit.OK[document](t, tools, "read_file", args{"path": "short.pdf", "page": 4}); text != "[page 4 of 4]\nLast\n" {
			t.Errorf("%q", text)
		}
		testkit.Contains(t, testkit.Fails(t, tools, tool.InvalidArguments, "read_file", args{"path": "short.pdf", "page": 5}), "4 pages")
		if got, _ = testkit.OK[document](t, tools, "read_file", args{"path": "scans.pdf"}); len(got.Images) != 4 || got.NextPage != 5 {
			t.Errorf("%+v", got)
		}
	})
	t.Run("a page that does not fit", func(t *testing.T) {
		contents := readWholePDF(t, tools, "dense.pdf")
		if strings.Count(contents, " of a page") != 700 || !strings.HasSuffix(contents, "at once\n\fLast\n\f") {
			t.Errorf("%d lines", strings.Count(contents, "\n"))
		}
	})
	t.Run("a page that overloads the engine", func(t *testing.T) {
		_, text := testkit.OK[document](t, tools, "read_file", args{"path": "heavy.pdf"})
		testkit.Contains(t, text, "First", "[page 2 of 3: not read", "page=3")
	})
	t.Run("damaged", func(t *testing.T) {
		got, text := testkit.OK[document](t, tools, "read_file", args{"path": "cut.pdf"})
		if testkit.Contains(t, text, "a damaged PDF"); !got.Binary {
			t.Errorf("%+v", got)
		}
	})
	t.Run("encrypted", func(t *testing.T) {
		testkit.Need(t, "qpdf")
		for password, want := range map[string]string{"secret": "needs a password", "": "First"} {
			encrypt := exec.Command("qpdf", "--encrypt", password, "owner", "256", "--", "short.pdf", "locked.pdf")
			encrypt.Dir = tools.Root()
			testkit.Must(t, encrypt.Run())
			_, text := testkit.OK[document](t, tools, "read_file", args{"path": "locked.pdf"})
			testkit.Contains(t, text, want)
		}
	})
	t.Run("beside pdftotext", func(t *testing.T) {
		testkit.Need(t, "pdftotext")
		const manual = "/usr/share/doc/libtasn1-doc/libtasn1.pdf"
		file, err := os.ReadFile(manual)
		if err != nil {
			t.Skip("this needs Debian's libtasn1-doc")
		}
		testkit.Must(t, os.WriteFile(filepath.Join(tools.Root(), "manual.pdf"), file, 0o600))
		theirs, err := exec.Command("pdftotext", manual, "-").Output()
		testkit.Must(t, err)
		wordsOf := func(text string) []string {
			return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		}
		ours := make(map[string]int)
		for _, word := range wordsOf(readWholePDF(t, tools, "manual.pdf")) {
			ours[word]++
		}
		wanted, found := wordsOf(string(theirs)), 0
		for _, word := range wanted {
			if ours[word] > 0 {
				ours[word]--
				found++
			}
		}
		if len(wanted) < 5000 || found*100 < 98*len(wanted) {
			t.Errorf("%d of %d words", found, len(wanted))
		}
	})
}
