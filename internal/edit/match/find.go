package match

import (
	"bytes"
	"iter"
	"slices"
)

// occurrences yields every place, whole lines or not, where old stands in text
// on the rung, overlapping places too.
func occurrences(text []byte, old string, rung Rung) iter.Seq[span] {
	needle := rung.fold(nil, []byte(old))
	return func(yield func(span) bool) {
		table := borders(len(needle), func(i, j int) bool { return needle[i] == needle[j] })
		// A stretch with no partial match can be skipped at the speed of bytes.Index.
		prefix := needle[:min(len(needle), 32)]
		switch rung {
		case LineEndings:
			prefix, _, _ = bytes.Cut(prefix, []byte("\n"))
		case Typography:
			prefix = prefix[:bytes.IndexAny(append(slices.Clip(prefix), ' '), "\n '\"-")]
		default: // all of it stands in the text as it is
		}
		// start trails at by the matched bytes, which differ in width.
		for at, start, matched := 0, 0, 0; at < len(text); {
			if matched == 0 {
				skip := bytes.Index(text[at:], prefix)
				if skip < 0 {
					return
				}
				at += skip
				start = at
			}
			b, size := rung.next(text, at)
			at += size
			held := matched + 1
			if matched == len(needle) {
				matched = int(table[matched-1])
			}
			for matched > 0 && needle[matched] != b {
				matched = int(table[matched-1])
			}
			if needle[matched] == b {
				matched++
			}
			for ; held > matched; held-- {
				_, size := rung.next(text, start)
				start += size
			}
			found := matched == len(needle) && !splitsCRLF(text, start) && !splitsCRLF(text, at)
			if found && !yield(span{start, at}) {
				return
			}
		}
	}
}

// block is a run of whole lines to look for.
type block struct {
	lines []string // bodies
	crlf  []bool   // for Exact: which of them end in CRLF
	added []string // the lines that will be written, which show the edit's style
	// windows, unless nil, are the only stretches of the text where it can stand.
	windows []span
	// gaveUp is set when too many places had to be checked for their indentation.
	gaveUp bool
}

// fit is a place where a block stands.
type fit struct {
	span  // whole lines, with the last one's ending
	shift shift
}

// fits yields each place in text[from:to] where the block stands on the rung.
func (b *block) fits(text []byte, from, to int, rung Rung) iter.Seq[fit] {
	return func(yield func(fit) bool) {
		for w := range b.stretches(from, to) {
			for f := range b.scan(text, w.start, w.end, rung) {
				if !yield(f) {
					return
				}
			}
		}
	}
}

// stretches yields what the windows have of the span between from and to.
func (b *block) stretches(from, to int) iter.Seq[span] {
	return func(yield func(span) bool) {
		if b.windows == nil {
			yield(span{from, to})
		}
		for _, w := range b.windows {
			if w.overlaps(span{from, to}) && !yield(span{max(w.start, from), min(w.end, to)}) {
				return
			}
		}
	}
}

func (b *block) scan(text []byte, from, to int, rung Rung) iter.Seq[fit] {
	return func(yield func(fit) bool) {
		keys := make([][]byte, len(b.lines))
		size := 0 // what it costs to go through the lines
		for i, body := range b.lines {
			size += len(body) + 32
			if rung == Exact && b.crlf[i] {
				body += "\r"
			}
			keys[i] = rung.key([]byte(body), new([]byte))
		}
		table := borders(len(keys), func(i, j int) bool { return bytes.Equal(keys[i], keys[j]) })
		starts := make([]int, len(keys))
		budget := 1<<22 + 4*(to-from)
		newStyle := styleOf(b.added)
		var scratch []byte
		for n, matched := 0, 0; from < to; n++ {
			l := lineAt(text, from)
			if rung == Exact && l.next > l.end {
				l.end = l.next - 1
			}
			starts[n%len(keys)] = l.start
			from = l.next
			key := rung.key(text[l.start:l.end], &scratch)
			for matched > 0 && !bytes.Equal(keys[matched], key) {
				matched = int(table[matched-1])
			}
			if bytes.Equal(keys[matched], key) {
				matched++
			}
			if matched < len(keys) {
				continue
			}
			matched = int(table[matched-1])
			found := fit{span: span{starts[(n+1)%len(keys)], l.next}}
			ok := true
			if rung >= Indentation {
				// Places may overlap, so checking them all would not be linear.
				if budget < 0 {
					b.gaveUp = true
					return
				}
				budget -= found.end - found.start + size
				found.shift, ok = findShift(text, found.start, b.lines, newStyle)
			}
			if ok && !yield(found) {
				return
			}
		}
	}
}

// places counts matches, and remembers the first few.
type places struct {
	first []fit
	count int
	last  int // where the last one starts
}

func (p *places) add(f fit) {
	const shown = 20
	p.count++
	p.last = f.start
	if len(p.first) < shown {
		p.first = append(p.first, f)
	}
}

func gatherSpans(spans iter.Seq[span]) (p places) {
	for s := range spans {
		p.add(fit{span: s})
	}
	return p
}

func gatherFits(fits iter.Seq[fit]) (p places) {
	for f := range fits {
		p.add(f)
	}
	return p
}

func firstOf[T any](seq iter.Seq[T]) (value T, ok bool) {
	for value = range seq {
		return value, true
	}
	return value, false
}
