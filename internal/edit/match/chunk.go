package match

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

// Chunk is one part of a patch to a file.
type Chunk struct {
	Lines []Line
	// Anchors are lines, each after the last, that the chunk comes after.
	Anchors []string
	// Numbered chunks claim to follow After lines of the original.
	Numbered bool
	After    int
	// AtEnd pins the chunk to the end of the file.
	AtEnd bool
	// OldUnended and NewUnended say that a side's last line has no ending.
	OldUnended, NewUnended bool
	// Padding counts the last Lines that are blank context if they fit, and may
	// otherwise be only a gap before the next part of the patch.
	Padding int
}

// placed is a chunk and where it goes.
type placed struct {
	*Chunk
	block
	fit
	rung    Rung
	settled bool     // no other place needs to be ruled out
	anchor  int      // where its first anchor's line ends, or 0
	earlier []string // the last anchors that a chunk above it gave
}

// ApplyChunks places each chunk after the last and applies them all. It returns
// the most forgiving rung that was needed.
func ApplyChunks(ctx context.Context, text []byte, chunks []Chunk) ([]byte, Rung, error) {
	crlf := bytes.Count(text, []byte("\r\n"))
	p := placer{text: text, hasCRLF: crlf > 0, hasLF: bytes.Count(text, []byte("\n")) > crlf}
	if err := p.sift(ctx, chunks); err != nil {
		return nil, 0, err
	}
	all, err := p.placeAll(ctx, chunks)
	if err != nil {
		return nil, 0, err
	}
	if err := p.checkAllUnique(ctx, all); err != nil {
		return nil, 0, err
	}
	// Only a chunk that appends can be out of order.
	slices.SortStableFunc(all, func(a, b placed) int { return a.start - b.start })
	return assemble(text, all)
}

func inChunk(i, count int, err error) error {
	return fault.Prefix(fmt.Sprintf("chunk %d of %d", i+1, count), err)
}

// placeAll gives each chunk its first fit after the one before it.
func (p *placer) placeAll(ctx context.Context, chunks []Chunk) ([]placed, error) {
	all := make([]placed, len(chunks))
	var earlier []string
	for i := range chunks {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		all[i] = placed{Chunk: &chunks[i], block: p.blockOf(&chunks[i]), earlier: earlier}
		err := p.place(&all[i])
		if err != nil && chunks[i].Padding > 0 {
			bare := chunks[i]
			bare.Lines = bare.Lines[:len(bare.Lines)-bare.Padding]
			all[i] = placed{Chunk: &bare, block: p.blockOf(&bare), earlier: earlier}
			if len(all[i].lines) > 0 || bare.AtEnd {
				err = p.place(&all[i])
			}
		}
		if err != nil {
			return nil, inChunk(i, len(chunks), err)
		}
		if len(chunks[i].Anchors) > 0 {
			earlier = chunks[i].Anchors
		}
	}
	return all, nil
}

// checkAllUnique makes sure that the first fits are the only arrangement, which they
// are if no chunk could move towards the next.
func (p *placer) checkAllUnique(ctx context.Context, all []placed) error {
	// A chunk of only context that fits once is an anchor: the next takes its first fit.
	for i := 1; i < len(all); i++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		above := &all[i-1]
		if above.onlyContext() && all[i].anchor == 0 && p.rivals(above, len(p.text)).count == 1 && !above.gaveUp {
			all[i].settled = true
		}
	}
	limit := len(p.text)
	for i := range slices.Backward(all) {
		if err := ctx.Err(); err != nil {
			return err
		}
		c := &all[i]
		found := p.rivals(c, limit)
		// Where a chunk that changes nothing stands matters only to the chunk above it.
		uncounted := c.gaveUp && !c.settled && !c.AtEnd && c.anchor == 0
		if uncounted || found.count > 1 && !c.onlyContext() {
			return inChunk(i, len(all), p.ambiguous(found))
		}
		if len(c.lines) > 0 {
			limit = found.last
		}
	}
	return nil
}

func (c *placed) onlyContext() bool {
	return len(c.Lines) > 0 && !slices.ContainsFunc(c.Lines, func(l Line) bool { return l.Op != Keep })
}

