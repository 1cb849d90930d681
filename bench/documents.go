package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// manuals returns a directory of PDFs from Debian's documentation packages.
func (b *bench) manuals() string {
	return b.install("manuals", `apt-get download bzip2-doc debian-policy debian-reference-en developers-reference \
			libtasn1-doc maint-guide-ja nettle-dev r-doc-pdf zlib1g-dev
		for deb in ./*.deb; do dpkg-deb -x "$deb" all; done
		find all -type f \( -name '*.pdf' -o -name '*.pdf.gz' \) ! -name '*refman*' -exec cp {} . ';'
		gunzip ./*.pdf.gz
		rm -r all ./*.deb`)
}

func (b *bench) documents() {
	dir := b.manuals()
	c := b.start(b.binary, "run", "-w", dir, "--read-only")
	defer c.close()
	first := timed(func() { c.readPDF("libtasn1.pdf") })
	f := race(5, timing(func() { c.readPDF("libtasn1.pdf") }), timing(func() { sh(dir, "pdftotext libtasn1.pdf -") }))
	b.row("A PDF of 36 pages, in 3 calls", f[0], f[1], "pdftotext", 0)
	b.row("The same, when the engine is first compiled", figure{float64(first.Milliseconds()), "ms"}, f[0], "later", 0)

	var found, all float64
	worstName, worstShare := "", 100.0
	manuals := must(filepath.Glob(filepath.Join(dir, "*.pdf")))
	for _, manual := range manuals {
		ours := countWords(c.readPDF(manual))
		var shared, theirs float64
		for word, n := range countWords(sh(dir, `pdftotext "$1" -`, manual)) {
			shared += min(n, ours[word])
			theirs += n
		}
		found += shared
		all += theirs
		if share := 100 * shared / theirs; share < worstShare {
			worstName, worstShare = filepath.Base(manual), share
		}
	}
	allowed := figure{2, "%"}
	b.row("Words of `pdftotext` that are missed, in all the manuals", figure{100 - 100*found/all, "%"}, allowed, "limit", 1)
	b.row("The same in the worst, "+worstName, figure{100 - worstShare, "%"}, allowed, "limit for all", 0)
	b.row("The binary", figure{float64(must(os.Stat(b.binary)).Size()) / 1e6, "MB"}, figure{50, "MB"}, "limit", 1)
}

// readPDF returns all the text of a PDF, in as many calls as it takes.
func (c *client) readPDF(path string) (text string) {
	arguments := object{"path": path}
	for {
		reply, _ := c.exchange(object{"name": "read_file", "arguments": arguments})
		var outcome struct {
			Result struct {
				Contents   string
				Pages      int
				NextPage   int `json:"next_page"`
				NextOffset int `json:"next_offset"`
			}
		}
		check(json.Unmarshal(reply, &outcome))
		read := outcome.Result
		expect(read.Pages > 0, "%s: %.500s", path, reply)
		text += read.Contents
		if read.NextPage == 0 {
			return text
		}
		arguments = object{"path": path, "page": read.NextPage, "offset": read.NextOffset}
	}
}

// countWords counts each run of letters and digits.
func countWords(text string) map[string]float64 {
	counts := make(map[string]float64)
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		counts[word]++
	}
	return counts
}
