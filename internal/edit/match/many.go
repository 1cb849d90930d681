package match

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"unicode/utf8"
)

// worthSifting reports whether a run of edits is quicker through a sieve. Filling one costs
// about as much as a few forgiving searches, or a few hundred exact ones.
func worthSifting(count int, afterForgiven bool) bool {
	return count >= 256 || afterForgiven && count >= 8
}

// replacements counts the edits at the start of a list that each replace one place.
func replacements(edits []Edit) int {
	other := slices.IndexFunc(edits, func(e Edit) bool { return e.Old == "" || e.All || e.After != nil })
	if other < 0 {
		return len(edits)
	}
	return other
}

// applySifted makes replacements until one fails, and returns how many it made. The caller
// repeats that one on the whole text, which gives the error its line numbers and its hint.
func (d *document) applySifted(ctx context.Context, edits []Edit, reports []Report) (done int, err error) {
	t, err := d.sift(ctx, edits)
	if err != nil {
		return 0, err
	}
	for done < len(edits) && t.apply(edits[done], &reports[done]) {
		if err := ctx.Err(); err != nil {
			return done, err
		}
		done++
	}
	d.text = bytes.Join(t.parts, nil)
	d.owned = true
	return done, nil
}

// sift cuts the text into parts, and finds which of them the edits could touch.
func (d *document) sift(ctx context.Context, edits []Edit) (*siftedText, error) {
	t := &siftedText{sieve: newSieve(), size: len(d.text), limit: d.limit}
	for _, e := range edits {
		t.want(e.Old)
		t.want(e.New)
	}
	if err := t.fill(ctx, d.text); err != nil {
		return nil, err
	}
	for _, part := range t.parts {
		t.lines = append(t.lines, countLines(part))
	}
	return t, nil
}

// siftedText is a text in parts. An edit is made, by the usual rules, to a digest of it:
// the parts that could hold the old or the new text, with enough lines around them.
type siftedText struct {
	*sieve
	lines       []int // in each part
	size, limit int

	digest, joined []byte
	// pieces says which parts the digest has, and where.
	pieces []piece
}

type piece struct{ part, start int }

// gap stands for the parts that a digest leaves out. No edit holds it, as it is not UTF-8.
const gap = "\xff\n"

func (t *siftedText) apply(e Edit, report *Report) bool {
	t.makeDigest(e)
	doc := document{text: t.digest, owned: true, limit: len(t.digest) + t.limit - t.size, numberOf: t.numberOf}
	if _, isRare := t.candidates(e.New); !isRare {
		doc.holdsElsewhere = t.holdsElsewhere
	}
	var err error
	*report, err = doc.apply(e)
	if err != nil {
		return false
	}
	grown := len(doc.text) - len(t.digest)
	t.replace(doc.spliced, doc.text[doc.spliced.start:doc.spliced.end+grown])
	t.size += grown
	t.digest = doc.text
	return true
}

// holdsElsewhere looks for a new text that the digest may lack, since it has no rare gram.
func (t *siftedText) holdsElsewhere(e Edit, at span) bool {
	part, offset := t.locate(at.start)
	for _, above := range t.parts[:part] {
		offset += len(above)
	}
	t.joined = t.joined[:0]
	for _, part := range t.parts {
		t.joined = append(t.joined, part...)
	}
	_, found := newTextElsewhere(t.joined, e, span{offset, offset + at.end - at.start})
	return found
}

func (t *siftedText) makeDigest(e Edit) {
	ranges := []span{{0, len(t.parts)}}
	if withOld, ok := t.candidates(e.Old); ok {
		withNew, _ := t.candidates(e.New)
		margin := strings.Count(e.Old, "\n") + strings.Count(e.New, "\n") + 2
		ranges = t.around(slices.Concat(withOld, withNew), margin)
	}
	t.digest = t.digest[:0]
	t.pieces = t.pieces[:0]
	for i, r := range ranges {
		if i > 0 {
			t.digest = append(t.digest, gap...)
		}
		for part := r.start; part < r.end; part++ {
			if len(t.parts[part]) > 0 {
				t.pieces = append(t.pieces, piece{part, len(t.digest)})
				t.digest = append(t.digest, t.parts[part]...)
			}
		}
	}
}