// assemble writes the text with the chunks, which are in its order, applied.
func assemble(text []byte, all []placed) ([]byte, Rung, error) {
	out := make([]byte, 0, len(text)+len(text)/64+256)
	loosest := Exact
	done := 0       // how much of text is dealt with
	lastEnding := 0 // the length of out's last line ending, if a chunk wrote it
	unended := len(text) > 0 && text[len(text)-1] != '\n'
	for i := range all {
		c := &all[i]
		if err := refuseReindent(text, c.fit, c.lines, c.added); err != nil {
			return nil, 0, inChunk(i, len(all), err)
		}
		verbatim := c.rung == Exact && slices.ContainsFunc(c.Lines, func(l Line) bool { return l.CRLF })
		lines, ending, err := rewrite(text, c.fit, c.Lines, c.rung, verbatim)
		if err != nil {
			return nil, 0, inChunk(i, len(all), err)
		}
		if done < c.start {
			out = append(out, text[done:c.start]...)
			lastEnding = 0
			if text[c.start-1] != '\n' {
				out = append(out, withEnding("\n", endingAt(text, c.start))...)
			}
		}
		out = append(out, lines...)
		if len(lines) > 0 {
			lastEnding = ending
		}
		done = c.end
		loosest = max(loosest, c.rung)
		if c.OldUnended != c.NewUnended {
			unended = c.NewUnended
		}
	}
	if done < len(text) {
		return append(out, text[done:]...), loosest, nil
	}
	if unended {
		if lastEnding == 0 {
			lastEnding = len(endingAt(out, len(out)))
		}
		out = out[:len(out)-lastEnding]
	}
	return out, loosest, nil
}

func (p *placer) blockOf(c *Chunk) (b block) {
	b.added = make([]string, 0, len(c.Lines))
	for _, l := range c.Lines {
		if l.Op != Add {
			b.lines = append(b.lines, l.Text)
			b.crlf = append(b.crlf, l.CRLF)
		}
		if l.Op != Remove {
			b.added = append(b.added, l.Text)
		}
	}
	b.windows = p.windows(b.lines)
	return b
}

// placer walks through a file, chunk by chunk.
type placer struct {
	text           []byte
	hasCRLF, hasLF bool
	cursor, passed int // the end of the last chunk, and the lines before it

	sieve      *sieve // nil for a few chunks
	partStarts []int
}

func (p *placer) place(c *placed) error {
	from, err := p.afterAnchors(c, p.cursor)
	if err != nil {
		return err
	}
	stated := -1
	if c.Numbered && c.After >= p.passed {
		stated = linesOn(p.text, p.cursor, c.After-p.passed)
	}
	switch {
	case len(c.lines) > 0:
		if !p.search(c, from, stated) {
			return p.noFit(c, from)
		}
		if start, ok := p.applied(c, from); ok {
			return appliedAlready(p.text, start, c.start, c.rung)
		}
	case c.anchor > 0 && !c.AtEnd:
		c.span = span{from, from}
	case stated >= 0:
		c.span = span{stated, stated}
		c.settled = true
	case c.Numbered:
		return fault.New(fault.Invalid, "it adds lines before the end of the chunk above it").
			WithHint("Put the chunks in the file's order.")
	default:
		c.span = span{len(p.text), len(p.text)}
		c.settled = true
		return nil
	}
	p.passed += bytes.Count(p.text[p.cursor:c.end], []byte("\n"))
	p.cursor = c.end
	return nil
}

// search takes the first rung on which the chunk fits at or after from. The
// place that the chunk states wins over an earlier one.
func (p *placer) search(c *placed, from, stated int) bool {
	if c.AtEnd {
		stated = -1
		from = max(from, linesBack(p.text, len(p.text), len(c.lines)))
		if from == len(p.text) {
			return false
		}
	}
	first := Exact
	lacksCR := p.hasCRLF && !p.hasLF && !c.crlf[0] && !c.OldUnended
	hasStrayCR := !p.hasCRLF && c.crlf[0]
	if lacksCR || hasStrayCR {
		first = LineEndings // only a last line with no ending could be exact, and by chance
	}
	for c.rung = first; c.rung <= Typography && !c.gaveUp; c.rung++ {
		if stated >= 0 {
			end := linesOn(p.text, stated, len(c.lines))
			if found, ok := firstOf(c.fits(p.text, stated, end, c.rung)); ok {
				c.fit = found
				c.settled = true
				return true
			}
		}
		if found, ok := firstOf(c.fits(p.text, from, len(p.text), c.rung)); ok {
			c.fit = found
			return true
		}
	}
	return false
}

