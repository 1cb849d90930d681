package clip

import (
	"bytes"
	"regexp"
	"strconv"
	"sync"
)

// runners knows the lines of test runners. A line that other programs also print,
// such as one that starts with a tick, counts only where a runner has shown itself.
type runners struct {
	// Each of these is true from the line that shows the runner to its summary.
	cargo, tap, spec, xdist bool
	// And these, within the list of one file's tests.
	jestList, vitestList bool

	jestEntries   bool   // the last line of the list was a passed test
	vitestCounted bool   // the file's line has counted the tests in its list
	tapDetails    bool   // the last line was a passed test's, or its details
	unittestNamed bool   // the last line may have named a test that has a docstring
	specGroups    []bool // by depth: whether a group is open there
}

// form is an expression that is compiled when a line first comes close to it.
type form func() *regexp.Regexp

func newForm(expr string) form {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

func (f form) fits(line []byte) bool { return f().Match(line) }

func starts(line []byte, prefix string) bool {
	return len(line) >= len(prefix) && string(line[:len(prefix)]) == prefix
}

func ends(line []byte, suffix string) bool {
	return len(line) >= len(suffix) && string(line[len(line)-len(suffix):]) == suffix
}

// shortest is the least length of a line that starts with a name, as in "a::b PASSED".
const shortest = 11

// tooShort reports whether a line is a short number or the like, which means nothing to any runner.
func (r *runners) tooShort(line []byte) bool {
	return len(line) > 0 && len(line) < shortest && line[0] >= '0' && line[0] <= '9' && !r.inList()
}

func (r *runners) inList() bool { return r.jestList || r.vitestList || r.tapDetails || r.unittestNamed }

func (r *runners) read(line []byte) reading {
	const longest = 2000
	if len(line) > longest {
		line = line[:1] // it only ends a list
	}
	depth := 0
	for depth < len(line) && line[depth] == ' ' {
		depth++
	}
	found := r.recognise(line, depth)
	if found.role == other {
		found.depth = depth
	}
	return found
}

func (r *runners) recognise(line []byte, depth int) reading {
	text := line[depth:]
	if r.inList() {
		if found, inList := r.continued(text, depth); inList {
			return found
		}
	}
	if len(text) == 0 {
		return reading{}
	}
	var found reading
	switch text[0] {
	case '=', '-':
		found = goTest(text)
	case '#', 'o', '1':
		found = r.nodeTAP(text, depth)
	case 'r', 't':
		found = r.cargoTest(line)
	case 'P', 'F':
		found = r.jestFile(text)
	case "✓"[0]: // and the other symbols
		found = r.nodeSpec(text, depth)
		if depth == 1 && found.role == other {
			found = r.vitest(text)
		}
	}
	if found.role == other && depth == 0 {
		found = r.python(line)
	}
	return found
}

// continued reads a line that means something only after the one before it.
func (r *runners) continued(text []byte, depth int) (reading, bool) {
	switch {
	case r.unittestNamed:
		r.unittestNamed = false
		return reading{role: passed, tests: 1, closes: true}, ends(text, " ... ok")
	case r.tapDetails:
		r.tapDetails = depth > 0 && tapDetail.fits(text)
		return tapDetailReading(text), r.tapDetails
	case r.jestList && len(text) == 0:
		r.jestList = false
		return reading{role: noise}, r.jestEntries
	case r.jestList:
		r.jestList = depth >= 2 && !starts(text, "●")
		r.jestEntries = starts(text, "✓ ")
		return jestEntry(text, depth), r.jestList
	}
	r.vitestList = depth >= 3
	if !starts(text, "✓ ") {
		return reading{}, r.vitestList
	}
	if r.vitestCounted {
		return reading{role: noise}, r.vitestList
	}
	return reading{role: passed, tests: 1}, r.vitestList
}

var (
	goStarted = newForm(`^=== (RUN  |PAUSE|CONT |NAME ) (Test|Example|Fuzz)\S*$`)
	goPassed  = newForm(`^--- PASS: \S+ \(\d+\.\d+s\)$`)
)

func goTest(text []byte) reading {
	switch {
	case starts(text, "=== ") && goStarted.fits(text):
		return reading{role: started}
	case starts(text, "--- PASS") && goPassed.fits(text):
		return reading{role: passed, tests: 1}
	}
	return reading{}
}

var (
	cargoRunning = newForm(`^running \d+ tests?$`)
	cargoPassed  = newForm(`^test \S+( - .+)? \.\.\. ok$`)
	cargoPath    = newForm(`^test \w+::`)
)

func (r *runners) cargoTest(line []byte) reading {
	switch {
	case starts(line, "running ") && cargoRunning.fits(line):
		r.cargo = true
	case starts(line, "test result: "):
		r.cargo = false
	case starts(line, "test ") && cargoPassed.fits(line) && (r.cargo || cargoPath.fits(line)):
		return reading{role: passed, tests: 1}
	}
	return reading{}
}

var (
	tapPassed    = newForm(`^ok \d+ - `)
	tapDirective = newForm(` # (SKIP|TODO)\b`)
	tapPlan      = newForm(`^1\.\.\d+$`)
	tapDetail    = newForm(`^(---|\.\.\.|duration_ms: [\d.]+|type: '(test|suite)')$`)
)

// nodeTAP reads what node --test prints into a pipe, up to version 22.
func (r *runners) nodeTAP(text []byte, depth int) reading {
	switch {
	case starts(text, "# Subtest: "):
		r.tap = true
		return reading{role: started, depth: depth}
	case !r.tap:
	case starts(text, "# tests "):
		r.tap = false
	case tapPassed.fits(text) && !tapDirective.fits(text):
		r.tapDetails = true
		return reading{role: passed, depth: depth, tests: 1}
	case depth > 0 && tapPlan.fits(text):
		return reading{role: noise}
	}
	return reading{}
}

func tapDetailReading(text []byte) reading {
	if string(text) == "type: 'suite'" {
		return reading{role: noise, tests: -1} // what was counted is no test
	}
	return reading{role: noise}
}

var (
	specPassed = newForm(`^✔ .* \(\d+(\.\d+)?ms\)$`)
	// Hardly anything else gives a time in millionths of a millisecond.
	specEvident = newForm(`\.\d{4,6}ms\)$`)
)

// nodeSpec reads what node --test prints on a terminal, and everywhere from version 23.
func (r *runners) nodeSpec(text []byte, depth int) reading {
	const deepest = 128
	if starts(text, "ℹ tests ") {
		r.spec = false
	}
	opens, passes := starts(text, "▶ "), starts(text, "✔ ")
	if depth >= deepest || !opens && !passes && !starts(text, "✖ ") {
		return reading{}
	}
	if r.specGroups == nil {
		r.specGroups = make([]bool, deepest)
	}
	closes := r.specGroups[depth] && r.spec
	r.specGroups[depth] = opens
	if opens {
		return reading{role: heading, depth: depth}
	}
	r.spec = r.spec || specEvident.fits(text)
	switch {
	case !r.spec || !passes || !specPassed.fits(text):
		return reading{}
	case closes:
		return reading{role: passed, depth: depth}
	}
	return reading{role: passed, depth: depth, tests: 1}
}

var jestFile = newForm(`^(PASS|FAIL) +(\S+ +)?\S+\.[cm]?[jt]sx?( \([\d.]+ ?m?s.*\))?$`)

// jestFile reads the line that starts a file's results.
func (r *runners) jestFile(text []byte) reading {
	passes := starts(text, "PASS ")
	r.jestList = (passes || starts(text, "FAIL ")) && jestFile.fits(text)
	r.jestEntries = false
	if r.jestList && passes {
		return reading{role: started}
	}
	return reading{}
}

func jestEntry(text []byte, depth int) reading {
	switch {
	case starts(text, "✓ "):
		return reading{role: passed, depth: depth, tests: 1}
	case starts(text, "✕ "), starts(text, "○ "), starts(text, "✎ "):
		return reading{}
	}
	return reading{role: heading, depth: depth}
}

const vitestFileName = `^. (\|[^|]+\| | \S+  )?\S+\.\w+(:\d+:\d+)?`

var (
	vitestTest = newForm(vitestFileName + ` > `)
	vitestFile = newForm(vitestFileName + ` +\((\d+) tests?( \| .*)?\)( [\d.]+m?s.*)?$`)
)

func (r *runners) vitest(text []byte) reading {
	passes := starts(text, "✓ ")
	if passes && vitestTest.fits(text) {
		return reading{role: passed, tests: 1}
	}
	parts := vitestFile().FindSubmatch(text)
	if parts == nil {
		return reading{}
	}
	count, skippedOrFailed := parts[3], parts[4]
	r.vitestList = true
	r.vitestCounted = passes && len(skippedOrFailed) == 0
	if !r.vitestCounted {
		return reading{}
	}
	tests, _ := strconv.Atoi(string(count))
	return reading{role: passed, tests: min(tests, 1<<20)}
}

const (
	unittestName = `^[\pL_][\pL\w]* \([\pL_][\pL\w]*(\.[\pL_][\pL\w]*)+\)`
	pytestName   = `\S+::[^\s\[]+(\[.*\])?( <- \S+)?`
	pytestShare  = `\[ *\d+(%|/\d+)\]`
)

var (
	unittestPassed = newForm(unittestName + ` \.\.\. ok$`)
	unittestNamed  = newForm(unittestName + `$`)
	pytestPassed   = newForm(`^(` + pytestName + ` PASSED( +` + pytestShare + `| +[\d.]+[mu]?s)?|PASSED ` + pytestName + `)$`)
	pytestDots     = newForm(`^(\S+\.\w+ )?(\.+) +` + pytestShare + `$`)
	xdistStarted   = newForm(`^` + pytestName + ` $`)
	xdistPassed    = newForm(`^\[gw\d+\] ` + pytestShare + ` PASSED ` + pytestName + ` ?$`)
)

// python reads unittest and pytest, whose lines start with a name of any kind.
func (r *runners) python(line []byte) reading {
	if len(line) < shortest {
		return reading{}
	}
	onePass := reading{role: passed, tests: 1}
	switch {
	case ends(line, " ... ok") && unittestPassed.fits(line):
		return onePass
	case ends(line, ")") && bytes.Count(line, []byte(" ")) == 1 && unittestNamed.fits(line):
		r.unittestNamed = true
		return reading{role: heading}
	case starts(line, "scheduling tests via "):
		r.xdist = true
	case starts(line, "[gw") && xdistPassed.fits(line):
		return onePass
	case bytes.Contains(line, []byte("::")):
		if r.xdist && xdistStarted.fits(line) {
			return reading{role: started}
		}
		if bytes.Contains(line, []byte("PASSED")) && pytestPassed.fits(line) {
			return onePass
		}
	case ends(line, "]") && bytes.Contains(line, []byte(". ")):
		if parts := pytestDots().FindSubmatch(line); parts != nil {
			return reading{role: passed, tests: len(parts[2])}
		}
	}
	return reading{}
}