// locate turns a position in the digest into one in a part.
func (t *siftedText) locate(at int) (part, offset int) {
	i, found := slices.BinarySearchFunc(t.pieces, at, func(p piece, at int) int { return p.start - at })
	if !found {
		i--
	}
	return t.pieces[i].part, at - t.pieces[i].start
}

func (t *siftedText) numberOf(at int) int {
	part, offset := t.locate(at)
	number := lineNumber(t.parts[part], offset)
	for _, count := range t.lines[:part] {
		number += count
	}
	return number
}

// replace changes a span of the digest in the parts.
func (t *siftedText) replace(at span, replacement []byte) {
	first, start := t.locate(at.start)
	last, end := t.locate(at.end)
	if first == last {
		changed := slices.Concat(t.parts[first][:start], replacement, t.parts[first][end:])
		t.parts[first] = changed
		t.record(first, changed[beyondGrams(changed, start, -1):beyondGrams(changed, start+len(replacement), 1)])
	} else {
		t.replaceAcross(span{first, last}, span{start, end}, replacement)
	}
	for part := first; part <= last; part++ {
		t.lines[part] = countLines(t.parts[part])
	}
}

// replaceAcross changes what lies between an offset in one part and an offset in a later one.
// One of the two gets all the lines that change, so that each still ends where a line does.
// It is the smaller, or a run of edits down the file would gather the whole text in one part.
func (t *siftedText) replaceAcross(parts, offsets span, replacement []byte) {
	head, tail := t.parts[parts.start], t.parts[parts.end]
	from := lineStart(head, offsets.start)
	to := lineAt(tail, offsets.end).next
	changed := slices.Concat(head[from:offsets.start], replacement, tail[offsets.end:to])
	head, tail = head[:from], tail[to:]
	if len(head) <= len(tail) {
		head = slices.Concat(head, changed)
		t.record(parts.start, changed)
	} else {
		tail = slices.Concat(changed, tail)
		t.record(parts.end, changed)
	}
	clear(t.parts[parts.start:parts.end])
	t.parts[parts.start], t.parts[parts.end] = head, tail
}

// beyondGrams moves from a position, back or forth, past every gram that spans it. A line
// may be far longer than that.
func beyondGrams(text []byte, at, step int) int {
	for counted := 0; counted < 8; at += step {
		next := at + min(step, 0)
		if next < 0 || next == len(text) || text[next] == '\n' {
			break
		}
		// Each of these is in a gram as it is, and starts a character.
		if b := text[next]; b > ' ' && utf8.RuneStart(b) && !mayHoldTypography(text[next:next+1]) {
			counted++
		}
	}
	return at
}

// sift prepares the search for many chunks.
func (p *placer) sift(ctx context.Context, chunks []Chunk) error {
	const fewest = 32
	if len(chunks) < fewest {
		return nil
	}
	p.sieve = newSieve()
	for _, c := range chunks {
		for _, l := range c.Lines {
			p.sieve.want(l.Text)
		}
		for _, anchor := range c.Anchors {
			p.sieve.want(anchor)
		}
	}
	if err := p.sieve.fill(ctx, p.text); err != nil {
		return err
	}
	p.partStarts = make([]int, len(p.sieve.parts)+1)
	for i, part := range p.sieve.parts {
		p.partStarts[i+1] = p.partStarts[i] + len(part)
	}
	return nil
}

// windows returns the stretches of the text that could hold some lines, or nil for all of it.
func (p *placer) windows(lines []string) []span {
	if p.sieve == nil {
		return nil
	}
	parts, ok := p.sieve.candidates(lines...)
	if !ok {
		return nil
	}
	windows := []span{}
	for _, r := range p.sieve.around(parts, len(lines)-1) {
		windows = append(windows, span{p.partStarts[r.start], p.partStarts[r.end]})
	}
	return windows
}