// afterAnchors returns where the search for the chunk begins.
func (p *placer) afterAnchors(c *placed, from int) (int, error) {
	c.anchor = 0
	for i, anchor := range c.Anchors {
		l, whole, ok := p.findAnchor(from, len(p.text), anchor)
		if !whole && len(c.lines) > 0 {
			// An earlier chunk may have passed it, in the same function perhaps.
			// Then a longer line further down that holds it is not what is meant.
			_, wholeAbove, above := p.findAnchor(0, from, anchor)
			repeated := slices.Contains(c.earlier, anchor)
			if wholeAbove || above && (!ok || repeated) {
				continue
			}
		}
		if !ok {
			return 0, fault.New(fault.Invalid, "the line after @@ was not found: %s", quote(anchor)).
				WithHint("%s", closest(p.text, []string{anchor}))
		}
		from = l.next
		if c.anchor == 0 {
			c.anchor = l.next
		}
		if i == len(c.Anchors)-1 && c.beginsWith(p.text[l.start:l.end]) {
			from = l.start // the chunk repeats its anchor
		}
	}
	return from, nil
}

// beginsWith reports whether the chunk's first line keeps or removes a line like body.
func (c *placed) beginsWith(body []byte) bool {
	if len(c.lines) == 0 || c.Lines[0].Op == Add {
		return false
	}
	return strings.TrimSpace(c.lines[0]) == string(bytes.TrimSpace(body))
}

// findAnchor prefers a whole line, but models often give only a part of one.
func (p *placer) findAnchor(from, to int, anchor string) (l line, whole, ok bool) {
	b := block{lines: []string{anchor}}
	b.windows = p.windows(b.lines)
	for _, rung := range []Rung{Indentation, Typography} {
		if f, ok := firstOf(b.fits(p.text, from, to, rung)); ok {
			return lineAt(p.text, f.start), true, true
		}
	}
	for w := range b.stretches(from, to) {
		if i := bytes.Index(p.text[w.start:w.end], []byte(strings.TrimSpace(anchor))); i >= 0 {
			return lineAt(p.text, lineStart(p.text, w.start+i)), false, true
		}
	}
	return line{}, false, false
}

// rivals returns the places that a chunk could have before limit, its own among them.
func (p *placer) rivals(c *placed, limit int) (found places) {
	if !c.settled && !c.AtEnd && c.anchor == 0 {
		return gatherFits(c.fits(p.text, c.start, limit, c.rung))
	}
	found.add(c.fit)
	if c.settled || c.AtEnd {
		return found
	}
	// An anchor settles nothing if it stands twice, with a fit after each.
	other := *c
	from, err := p.afterAnchors(&other, c.anchor)
	if err != nil || other.anchor == 0 || !sameLine(p.text, c.anchor, other.anchor) {
		return found
	}
	ok := from <= limit
	other.span = span{from, from}
	if ok && len(c.lines) > 0 {
		other.fit, ok = firstOf(c.fits(p.text, from, limit, c.rung))
	}
	if ok && other.start != c.start {
		found.add(other.fit)
	}
	return found
}

func (p *placer) ambiguous(found places) error {
	return fault.New(fault.Invalid, "it fits in more than one place").
		WithHint("It fits at %s. Add context lines, or put a line that comes before it, and only once, after @@.",
			found.lineList(p.text))
}

// sameLine reports whether the lines that end at a and b are alike. An anchor
// that is a whole line is not made ambiguous by a longer line that holds it.
func sameLine(text []byte, a, b int) bool {
	first := bytes.TrimSpace(text[lineStart(text, a-1):a])
	second := bytes.TrimSpace(text[lineStart(text, b-1):b])
	return bytes.Equal(first, second)
}

func (p *placer) noFit(c *placed, from int) error {
	err := fault.New(fault.Invalid, "its lines were not found, starting with %q", words.Shorten(c.lines[0], 120))
	if f, ok := firstOf(c.fits(p.text, 0, len(p.text), Typography)); ok && (f.start < from || c.AtEnd) {
		return err.WithHint("They are at line %d, but must come after the last chunk and the line after @@, "+
			"and end the file if it says End of File.", lineNumber(p.text, f.start))
	}
	return err.WithHint("%s", closest(p.text, c.lines))
}
