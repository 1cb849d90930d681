package clip

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/base/literal"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
)

// Failures are ranked, so that a log full of the word "error" cannot crowd out
// the test that failed.
const (
	verdict = iota // of a test runner or a compiler
	mention        // of an error
	again          // one like several before it
	ranks
)

// A line is looked at only if it holds one of these.
var keywords = []string{"error", "err!", "fail", "panic", "fatal", "exception", "traceback", "assert", "not ok",
	"undefined", "segmentation", "abort", "***", ".go:", "✖", "✗", "✕", "●"}

type patterns struct{ verdict, mention, passing *linematch.Pattern }

var loadPatterns = sync.OnceValue(func() patterns {
	compile := func(expr string) *linematch.Pattern {
		p, err := linematch.Compile(expr, false, false)
		if err != nil {
			panic(err)
		}
		return p
	}
	// Marks such as ✖ have been replaced by "not ok", and other non-ASCII by ~.
	return patterns{
		verdict: compile(`^\s*(--- FAIL|FAIL(ED)?\b|not ok\b|panic: |fatal( error)?: |Traceback \(|error(\[\w+\])?: |ERROR: \w+ \(|E   |` +
			`[\w.]*(Error|Exception)( \[\w+\])?(:|$)|thread '.*panicked|npm (ERR!|error)|\S+: \*\*\* |\S+\.go:\d+:\d+: )|` +
			`[:)] (fatal )?error\b|- error TS|\bFAIL(ED)?$|undefined reference|Segmentation fault|Assertion .* failed`),
		mention: compile(`(?i)(^|[^\w./-])(errors?|fail(s|ed|ures?|ing)?|panic(ked)?|fatal|exception|assert(ion)?|abort(ed)?|undefined)($|[^\w./-]|\.($| ))`),
		passing: compile(`^\s*(ok\b|PASS|--- (PASS|SKIP)|=== |# Subtest|~+ )|\b(ok|PASSED|passed)$|\b(0|no) (errors?|fail)`),
	}
})

// excerpt is a piece of the clean output.
type excerpt struct {
	offset, end int64
	text        string
}

// failures collects lines that look like failures, each with those around it.
type failures struct {
	raw                       bool // the text still has its colour codes
	cleaner                   Lines
	candidates                *literal.Set
	verdict, mention, passing *linematch.Matcher
	found                     [ranks][][]excerpt
	size                      [ranks]int
	covered                   [ranks]int64
	shapes                    map[string]int // how often each kind of line has come
	plain                     []byte
}

// scan looks at the lines of text[from:to]. text starts at offset base.
func (f *failures) scan(text []byte, base int64, from, to, limit int) {
	if f.candidates == nil {
		var literals []literal.Literal
		for _, word := range keywords {
			literals = append(literals, literal.AnyCase(word))
		}
		p := loadPatterns()
		f.candidates = literal.NewSet(literals)
		f.shapes = make(map[string]int)
		f.verdict = p.verdict.NewMatcher(context.Background())
		f.mention = p.mention.NewMatcher(context.Background())
		f.passing = p.passing.NewMatcher(context.Background())
	}
	f.candidates.Reset(text[:to])
	for f.size[verdict] < 2*limit {
		at := f.candidates.Next(from)
		if at < 0 {
			return
		}
		start := from + bytes.LastIndexByte(text[from:at], '\n') + 1
		from = linematch.LineEnd(text, at)
		if rank, ok := f.rank(linematch.Body(text[start:from]), at-start); ok && f.size[rank] < 2*limit {
			f.collect(rank, text, base, start, at)
		}
	}
}

const excerptWidth = 300

func (f *failures) rank(line []byte, keywordAt int) (rank int, ok bool) {
	line = line[max(0, keywordAt-excerptWidth):min(len(line), keywordAt+excerptWidth)]
	if f.raw {
		line, _ = f.cleaner.strip(line)
	}
	f.plain = f.plain[:0]
	for _, mark := range keywords[len(keywords)-4:] {
		if rest, ok := bytes.CutPrefix(bytes.TrimLeft(line, " \t"), []byte(mark)); ok {
			f.plain = append(f.plain, "not ok"...)
			line = rest
		}
	}
	for _, b := range line {
		f.plain = append(f.plain, min(b, '~'))
	}
	switch {
	case f.verdict.Matches(f.plain) && !f.passing.Matches(f.plain[:min(len(f.plain), 16)]):
		rank = verdict
	case !f.passing.Matches(f.plain) && f.mention.Matches(f.plain):
		rank = mention
	default:
		return 0, false
	}
	const alike, mostShapes = 4, 4096
	shape := slices.DeleteFunc(f.plain, func(b byte) bool { return b >= '0' && b <= '9' })
	seen := f.shapes[string(shape)]
	if seen >= alike {
		return again, true
	}
	if seen > 0 || len(f.shapes) < mostShapes {
		f.shapes[string(shape)]++
	}
	return rank, true
}

func (f *failures) collect(rank int, text []byte, base int64, start, keywordAt int) {
	before, after := 1, 2
	if rank == verdict {
		before, after = 6, 12 // go test -v prints the message first; most others, after
	}
	for ; before > 0 && start > 0; before-- {
		start = bytes.LastIndexByte(text[:start-1], '\n') + 1
		after++
	}
	var group []excerpt
	for ; after >= 0 && start < len(text); after-- {
		end := linematch.LineEnd(text, start)
		if base+int64(start) >= f.covered[rank] {
			line := linematch.Body(text[start:end])
			prefix := ""
			if keywordAt-start > excerptWidth/2 && keywordAt < end {
				line = words.Tail(line, end-keywordAt+excerptWidth/2)
				prefix = "…"
			}
			shown := prefix + words.Shorten(textfile.Lossy(words.Head(line, excerptWidth+8)), excerptWidth) + "\n"
			group = append(group, excerpt{base + int64(start), base + int64(end), shown})
			f.size[rank] += len(shown)
			f.covered[rank] = base + int64(end)
		}
		start = end
	}
	if len(group) > 0 {
		f.found[rank] = append(f.found[rank], group)
	}
}

// choose returns, in order, the best excerpts between two offsets that fit room.
func (f *failures) choose(from, to int64, room int) (chosen []excerpt, used int) {
	taken := make(map[int64]excerpt)
	for rank, groups := range f.found {
		if rank == again {
			room = min(room, used+room/4)
		}
		for _, group := range groups {
			gap := markerSize
			for _, e := range group {
				_, have := taken[e.offset]
				inRange := e.end > from && e.offset < to
				if !have && inRange && used+gap+len(e.text) <= room {
					taken[e.offset] = e
					used += gap + len(e.text)
					gap = 0
				}
			}
		}
	}
	byOffset := func(a, b excerpt) int { return cmp.Compare(a.offset, b.offset) }
	return slices.SortedFunc(maps.Values(taken), byOffset), used
}
